#include "tracefn/tracer/gradients/branches.h"

#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/tracer/control_flow.h"
#include "tracefn/tracer/gradients/split.h"
#include "tracefn/tracer/internal/apply.h"

namespace tracefn::internal {
namespace {

std::vector<Tensor> AddBranches(const Choice& choice, BranchBody body) {
  std::vector<std::function<std::vector<Tensor>()>> branches;
  branches.reserve(choice.branches);
  for (size_t i = 0; i < choice.branches; ++i) branches.emplace_back([=] { return body(i); });
  if (choice.by_index) return switch_case(choice.selector, std::move(branches));
  return cond(AsPredicate(choice.selector), branches[0], branches[1]);
}

// What a branch gives in place of another's saved value, which nothing will read. It has the
// dimensions that are known of that, so that they stay known.
Tensor StandIn(const TensorInfo& info) {
  Dims dims = info.shape.dims();
  std::ranges::replace_if(dims, [](int64_t dim) { return !IsKnown(dim); }, 0);
  Array zero(info.dtype, {});
  if (!kObjectTypes.contains(info.dtype)) std::memset(zero.mutable_data(), 0, zero.bytes());
  if (dims.empty()) return TensorAccess::Make(std::move(zero));
  const Array shape = MakeIndexArray(DType::kInt64, {std::ssize(dims)}, dims);
  return Apply(kFill, {TensorAccess::Make(shape), TensorAccess::Make(std::move(zero))});
}

// One conditional on a tape. Its outputs are the results, and then each branch's saved values.
class SplitBranches {
 public:
  SplitBranches(Choice choice, std::span<const Tensor> operands, const Tape& tape, BranchBody body)
      : choice_(std::move(choice)) {
    std::vector<bool> watched;
    for (const Tensor& operand : operands) watched.push_back(tape.Tracks(operand));
    for (size_t i = 0; i < choice_.branches; ++i) {
      splits_.push_back(std::make_unique<SplitFunction>(
          "branch", ProgramOptions(), std::span<const TensorInfo>(), operands, watched,
          [&](std::span<const Tensor>) { return body(i); }));
    }
  }

  std::vector<Tensor> Forward() {
    const auto results = static_cast<ptrdiff_t>(splits_[0]->result_count());
    std::vector<Tensor> outputs = AddBranches(choice_, [&](size_t taken) {
      const std::vector<Tensor> own = CallWith(splits_[taken]->forward(), {});
      std::vector<Tensor> all(own.begin(), own.begin() + results);
      for (size_t i = 0; i < splits_.size(); ++i) {
        if (i == taken) {
          all.insert(all.end(), own.begin() + results, own.end());
        } else {
          std::ranges::transform(splits_[i]->saved(), std::back_inserter(all), StandIn);
        }
      }
      return all;
    });
    saved_.assign(outputs.begin() + results, outputs.end());
    outputs.resize(results);
    return outputs;
  }

  void Backward(GradientContext& context) const {
    for (const auto& split : splits_) split->CheckPassable(context);
    std::vector<int> reached;
    for (int i = 0; i < context.input_count(); ++i) {
      const auto reaches = [i](const auto& split) { return split->Reaches(i); };
      if (context.Wants(i) && std::ranges::any_of(splits_, reaches)) reached.push_back(i);
    }
    if (reached.empty()) return;
    GuardSavedValues(context, saved_);
    std::vector<Tensor> gradients = AddBranches(choice_, [&](size_t taken) {
      const std::vector<Tensor> all = splits_[taken]->Backward(context, SavedBy(taken));
      std::vector<Tensor> some;
      some.reserve(reached.size());
      for (int i : reached) {
        some.push_back(all[i].has_value() ? all[i] : ZeroGradientOf(context.input(i)));
      }
      return some;
    });
    for (size_t i = 0; i < reached.size(); ++i) context.Set(reached[i], std::move(gradients[i]));
  }

 private:
  std::span<const Tensor> SavedBy(size_t branch) const {
    size_t first = 0;
    for (size_t i = 0; i < branch; ++i) first += splits_[i]->saved().size();
    return std::span(saved_).subspan(first, splits_[branch]->saved().size());
  }

  const Choice choice_;
  std::vector<std::unique_ptr<const SplitFunction>> splits_;
  std::vector<Tensor> saved_;
};

}  // namespace

std::vector<Tensor> AddBranchesUnderTapes(const Choice& choice, std::vector<Tensor> operands,
                                          BranchBody body) {
  const Tapes tapes = TapesTracking(operands);
  if (tapes.empty()) {
    const PausedTapes paused;
    return AddBranches(choice, body);
  }
  // The older tapes see the new conditional, saved values and all, and split it in their turn.
  const Tapes newest = {tapes.back()};
  const auto branches = std::make_shared<SplitBranches>(choice, operands, *newest[0], body);
  std::vector<Tensor> results;
  {
    const PausedTapes paused(newest);
    results = branches->Forward();
  }
  Record(newest, {choice.by_index ? &kCase : &kIf,
                  {},
                  std::move(operands),
                  results,
                  thread_state.call_site,
                  [branches](GradientContext& context) { branches->Backward(context); }});
  return results;
}

Tensor AsPredicate(const Tensor& condition) {
  const Shape& shape = StaticShape(condition);
  const auto is_not_zero = [](const Tensor& number) {
    return Apply(kNotEqual, {number, Apply(kZerosLike, {number})});
  };
  if (shape.has_rank() && shape.rank() > 0) return is_not_zero(Apply(kSize, {condition}));
  return condition.dtype() == DType::kBool ? condition : is_not_zero(condition);
}

}  // namespace tracefn::internal
