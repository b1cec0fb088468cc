#include "tracefn/runtime/op/eager.h"

#include <unordered_map>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/signature.h"

namespace tracefn::internal {
namespace {

// As in TensorFlow, eager calls with the same seeds draw from one stream.
NodeState& SharedState(const OpDef& op, const Attrs& attrs) {
  using Key = std::pair<const OpDef*, Attrs>;
  struct Hash {
    size_t operator()(const Key& key) const { return key.second.Hash(); }
  };
  struct States {
    std::mutex mutex;
    std::unordered_map<Key, NodeState, Hash> by_call;
  };
  static auto* const states = new States;
  const std::lock_guard lock(states->mutex);
  return states->by_call[{&op, attrs}];
}

class Results final : public OutputAllocator {
 public:
  Results(std::span<const DType> dtypes, int64_t max_bytes)
      : dtypes_(dtypes), bytes_left_(max_bytes), arrays_(dtypes.size()) {}

  absl::StatusOr<void*> Allocate(int output, const Shape& shape) override {
    RETURN_IF_ERROR(CheckAllocatable(dtypes_[output], shape));
    return AllocateChecked(output, shape);
  }

  absl::StatusOr<void*> AllocateChecked(int output, const Shape& shape) {
    bytes_left_ -= shape.num_elements() * static_cast<int64_t>(SizeOf(dtypes_[output]));
    if (bytes_left_ < 0) return ResourceExhausted("shape {} is past the call's limit", shape);
    arrays_[output] = Array(dtypes_[output], shape);
    return arrays_[output].mutable_data();
  }

  Arrays Take() && { return std::move(arrays_); }

 private:
  std::span<const DType> dtypes_;
  int64_t bytes_left_;
  Arrays arrays_;
};

// A plan shows a kernel the values of its `known` inputs only, and so does this.
TensorInfos Describe(const OpDef& op, const Attrs& attrs, std::span<const Array> inputs) {
  const Signature& signature = op.signature();
  const int count = static_cast<int>(inputs.size());
  const bool any_known = std::ranges::any_of(signature.inputs, &ArgSpec::known);
  TensorInfos infos(count);
  for (int i = 0; i < count; ++i) {
    infos[i].dtype = inputs[i].dtype();
    infos[i].shape = inputs[i].shape();
    if (any_known && signature.InputAt(i, count, attrs).known) infos[i].value = inputs[i];
  }
  return infos;
}

Arrays ViewsOf(std::span<const Array> inputs, std::span<const OutputView> views,
               std::span<const TensorInfo> outputs) {
  Arrays results;
  for (size_t i = 0; i < views.size(); ++i) {
    results.push_back(inputs[views[i].input].View(outputs[i].shape, views[i].offset).Owned());
  }
  return results;
}

absl::StatusOr<Arrays> Compute(const OpDef& op, const Attrs& attrs, std::span<const Array> inputs,
                               std::span<const DType> dtypes, const EagerOptions& options) {
  const TensorInfos infos = Describe(op, attrs, inputs);
  const Call call = {op, attrs, infos};
  TensorInfos outputs(dtypes.size());
  for (size_t i = 0; i < dtypes.size(); ++i) outputs[i].dtype = dtypes[i];
  RETURN_IF_ERROR(Infer(call, outputs));

  NodeState* state = options.state;
  if (state == nullptr && op.Has(kStateful)) state = &SharedState(op, attrs);
  ASSIGN_OR_RETURN(const KernelPtr kernel,
                   Prepare(call, outputs, {.threads = options.threads, .state = state}));
  if (kernel && !kernel->views().empty()) return ViewsOf(inputs, kernel->views(), outputs);
  if (kernel && kernel->needs().nanos > options.max_nanos) {
    return ResourceExhausted("{} would take longer than the call's limit", op.name);
  }

  if (kernel && options.estimated_nanos != nullptr)
    *options.estimated_nanos = kernel->needs().nanos;

  Results results(dtypes, options.max_output_bytes);
  absl::InlinedVector<void*, 4> output_data(dtypes.size());
  for (size_t i = 0; i < dtypes.size() && !op.Has(kSizesOutputs); ++i) {
    ASSIGN_OR_RETURN(output_data[i],
                     results.AllocateChecked(static_cast<int>(i), outputs[i].shape));
  }
  if (!kernel) return std::move(results).Take();

  absl::InlinedVector<const void*, 8> input_data(inputs.size());
  std::ranges::transform(inputs, input_data.begin(), &Array::data);
  RunArgs args = {input_data.data(),         output_data.data(), nullptr,
                  Parallel(options.threads), &results,           options.last_uses};
  Array scratch;
  if (const size_t bytes = kernel->needs().scratch_bytes; bytes > 0) {
    ASSIGN_OR_RETURN(scratch, Allocate(DType::kUInt8, {static_cast<int64_t>(bytes)}));
    args.scratch = static_cast<std::byte*>(scratch.mutable_data());
  }
  RETURN_IF_ERROR(kernel->Run(args));
  return std::move(results).Take();
}

}  // namespace

absl::StatusOr<Arrays> RunChecked(const OpDef& op, const Attrs& attrs,
                                  std::span<const Array> inputs, std::span<const DType> outputs,
                                  const EagerOptions& options) {
  try {
    MemoryMeter meter;
    return Compute(op, attrs, inputs, outputs, options);
  } catch (const std::bad_alloc& error) {
    return OutOfMemory(error);
  }
}

absl::StatusOr<Arrays> RunEager(const OpDef& op, const Attrs& attrs, std::span<const Array> inputs,
                                const EagerOptions& options) {
  DTypes dtypes(inputs.size());
  std::ranges::transform(inputs, dtypes.begin(), &Array::dtype);
  ASSIGN_OR_RETURN(const DTypes outputs, CheckCall(op, attrs, dtypes, Wording::kEager));
  return RunChecked(op, attrs, inputs, outputs, options);
}

}  // namespace tracefn::internal
