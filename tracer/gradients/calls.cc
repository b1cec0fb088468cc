#include "tracefn/tracer/gradients/calls.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/graph/import_control.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/gradients/inliner.h"
#include "tracefn/tracer/gradients/split.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn::internal {
namespace {

// What tapes know of one function. It lives in the function, and so does not keep that alive.
class Splits final : public Object {
 public:
  explicit Splits(const Concrete& function) {
    Trace scratch;
    std::vector<Tensor> symbols;
    for (const Feed& feed : function.inputs()) {
      symbols.push_back(scratch.AddArgument(feed.dtype, feed.shape, "input", {}));
    }
    captures_ = Distinct(InlinerOf(function, symbols).Operands());
    std::erase_if(captures_, [](const Tensor& operand) { return operand.is_symbolic(); });
  }

  // The variables and the eager tensors that it holds.
  const std::vector<Tensor>& captures() const { return captures_; }

  std::shared_ptr<const SplitFunction> For(const Concrete& function, std::span<const Tensor> inputs,
                                           const std::vector<bool>& watched) {
    std::string variables;  // one function may take those of several shapes
    for (const Tensor& input : inputs) {
      if (const VariableCell* cell = CellOf(input)) variables += fmt::format("{}", cell->shape());
    }
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const SplitFunction>& split = splits_[{watched, variables}];
    if (split == nullptr) {
      split = std::make_shared<SplitFunction>(
          function.name(), function.options(), ParametersLike(function, inputs), captures_, watched,
          [&](std::span<const Tensor> symbols) { return InlinerOf(function, symbols).Run(); });
    }
    return split;
  }

 private:
  static std::vector<TensorInfo> ParametersLike(const Concrete& function,
                                                std::span<const Tensor> inputs) {
    std::vector<TensorInfo> parameters;
    for (const Feed& feed : function.inputs()) {
      const VariableCell* like = CellOf(inputs[parameters.size()]);
      TensorInfo& info = parameters.emplace_back(TensorInfo{feed.dtype, feed.shape});
      if (like == nullptr) continue;
      info.value = MakeHandle(DType::kResource, std::make_shared<VariableCell>(
                                                    like->name(), like->dtype(), like->shape()));
    }
    return parameters;
  }

  static Inliner InlinerOf(const Concrete& function, std::span<const Tensor> symbols) {
    std::vector<Tensor> inputs(symbols.begin(), symbols.end());
    for (const CapturedInput& capture : function.captures()) inputs.push_back(capture.value);
    return Inliner(function.AsCallee(), inputs, function.name(), {});
  }

  std::vector<Tensor> captures_;
  std::mutex mutex_;
  std::map<std::pair<std::vector<bool>, std::string>, std::shared_ptr<const SplitFunction>> splits_;
};

// A result may be an input or a constant itself, and tapes must tell them apart.
std::vector<Tensor> RunUnseen(const Concrete& function, std::span<const Tensor> inputs) {
  std::vector<const Array*> arrays;
  for (const Tensor& input : inputs) arrays.push_back(&TensorAccess::array(input));
  std::vector<Tensor> results;
  std::ranges::transform(function.Run(arrays), std::back_inserter(results), WithNewId);
  return results;
}

}  // namespace

std::vector<Tensor> CallUnderTapes(const Concrete& function, std::vector<Tensor> inputs,
                                   SourceLocation location) {
  for (const Tensor& input : inputs) EagerArray(input, location);
  if (RecordingTapes().empty()) return RunUnseen(function, inputs);
  auto& splits =
      static_cast<Splits&>(function.TapeCache([&] { return std::make_unique<Splits>(function); }));
  std::vector<Tensor> operands = inputs;
  operands.insert(operands.end(), splits.captures().begin(), splits.captures().end());
  const Tapes tapes = TapesTracking(operands);
  if (tapes.empty()) return RunUnseen(function, inputs);

  // The older tapes see the call of the forward function, and split that in their turn.
  const Tapes newest = {tapes.back()};
  std::vector<bool> watched(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) watched[i] = newest[0]->Tracks(operands[i]);
  const std::shared_ptr<const SplitFunction> split = splits.For(function, inputs, watched);
  std::vector<Tensor> results;
  {
    const PausedTapes paused(newest);
    results = CallUnderTapes(split->forward(), std::move(inputs), location);
  }
  const std::vector<Tensor> saved(results.begin() + std::ssize(function.outputs()), results.end());
  results.resize(split->result_count());
  const auto backward = [split, saved](GradientContext& context) {
    split->CheckPassable(context);
    GuardSavedValues(context, saved);
    std::ranges::move(split->Backward(context, saved), context.input_gradients.begin());
  };
  Record(newest, {&kPartitionedCall, {}, std::move(operands), results, location, backward});
  return results;
}

std::optional<std::vector<Tensor>> AddOwnerUnderTapes(const OwnerNode& owner) {
  if (RecordingTapes().empty()) return std::nullopt;
  const Inliner inliner(owner);
  std::vector<Tensor> operands = inliner.Operands();
  const Tapes tapes = TapesTracking(operands);
  if (tapes.empty()) return std::nullopt;
  if (ControlKindOf(&owner.op) != ControlKind::kWhile) return inliner.Run();

  std::vector<Tensor> outputs;
  {
    const PausedTapes paused;
    outputs = thread_state.trace->AddOwner(owner.op, owner.attrs, owner.callees, owner.inputs,
                                           owner.outputs, owner.node, owner.location);
  }
  Record(tapes, {&owner.op, {}, std::move(operands), outputs, owner.location});
  return outputs;
}

}  // namespace tracefn::internal
