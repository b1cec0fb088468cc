#include "tracefn/tracer/internal/effect_order.h"

#include <algorithm>
#include <utility>

namespace tracefn::internal {

void StateUse::Include(const StateUse& other) {
  writes |= other.writes;
  prints |= other.prints;
  reads_lazily |= other.reads_lazily;
  has_own_resources |= other.has_own_resources;
}

std::vector<std::string> EffectOrder::Add(const std::string& node,
                                          std::span<const void* const> resources,
                                          const StateUse& use) {
  std::vector<std::string> earlier;
  const auto follow = [&](const Chain& chain) {
    earlier.push_back(chain.write);
    if (use.writes) earlier.insert(earlier.end(), chain.reads.begin(), chain.reads.end());
  };
  const auto touch = [&](const void* resource) {
    if (resource == kAnyResource) {
      for (const auto& [other, chain] : chains_) follow(chain);
      if (use.writes) chains_.clear();
    } else {
      follow(chains_[kAnyResource]);
      follow(chains_[resource]);
    }
    Chain& own = chains_[resource];
    if (use.writes) {
      own = {node, {}};
    } else {
      own.reads.push_back(node);
    }
  };
  for (const void* resource : resources) touch(resource);
  if (use.has_own_resources) touch(kAnyResource);
  if (use.prints) earlier.push_back(std::exchange(last_print_, node));

  std::erase_if(earlier, [&](const std::string& name) { return name.empty() || name == node; });
  std::ranges::sort(earlier);
  earlier.erase(std::unique(earlier.begin(), earlier.end()), earlier.end());
  return earlier;
}

}  // namespace tracefn::internal
