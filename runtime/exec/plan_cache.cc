#include "tracefn/runtime/exec/plan_cache.h"

#include <algorithm>

#include "tracefn/runtime/exec/program.h"

namespace tracefn::internal {

std::shared_ptr<const Plan> PlanCache::PlanFor(std::span<const Shape> inputs) {
  const std::unique_lock lock = LockOrInterrupt(mutex_);
  const auto cached = std::ranges::find_if(plans_, [&](const auto& plan) {
    return std::ranges::equal(plan->inputs, inputs, {}, &Plan::Port::shape);
  });
  if (cached != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, cached);
  } else {
    plans_.push_front(MakePlan(graph_, inputs, options_));
    if (plans_.size() > kMaxCachedPlans) plans_.pop_back();
  }
  return plans_.front();
}

}  // namespace tracefn::internal
