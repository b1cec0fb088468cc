#include "tracefn/runtime/exec/profile.h"

namespace tracefn::internal {

void Profile::Add(const Node* node, double nanos, double flops) {
  const auto [place, is_new] = places_.try_emplace(node, entries_.size());
  if (is_new && node == nullptr) {
    entries_.push_back({{}, "copy"});
  } else if (is_new) {
    entries_.push_back(
        {{node->origins().begin(), node->origins().end()}, std::string(node->op().name)});
  }
  Entry& entry = entries_[place->second];
  ++entry.runs;
  entry.nanos += nanos;
  entry.flops += flops;
  total_nanos_ += nanos;
}

}  // namespace tracefn::internal
