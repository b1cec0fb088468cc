#include "tracefn/tracer/gradients/backprop.h"

#include <absl/container/fixed_array.h>

#include <algorithm>
#include <optional>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/state/variable_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/graph/origin.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/trace.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn::internal {
namespace {

using IdSet = HashSet<TensorId>;

bool AnyIn(std::span<const Tensor> tensors, const IdSet& ids) {
  return std::ranges::any_of(tensors, [&](const Tensor& t) { return ids.contains(IdOf(t)); });
}

void AddDifferentiable(std::span<const Tensor> tensors, IdSet& ids) {
  for (const Tensor& tensor : tensors) {
    if (IsDifferentiable(tensor)) ids.insert(IdOf(tensor));
  }
}

void AddOperands(const TapeEntry& entry, IdSet& ids) {
  for (const Tensor& input : entry.inputs) {
    if (IsDifferentiable(input) || input.dtype() == DType::kResource) ids.insert(IdOf(input));
  }
}

std::vector<bool> WhichIn(std::span<const Tensor> tensors, const IdSet& ids) {
  std::vector<bool> found;
  for (const Tensor& tensor : tensors) found.push_back(ids.contains(IdOf(tensor)));
  return found;
}

std::string NodeOf(const TapeEntry& entry) {
  const Symbol* symbol = TensorAccess::symbol(entry.outputs[0]);
  return symbol != nullptr ? symbol->node : "";
}

void RunRule(const TapeEntry& entry, absl::Span<const Tensor> output_gradients,
             absl::Span<const bool> wanted, absl::Span<Tensor> input_gradients) {
  const std::string node = NodeOf(entry);
  if (!entry.backward) ThrowNoRule(entry.op->name, {node, {}, entry.location});
  const CallSite site(entry.location);
  std::optional<Trace::Scope> scope;
  if (Trace* trace = thread_state.trace) {
    scope.emplace(*trace, fmt::format("gradient_tape/{}/", node.empty() ? entry.op->name : node));
  }
  GradientContext context = {*entry.op,        entry.attrs, entry.inputs,   entry.outputs,
                             output_gradients, wanted,      input_gradients};
  entry.backward(context);
}

class BackwardPass {
 public:
  BackwardPass(const Tape& tape, std::span<const Tensor> targets, std::span<const Tensor> sources)
      : targets_(targets), sources_(sources) {
    for (const Tensor& source : sources) {
      if (tape.Tracks(source)) source_ids_.insert(IdOf(source));
    }
    from_sources_ = source_ids_;
    for (const auto& entry : tape.entries()) {
      if (!AnyIn(entry->inputs, from_sources_)) continue;
      AddDifferentiable(entry->outputs, from_sources_);
      steps_.push_back(entry);
    }
  }

  std::vector<Tensor> Run(std::span<const Tensor> seeds, std::vector<Gap>* gaps) {
    for (size_t i = 0; i < targets_.size(); ++i) {
      const Tensor& target = targets_[i];
      if (!from_sources_.contains(IdOf(target))) continue;
      terms_[IdOf(target)].push_back(seeds[i].has_value() ? Kept(seeds[i]) : OnesLike(target));
    }
    for (size_t step = steps_.size(); step-- > 0;) {
      try {
        PassBack(*steps_[step]);
      } catch (const Error& error) {
        CheckInterrupt();
        // A gap is kept, and there may be memory the next time.
        if (gaps == nullptr || error.code() == ErrorCode::kResourceExhausted) throw;
        gaps->push_back(GapAt(step));
      }
    }
    std::vector<Tensor> gradients;
    for (const Tensor& source : sources_) gradients.push_back(TakeSum(source));
    return gradients;
  }

 private:
  // A constant, if the shape allows, so that the target is not computed just for this.
  static Tensor OnesLike(const Tensor& target) {
    const PausedTapes paused;
    if (StaticShape(target).has_rank() && StaticShape(target).rank() == 0) {
      return ToTensor(Operand(1, {}), target.dtype(), "ones");
    }
    return Apply(kOnesLike, {target}, {}, "ones_like");
  }

  // All of its terms have arrived. Only a source's sum is asked for again.
  Tensor TakeSum(const Tensor& tensor) {
    const auto found = terms_.find(IdOf(tensor));
    if (found == terms_.end()) return {};
    std::vector<Tensor>& terms = found->second;
    if (terms.size() > 1) terms = {Apply(kAddN, std::vector<Input>(terms.begin(), terms.end()))};
    Tensor sum = terms[0];
    if (!source_ids_.contains(found->first)) terms_.erase(found);
    return sum;
  }

