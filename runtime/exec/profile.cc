#include "tracefn/runtime/exec/profile.h"

namespace tracefn::internal {

void Profile::Add(const Node* node, Clock::time_point start, Clock::time_point end,
                  double inner_nanos, double flops) {
  const double nanos = std::chrono::duration<double, std::nano>(end - start).count() - inner_nanos;
  const auto [place, is_new] = places_.try_emplace(node, entries_.size());
  if (is_new && node == nullptr) {
    entries_.push_back({node, {}, "copy"});
  } else if (is_new) {
    entries_.push_back(
        {node, {node->origins().begin(), node->origins().end()}, std::string(node->op().name)});
  }
  if (events_.size() < most_events_) events_.push_back({place->second, start, end});
  Entry& entry = entries_[place->second];
  ++entry.runs;
  entry.nanos += nanos;
  entry.flops += flops;
  total_nanos_ += nanos;
}

}  // namespace tracefn::internal
