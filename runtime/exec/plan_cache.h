#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>

#include "tracefn/runtime/exec/plan.h"

namespace tracefn::internal {

// The plans of one graph by input shapes, at most kMaxCachedPlans. Safe to use from many threads.
class PlanCache {
 public:
  PlanCache(std::shared_ptr<const Graph> graph, PlanOptions options)
      : graph_(std::move(graph)), options_(std::move(options)) {}

  const PlanOptions& options() const { return options_; }

  std::shared_ptr<const Plan> PlanFor(std::span<const Shape> inputs);

 private:
  const std::shared_ptr<const Graph> graph_;
  const PlanOptions options_;
  std::mutex mutex_;
  std::list<std::shared_ptr<const Plan>> plans_;  // the latest first
};

}  // namespace tracefn::internal