  void PassBack(const TapeEntry& entry) {
    std::vector<Tensor> output_gradients;
    output_gradients.reserve(entry.outputs.size());
    for (const Tensor& output : entry.outputs) {
      output_gradients.push_back(IsDifferentiable(output) ? TakeSum(output) : Tensor());
    }
    if (std::ranges::none_of(output_gradients, &Tensor::has_value)) return;
    absl::FixedArray<bool> wanted(entry.inputs.size());
    for (size_t i = 0; i < wanted.size(); ++i) {
      wanted[i] = from_sources_.contains(IdOf(entry.inputs[i]));
    }
    std::vector<Tensor> gradients(wanted.size());
    RunRule(entry, output_gradients, wanted, absl::MakeSpan(gradients));
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!wanted[i] || !gradients[i].has_value()) continue;
      terms_[IdOf(entry.inputs[i])].push_back(std::move(gradients[i]));
    }
  }

  // Called while the step's error is being handled.
  Gap GapAt(size_t step) const {
    IdSet after;
    AddDifferentiable(steps_[step]->outputs, after);
    for (size_t i = step + 1; i < steps_.size(); ++i) {
      if (AnyIn(steps_[i]->inputs, after)) AddDifferentiable(steps_[i]->outputs, after);
    }
    IdSet before;
    AddOperands(*steps_[step], before);
    for (size_t i = step; i-- > 0;) {
      if (AnyIn(steps_[i]->outputs, before)) AddOperands(*steps_[i], before);
    }
    return {std::current_exception(), WhichIn(targets_, after), WhichIn(sources_, before)};
  }

  const std::span<const Tensor> targets_;
  const std::span<const Tensor> sources_;
  IdSet source_ids_;
  IdSet from_sources_;  // the sources, and all that is computed from them
  std::vector<std::shared_ptr<const TapeEntry>> steps_;
  HashMap<TensorId, std::vector<Tensor>> terms_;
};

}  // namespace

std::vector<Tensor> Backprop(const Tape& tape, std::span<const Tensor> targets,
                             std::span<const Tensor> seeds, std::span<const Tensor> sources,
                             std::vector<Gap>* gaps) {
  return BackwardPass(tape, targets, sources).Run(seeds, gaps);
}

void ThrowNoRule(std::string_view op, const Origin& origin) {
  const std::string message = fmt::format("gradient registry has no entry for: {}", op);
  throw LookupError(std::string(MessageOf(AtNode(absl::NotFoundError(message), origin))));
}

TensorInfo GradientInfoOf(const Tensor& source) {
  const VariableCell* variable = CellOf(source);
  if (variable != nullptr) return {variable->dtype(), variable->shape()};
  return {source.dtype(), WithoutSymbols(StaticShape(source))};
}

Tensor ZeroGradientOf(const Tensor& source) {
  const PausedTapes paused;
  if (source.dtype() != DType::kResource) return Apply(kZerosLike, {source}, {}, "zeros_like");
  const Tensor zero = ToTensor(Operand(0, {}), GradientInfoOf(source).dtype);
  return Apply(kFill, {Apply(kVariableShape, {source}, {{"out_type", int64}}), zero}, {}, "zeros");
}

std::vector<Tensor> GradientsOrZeros(const GradientContext& context) {
  std::vector<Tensor> upstream(context.output_gradients.begin(), context.output_gradients.end());
  for (size_t i = 0; i < upstream.size(); ++i) {
    if (upstream[i].has_value() || !IsDifferentiable(context.outputs[i])) continue;
    upstream[i] = ZeroGradientOf(context.outputs[i]);
  }
  return upstream;
}

void CheckGradient(const Tensor& gradient, const Tensor& source, std::string_view what) {
  if (!gradient.has_value()) return;
  const TensorInfo expected = GradientInfoOf(source);
  const Shape shape = WithoutSymbols(StaticShape(gradient));
  if (gradient.dtype() == expected.dtype && Compatible(shape, expected.shape)) return;
  throw ValueError(
      AtLine(fmt::format("{} must be {} of shape {}, but is {} of shape {}", what,
                         NameOf(expected.dtype), expected.shape, NameOf(gradient.dtype()), shape),
             thread_state.call_site));
}

}  // namespace tracefn::internal
