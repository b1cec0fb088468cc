#include <cstring>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/exec/live_step.h"
#include "tracefn/runtime/op/signature.h"

namespace tracefn::internal {
namespace {

// Whether `value` has these elements. Numbers are compared without making an array, which would
// allocate on a thread that is new.
bool Holds(const Array& value, const Shape& shape, const void* elements) {
  if (!value || value.shape() != shape) return false;
  if (kObjectTypes.contains(value.dtype())) {
    return Identical(value, Array::Borrow(value.dtype(), shape, elements));
  }
  return value.size() == 0 || std::memcmp(value.data(), elements, value.bytes()) == 0;
}

class DynamicStep final : public LiveStep {
 public:
  explicit DynamicStep(const Setting& setting)
      : LiveStep(setting),
        inputs_(step().infos.begin(), step().infos.begin() + step().num_inputs),
        outputs_(step().infos.begin() + step().num_inputs, step().infos.end()) {
    for (int i = 0; i < step().num_inputs; ++i) {
      inputs_[i].partial_value = {};
      if (!inputs_[i].shape.is_static()) open_shapes_.push_back(i);
      if (!inputs_[i].value &&
          node().op().signature().InputAt(i, step().num_inputs, node().attrs()).known) {
        open_values_.push_back(i);
      }
    }
  }

  const Kernel* kernel() const override { return kernel_.get(); }

  absl::Status Run(Profile*) override {
    const absl::Status status = PrepareAndRun();
    return status.ok() ? absl::OkStatus() : node().Annotate(status);
  }

 private:
  bool RehearseOnInputs(bool computes) override {
    return (computes ? PrepareAndRun() : KeepPrepared()).ok() && computes;
  }

  void ForgetOutputs() override { prepared_ = false; }

  // Returns whether the inputs differ from those that the kernel was prepared for.
  bool ReadInputs() {
    bool changed = false;
    for (int i : open_shapes_) {
      const Shape& shape = ReadInput(i);
      if (shape == inputs_[i].shape) continue;
      inputs_[i].shape = shape;
      changed = true;
    }
    for (int i : open_values_) {
      TensorInfo& input = inputs_[i];
      if (Holds(input.value, input.shape, Args().inputs[i])) continue;
      input.value = Array::Borrow(input.dtype, input.shape, Args().inputs[i]).Clone();
      changed = true;
    }
    return changed;
  }

  absl::Status PrepareKernel() {
    const Call call = {node().op(), node().attrs(), inputs_};
    for (TensorInfo& output : outputs_) output = {output.dtype};
    RETURN_IF_ERROR(Infer(call, outputs_));
    ASSIGN_OR_RETURN(kernel_, Prepare(call, outputs_, plan().options.ForNode(node())));
    const auto bytes = static_cast<int64_t>(kernel_ ? kernel_->needs().scratch_bytes : 0);
    if (!scratch_ || scratch_.size() < bytes)
      RETURN_IF_ERROR(Resize(scratch_, DType::kUInt8, {bytes}));
    for (int i = 0; i < step().num_outputs && !node().op().Has(kSizesOutputs); ++i) {
      RETURN_IF_ERROR(Allocate(i, outputs_[i].shape).status());
    }
    return absl::OkStatus();
  }

  absl::Status KeepPrepared() {
    // Stays false if anything below fails or throws.
    const bool was_prepared = std::exchange(prepared_, false);
    if (ReadInputs() || !was_prepared) RETURN_IF_ERROR(PrepareKernel());
    prepared_ = true;
    return absl::OkStatus();
  }

  absl::Status PrepareAndRun() {
    RETURN_IF_ERROR(KeepPrepared());
    if (!kernel_) return absl::OkStatus();

    const RunArgs args = Args(static_cast<std::byte*>(scratch_.mutable_data()));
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

  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  std::vector<int> open_shapes_;  // the inputs that the plan could not tell in full
  std::vector<int> open_values_;
  bool prepared_ = false;
  KernelPtr kernel_;
  Array scratch_;
};

}  // namespace

std::unique_ptr<LiveStep> MakeDynamicStep(const LiveStep::Setting& setting) {
  return std::make_unique<DynamicStep>(setting);
}

}  // namespace tracefn::internal
