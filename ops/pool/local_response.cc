// Local response normalization, across channels.
#include "tracefn/ops/pool/pool_ops.h"
#include "tracefn/ops/pool/staging.h"
#include "tracefn/ops/simd/pool.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

absl::Status InferLrn(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 4, "input"));
  if (const int64_t radius = context.attr<int64_t>("depth_radius"); radius < 0) {
    return InvalidArgument("depth_radius must not be negative, but is {}", radius);
  }
  context.set_shape(context.shape(0).has_rank() ? context.shape(0) : Shape::OfRank(4));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareLrn(PrepareContext& context) {
  const int64_t pixels = context.shape(0).Product(0, 3);
  const int64_t channels = context.shape(0)[3];
  const LocalResponse response = {
      channels, std::min(context.attr<int64_t>("depth_radius"), channels - 1),
      context.attr<float>("bias"), context.attr<float>("alpha"), context.attr<float>("beta")};
  const NormalizePixels normalize = ChooseNormalizePixels();
  const double pixel_nanos =
      5 + static_cast<double>(channels) * (0.5 + 0.1 * static_cast<double>(response.radius));
  const WorkerScratch squares(context, response.scratch_size());
  const KernelNeeds needs = {.nanos = pixel_nanos * static_cast<double>(pixels),
                             .scratch_bytes = squares.bytes(),
                             .overwritable_inputs = 1};
  return InFloat32(
      context, MakeKernel(needs, [=](const RunArgs& args) {
        args.parallel.ForRanges(pixels, pixel_nanos, [&](int64_t begin, int64_t end, int worker) {
          normalize(response, args.in<float>(0) + begin * channels, end - begin,
                    squares.Of<float>(args, worker), args.out<float>() + begin * channels);
        });
      }));
}

}  // namespace

constinit const OpDef kLRN = {
    .name = "LRN",
    .inputs = "input: T",
    .outputs = "output: T",
    .attrs =
        "depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, "
        "T: float16|bfloat16|float32 = float32",
    .infer = InferLrn,
    .prepare = PrepareLrn};

}  // namespace tracefn::internal
