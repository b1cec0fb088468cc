#include "tracefn/runtime/exec/list_order.h"

#include <algorithm>

namespace tracefn::internal {
namespace {

bool MayWait(const Step& step) {
  return step.node == nullptr || (!step.node->op().Has(kEffect) &&
                                  std::ranges::none_of(step.node->bodies(), &Graph::HasEffects));
}

bool MayOvertake(const Step& step) {
  return step.node == nullptr || !step.node->op().Has(kEffect | kStateful);
}

}  // namespace

void ReadListsBeforeChanges(Plan& plan) {
  const auto is_variant = [&](const Place& place) {
    return plan.buffers[place.buffer].dtype == DType::kVariant;
  };
  // Both are by buffer, and hold the steps' present positions.
  std::vector<int> last_reader(plan.buffers.size(), -1);
  std::vector<int> waiting_writer(plan.buffers.size(), -1);
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    for (const Place& input : plan.inputs_of(plan.steps[index])) last_reader[input.buffer] = index;
  }

  std::vector<Step> ordered;
  ordered.reserve(plan.steps.size());
  std::vector<int> waiting;
  const auto release = [&] {
    for (const int index : waiting) ordered.push_back(std::move(plan.steps[index]));
    waiting.clear();
  };
  int awaited = -1;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    Step& step = plan.steps[index];
    const bool gives_variant = std::ranges::any_of(plan.outputs_of(step), is_variant);
    bool should_wait = false;
    for (const Place& input : plan.inputs_of(step)) {
      if (gives_variant && is_variant(input) && last_reader[input.buffer] > index) {
        awaited = std::max(awaited, last_reader[input.buffer]);
        should_wait = true;
      }
      if (!waiting.empty() && waiting_writer[input.buffer] >= waiting.front()) should_wait = true;
    }
    if (should_wait && MayWait(step)) {
      waiting.push_back(index);
      for (const Place& output : plan.outputs_of(step)) waiting_writer[output.buffer] = index;
    } else {
      if (!MayOvertake(step)) release();
      ordered.push_back(std::move(step));
    }
    if (index >= awaited) release();
  }
  plan.steps = std::move(ordered);
}

}  // namespace tracefn::internal
