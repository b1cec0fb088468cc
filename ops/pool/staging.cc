#include "tracefn/ops/pool/staging.h"

#include <functional>
#include <utility>

#include "tracefn/ops/array/strided_copy.h"
#include "tracefn/ops/conv/convolver.h"
#include "tracefn/ops/elementwise/row.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

// The copy of an operand into scratch memory, or out of it. Without `run` there is none.
struct Stage {
  std::function<void(const void* from, void* to, Parallel parallel)> run;
  int64_t size = 0;
  double nanos = 0;
};

Stage Casting(DType from_dtype, DType to_dtype, int64_t size) {
  if (from_dtype == to_dtype) return {};
  const Row cast = CastRow(from_dtype, to_dtype);
  const auto run = [=](const void* from, void* to, Parallel parallel) {
    parallel.ForRanges(size, cast.nanos_per_element(), [&](int64_t begin, int64_t end, int) {
      const void* const first = Advance(from_dtype, from, begin);
      cast(&first, Advance(to_dtype, to, begin), end - begin, 0);
    });
  };
  return {run, size, cast.nanos_per_element() * static_cast<double>(size)};
}

Stage SwappingLastAxes(DType dtype, const Shape& shape) {
  constexpr int64_t kPermutation[] = {0, 2, 1};
  const StridedCopy copy = StridedCopy::Transposing(dtype, shape, kPermutation);
  return {[copy](const void* from, void* to, Parallel parallel) { copy.Run(from, to, parallel); },
          copy.num_elements(), copy.nanos()};
}

// The staged copies are of `dtype`.
KernelPtr Staged(int num_inputs, DType dtype, Stage before, KernelPtr inner, Stage after) {
  if (!before.run && !after.run) return inner;
  ScratchLayout scratch;
  scratch.Add(static_cast<int64_t>(inner->needs().scratch_bytes), 1);
  const size_t input_at = scratch.Add(before.size, SizeOf(dtype));
  const size_t output_at = scratch.Add(after.size, SizeOf(dtype));
  const KernelNeeds needs = {before.nanos + inner->needs().nanos + after.nanos, scratch.bytes()};
  return MakeKernel(needs, [=, before = std::move(before), inner = std::move(inner),
                            after = std::move(after)](const RunArgs& args) {
    absl::InlinedVector<const void*, 4> inputs(args.inputs, args.inputs + num_inputs);
    if (before.run) {
      before.run(inputs[0], args.scratch + input_at, args.parallel);
      inputs[0] = args.scratch + input_at;
    }
    void* const output = after.run ? args.scratch + output_at : args.outputs[0];
    RETURN_IF_ERROR(inner->Run({inputs.data(), &output, args.scratch, args.parallel}));
    if (after.run) after.run(output, args.outputs[0], args.parallel);
    return absl::OkStatus();
  });
}

}  // namespace

WorkerScratch::WorkerScratch(const PrepareContext& context, int64_t count, size_t element_bytes) {
  ScratchLayout part;
  part.Add(count, element_bytes);
  part_bytes_ = part.Add(0);
  ScratchLayout all;
  all.Add(MultiplyDims(context.threads(), static_cast<int64_t>(part_bytes_)), 1);
  bytes_ = all.bytes();
}

KernelPtr InFloat32(const PrepareContext& context, KernelPtr inner) {
  constexpr DType kFloat32 = DType::kFloat32;
  return Staged(context.num_inputs(), kFloat32,
                Casting(context.dtype(0), kFloat32, context.shape(0).num_elements()),
                std::move(inner),
                Casting(kFloat32, context.output_dtype(), context.output_shape().num_elements()));
}

KernelPtr WithChannelsMovedLast(const PrepareContext& context, DType dtype, KernelPtr inner) {
  const Shape& in = context.shape(0);
  const Shape& out = context.output_shape();
  return Staged(context.num_inputs(), dtype,
                SwappingLastAxes(dtype, {in[0], in[1], in.Product(2, in.rank())}), std::move(inner),
                SwappingLastAxes(dtype, {out[0], out.Product(2, out.rank()), out[1]}));
}

}  // namespace tracefn::internal
