#include "tracefn/ops/pool/staging.h"

#include <functional>
#include <utility>
#include <vector>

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
  size_t at = 0;  // in scratch memory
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

// The staged copies are of `dtype`. `before` has a stage for each input.
KernelPtr Staged(DType dtype, std::vector<Stage> before, KernelPtr inner, Stage after) {
  const auto copies = [](const Stage& stage) { return stage.run != nullptr; };
  if (std::ranges::none_of(before, copies) && !after.run) return inner;
  ScratchLayout scratch;
  scratch.Add(static_cast<int64_t>(inner->needs().scratch_bytes), 1);
  KernelNeeds needs = {.nanos = inner->needs().nanos, .flops = inner->needs().flops};
  const auto place = [&](Stage& stage) {
    stage.at = scratch.Add(stage.size, SizeOf(dtype));
    needs.nanos += stage.nanos;
  };
  for (Stage& stage : before) place(stage);
  place(after);
  needs.scratch_bytes = scratch.bytes();
  return MakeKernel(needs, [before = std::move(before), inner = std::move(inner),
                            after = std::move(after)](const RunArgs& args) {
    absl::InlinedVector<const void*, 5> inputs(args.inputs, args.inputs + before.size());
    for (size_t i = 0; i < before.size(); ++i) {
      if (!before[i].run) continue;
      before[i].run(inputs[i], args.scratch + before[i].at, args.parallel);
      inputs[i] = args.scratch + before[i].at;
    }
    void* const output = after.run ? args.scratch + after.at : args.outputs[0];
    RETURN_IF_ERROR(inner->Run({inputs.data(), &output, args.scratch, args.parallel}));
    if (after.run) after.run(output, args.outputs[0], args.parallel);
    return absl::OkStatus();
  });
}

}  // namespace

WorkerScratch::WorkerScratch(int threads, int64_t count, size_t element_bytes) {
  ScratchLayout part;
  part.Add(count, element_bytes);
  part_bytes_ = part.Add(0);
  ScratchLayout all;
  all.Add(MultiplyDims(threads, static_cast<int64_t>(part_bytes_)), 1);
  bytes_ = all.bytes();
}

KernelPtr InFloat32(const PrepareContext& context, KernelPtr inner, StagedOperands staged) {
  constexpr DType kFloat32 = DType::kFloat32;
  std::vector<Stage> before(context.num_inputs());
  for (int i = 0; i < context.num_inputs(); ++i) {
    if ((staged.inputs >> i & 1) == 0) continue;
    before[i] = Casting(context.dtype(i), kFloat32, context.shape(i).num_elements());
  }
  return Staged(kFloat32, std::move(before), std::move(inner),
                Casting(kFloat32, staged.output ? context.output_dtype() : kFloat32,
                        context.output_shape().num_elements()));
}

KernelPtr WithChannelsMovedLast(const PrepareContext& context, DType dtype, KernelPtr inner,
                                StagedOperands staged) {
  std::vector<Stage> before(context.num_inputs());
  for (int i = 0; i < context.num_inputs(); ++i) {
    if ((staged.inputs >> i & 1) == 0) continue;
    const Shape& in = context.shape(i);
    before[i] = SwappingLastAxes(dtype, {in[0], in[1], in.Product(2, in.rank())});
  }
  const Shape& out = context.output_shape();
  return Staged(dtype, std::move(before), std::move(inner),
                staged.output
                    ? SwappingLastAxes(dtype, {out[0], out.Product(2, out.rank()), out[1]})
                    : Stage());
}

}  // namespace tracefn::internal
