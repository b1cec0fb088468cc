// Ops that write slices by index. Where an index repeats, its updates apply in order.
#include <functional>
#include <type_traits>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/array/copy_kernel.h"
#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/runs.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

using UpdateRun = void (*)(const void* updates, int64_t count, void* target);

template <typename T>
void Overwrite(const void* updates, int64_t count, void* target) {
  CopyRun(static_cast<const T*>(updates), count, static_cast<T*>(target));
}

// On bools a sum is a logical or, and on strings a concatenation.
template <typename T, typename Combine>
void Accumulate(const void* updates, int64_t count, void* target) {
  const T* from = static_cast<const T*>(updates);
  T* to = static_cast<T*>(target);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<T, std::string>) {
      static_assert(std::is_same_v<Combine, std::plus<>>);
      AppendText(to[i], from[i]);
    } else {
      to[i] = static_cast<T>(Combine()(Widened<T>(to[i]), Widened<T>(from[i])));
    }
  }
}

template <DTypeSet kSet, typename Combine>
UpdateRun Accumulator(DType dtype) {
  return Visit<kSet>(dtype, []<typename T>() -> UpdateRun {
    if constexpr (kSignedTypes.contains(kDTypeOf<T>)) {
      return Accumulate<std::make_unsigned_t<T>, Combine>;  // wraps, with the same bits
    } else {
      return Accumulate<T, Combine>;
    }
  });
}

absl::Status InferScatter(InferContext& context, Shape target, int indices_input) {
  const Shape& indices = context.shape(indices_input);
  const Shape& updates = context.shape(indices_input + 1);
  RETURN_IF_ERROR(CheckMinRank(target, 1, "the output"));
  ASSIGN_OR_RETURN(const Shape expected, SliceIndexer::PickedShape(target, indices));
  if (!Compatible(updates, expected)) {
    return InvalidArgument(
        "updates must have shape {} to go with indices of shape {} and an output of shape {}, but "
        "have shape {}",
        expected, indices, target, updates);
  }
  if (target.num_elements() == 0 && updates.num_elements() > 0) {
    return InvalidArgument("Indices and updates specified for empty output shape {}", target);
  }
  context.set_shape(std::move(target));
  return absl::OkStatus();
}

// With the indices at input 1, the output starts as input 0. With them at input 0, as zeros.
absl::StatusOr<KernelPtr> MakeScatter(const PrepareContext& context, int indices_input,
                                      UpdateRun update) {
  ASSIGN_OR_RETURN(const bool skips,
                   SliceIndexer::SkipsOutside(context.attr<std::string>("bad_indices_policy")));
  const DType dtype = context.output_dtype();
  const DType index_dtype = context.dtype(indices_input);
  const int64_t size = context.output_shape().num_elements();
  const bool from_zeros = indices_input == 0;
  const CopyAxis all[] = {{size, from_zeros ? 0 : 1}};
  const StridedCopy start(dtype, all);
  const Array zero = ZeroOf(dtype);
  const SliceIndexer indexer(context.output_shape(), context.shape(indices_input));
  const int64_t slices = indexer.num_slices();
  const int64_t slice_size = indexer.slice_size();

  const KernelNeeds needs = {
      .nanos = start.nanos() + 4 * NanosToCopyRun(dtype, slice_size) * static_cast<double>(slices),
      .overwritable_inputs = from_zeros ? 0U : 1U};
  return MakeKernel(needs, [=](const RunArgs& args) {
    const Indices indices(index_dtype, args.inputs[indices_input]);
    if (!skips) RETURN_IF_ERROR(indexer.Check(indices));
    const void* first = from_zeros ? zero.data() : args.inputs[0];
    void* output = args.outputs[0];
    if (first != output) start.Run(first, output, args.parallel);
    for (int64_t i = 0; i < slices; ++i) {
      if (skips && !indexer.IsInside(indices, i)) continue;
      update(Advance(dtype, args.inputs[indices_input + 1], i * slice_size), slice_size,
             Advance(dtype, output, indexer.Offset(indices, i)));
    }
    return absl::OkStatus();
  });
}

absl::Status InferScatterNd(InferContext& context) {
  ASSIGN_OR_RETURN(Shape target, ShapeFromInput(context, 2));
  return InferScatter(context, std::move(target), 0);
}

absl::StatusOr<KernelPtr> PrepareScatterNd(PrepareContext& context) {
  return MakeScatter(context, 0, Accumulator<kAllTypes, std::plus<>>(context.output_dtype()));
}

absl::Status InferTensorScatter(InferContext& context) {
  return InferScatter(context, context.shape(0), 1);
}

absl::StatusOr<KernelPtr> PrepareAdd(PrepareContext& context) {
  return MakeScatter(context, 1, Accumulator<kAllTypes, std::plus<>>(context.output_dtype()));
}

absl::StatusOr<KernelPtr> PrepareSub(PrepareContext& context) {
  return MakeScatter(context, 1, Accumulator<kNumberTypes, std::minus<>>(context.output_dtype()));
}

absl::StatusOr<KernelPtr> PrepareUpdate(PrepareContext& context) {
  const auto overwrite = []<typename T>() -> UpdateRun { return Overwrite<T>; };
  return MakeScatter(context, 1, VisitBySize(context.output_dtype(), overwrite));
}

constexpr std::string_view kTensorScatterInputs = "tensor: T, indices: Tindices, updates: T";

}  // namespace

constinit const OpDef kScatterNd = {
    .name = "ScatterNd",
    .inputs = "indices: Tindices, updates: T, shape: known Tindices",
    .outputs = "output: T",
    .attrs = "T: any, Tindices: index, bad_indices_policy: bytes = ''",
    .infer = InferScatterNd,
    .prepare = PrepareScatterNd};

constinit const OpDef kTensorScatterAdd = {
    .name = "TensorScatterAdd",
    .inputs = kTensorScatterInputs,
    .outputs = "output: T",
    .attrs = "T: any, Tindices: index, bad_indices_policy: bytes = ''",
    .infer = InferTensorScatter,
    .prepare = PrepareAdd};

constinit const OpDef kTensorScatterSub = {
    .name = "TensorScatterSub",
    .inputs = kTensorScatterInputs,
    .outputs = "output: T",
    .attrs = "T: number, Tindices: index, bad_indices_policy: bytes = ''",
    .infer = InferTensorScatter,
    .prepare = PrepareSub};

constinit const OpDef kTensorScatterUpdate = {
    .name = "TensorScatterUpdate",
    .inputs = kTensorScatterInputs,
    .outputs = "output: T",
    .attrs = "T: any, Tindices: int16|uint16|index, bad_indices_policy: bytes = ''",
    .traits = kMovesElements,
    .infer = InferTensorScatter,
    .prepare = PrepareUpdate};

}  // namespace tracefn::internal
