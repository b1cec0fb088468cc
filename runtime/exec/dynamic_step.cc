#include "tracefn/runtime/exec/dynamic_step.h"

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/signature.h"

namespace tracefn::internal {

DynamicStep::DynamicStep(const Plan& plan, const Step& step, std::span<void*> operands,
                         std::span<Array> sized)
    : plan_(plan),
      step_(step),
      operands_(operands),
      sized_(sized),
      inputs_(step.infos.begin(), step.infos.begin() + step.num_inputs),
      outputs_(step.infos.begin() + step.num_inputs, step.infos.end()) {
  for (TensorInfo& input : inputs_) input.partial_value = {};
}

bool DynamicStep::ReadInputs() {
  bool changed = false;
  for (int i = 0; i < step_.num_inputs; ++i) {
    TensorInfo& input = inputs_[i];
    if (Array& array = sized_[plan_.inputs_of(step_)[i].buffer]) {
      operands_[i] = array.mutable_data();
      if (array.shape() != input.shape) {
        input.shape = array.shape();
        changed = true;
      }
    }
    if (!step_.infos[i].value && step_.node->op().signature().InputAt(i, step_.num_inputs).known) {
      const Array value = Array::Borrow(input.dtype, input.shape, operands_[i]);
      if (!input.value || !Identical(value, input.value)) {
        input.value = value.Clone();
        changed = true;
      }
    }
  }
  return changed;
}

absl::Status DynamicStep::PrepareKernel() {
  const Node& node = *step_.node;
  const Call call = {node.op(), node.attrs(), inputs_};
  for (TensorInfo& output : outputs_) output = {output.dtype};
  RETURN_IF_ERROR(Infer(call, outputs_));
  ASSIGN_OR_RETURN(kernel_, Prepare(call, outputs_,
                                    {plan_.options.threads, !plan_.options.exact, node.state()}));
  const auto bytes = static_cast<int64_t>(kernel_ ? kernel_->needs().scratch_bytes : 0);
  if (!scratch_ || scratch_.size() < bytes) {
    ASSIGN_OR_RETURN(scratch_, internal::Allocate(DType::kUInt8, {bytes}));
  }
  for (int i = 0; i < step_.num_outputs && !node.op().Has(kSizesOutputs); ++i) {
    RETURN_IF_ERROR(Allocate(i, outputs_[i].shape).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<void*> DynamicStep::Allocate(int output, const Shape& shape) {
  const int operand = step_.num_inputs + output;
  const TensorInfo& planned = step_.infos[operand];
  if (!Compatible(shape, planned.shape)) {
    return Internal("output {} has shape {}, but {} was inferred", output, shape, planned.shape);
  }
  if (planned.shape.is_static()) return operands_[operand];
  Array& array = sized_[plan_.outputs_of(step_)[output].buffer];
  if (!array || array.shape() != shape) {
    array = {};  // frees the old memory first
    ASSIGN_OR_RETURN(array, internal::Allocate(planned.dtype, shape));
  }
  return operands_[operand] = array.mutable_data();
}

absl::Status DynamicStep::Run() {
  // Stays false if anything below fails or throws.
  const bool was_prepared = std::exchange(prepared_, false);
  if (ReadInputs() || !was_prepared) RETURN_IF_ERROR(PrepareKernel());
  prepared_ = true;
  if (!kernel_) return absl::OkStatus();

  const RunArgs args = {operands_.data(), operands_.data() + step_.num_inputs,
                        static_cast<std::byte*>(scratch_.mutable_data()),
                        Parallel(plan_.options.threads), this};
  const std::span<const OutputView> views = kernel_->views();
  if (views.empty()) return kernel_->Run(args);
  // The plan did not know of these views, and may reuse the viewed memory while they are alive.
  for (size_t i = 0; i < views.size(); ++i) {
    const DType dtype = outputs_[i].dtype;
    CopyElements(dtype, Advance(dtype, args.inputs[views[i].input], views[i].offset),
                 outputs_[i].shape.num_elements(), args.outputs[i]);
  }
  return absl::OkStatus();
}

}  // namespace tracefn::internal
