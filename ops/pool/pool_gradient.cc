// The gradients of maximum and average pooling.
#include <cstring>

#include "tracefn/ops/pool/pool_ops.h"
#include "tracefn/ops/pool/pooling.h"
#include "tracefn/ops/pool/staging.h"
#include "tracefn/ops/simd/backprop.h"
#include "tracefn/ops/simd/pool.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

struct Form {
  explicit Form(const OpDef& op)
      : fold(op.name.starts_with("Max") ? PoolFold::kMax : PoolFold::kAverage),
        spatial_rank(op.name.find("3D") == std::string_view::npos ? 2 : 3),
        is_second_order(op.name.find("GradGrad") != std::string_view::npos) {}

  int gradient_input() const { return fold == PoolFold::kMax ? 2 : 1; }

  PoolFold fold;
  int spatial_rank;
  // It then takes a gradient of the input's shape, and gives one of the output's.
  bool is_second_order;
};

absl::Status CheckShape(const Shape& shape, const Shape& expected, std::string_view what) {
  if (Compatible(shape, expected)) return absl::OkStatus();
  return InvalidArgument("Expected {} shape to be {}, but got {}", what, expected, shape);
}

absl::Status InferPoolGradient(InferContext& context) {
  const Form form(context.op());
  Shape input = context.shape(0);
  if (form.fold == PoolFold::kAverage) {
    ASSIGN_OR_RETURN(input, ShapeFromInput(context, 0));
    RETURN_IF_ERROR(Validate(input));
  } else if (context.dtype(0) != context.output_dtype()) {
    return InvalidArgument("orig_input is {}, but grad is {}", NameOf(context.dtype(0)),
                           NameOf(context.output_dtype()));
  }
  ASSIGN_OR_RETURN(Shape output, PooledShape(context, form.fold, form.spatial_rank, input));
  if (form.fold == PoolFold::kMax) {
    RETURN_IF_ERROR(CheckShape(context.shape(1), output, "orig_output"));
  }
  if (!input.has_rank()) input = Shape::OfRank(output.rank());
  if (form.is_second_order) std::swap(input, output);
  RETURN_IF_ERROR(CheckShape(context.shape(form.gradient_input()), output, "grad"));
  context.set_shape(std::move(input));
  return absl::OkStatus();
}

PoolWindowLoop LoopOf(const Form& form, DType dtype) {
  const BackpropKernels& kernels = ActiveBackpropKernels(dtype);
  if (form.fold == PoolFold::kAverage) return kernels.add_shares;
  if (form.is_second_order) return kernels.take_first_maximum;
  // As in TensorFlow, whose two kernels differ on ties.
  return form.spatial_rank == 2 ? kernels.add_to_first_maximum : kernels.add_to_every_maximum;
}

// Windows may overlap, so one thread does the whole of an image.
void RunImage(const Form& form, DType dtype, PoolWindowLoop loop, const PoolVolumes& v,
              const RunArgs& args, int64_t image) {
  constexpr int64_t kTapsWorthACheck = 64;
  const int64_t row_size = v.width.input * v.channels;
  const int64_t plane_size = v.height.input * row_size;
  const int64_t image_size = v.depth.input * plane_size;
  const auto bytes = static_cast<int64_t>(SizeOf(dtype));
  auto* const result = args.out<std::byte>();
  if (!form.is_second_order)
    std::memset(result + image * image_size * bytes, 0, image_size * bytes);
  const int64_t rows = v.depth.output * v.height.output;
  int64_t pixel = image * rows * v.width.output * v.channels * bytes;
  for (int64_t row = 0; row < rows; ++row) {
    const Taps z = Taps::Of(v.depth, row / v.height.output);
    const Taps y = Taps::Of(v.height, row % v.height.output);
    const int64_t first = image * image_size + z.first * plane_size + y.first * row_size;
    for (int64_t column = 0; column < v.width.output; ++column, pixel += v.channels * bytes) {
      const Taps x = Taps::Of(v.width, column);
      if (z.count * y.count * x.count > kTapsWorthACheck) CheckInterrupt();
      const int64_t window = (first + x.first * v.channels) * bytes;
      PoolWindowOperands operands = {
          nullptr, nullptr,
          args.in<std::byte>(form.gradient_input()) + (form.is_second_order ? window : pixel),
          result + (form.is_second_order ? pixel : window)};
      if (form.fold == PoolFold::kMax) {
        operands.input = args.in<std::byte>(0) + window;
        operands.output = args.in<std::byte>(1) + pixel;
      }
      loop({z.count, y.count, x.count, plane_size, row_size, v.channels}, operands);
    }
  }
}

absl::StatusOr<KernelPtr> PreparePoolGradient(PrepareContext& context) {
  const Form form(context.op());
  const Shape& input = form.is_second_order ? context.shape(0) : context.output_shape();
  ASSIGN_OR_RETURN(const Pooling pooling,
                   MakePooling(context, form.fold, form.spatial_rank, input));
  const PoolVolumes v = VolumesOf(pooling, input);
  const bool is_narrow = SizeOf(context.output_dtype()) < sizeof(float);
  const DType dtype = is_narrow ? DType::kFloat32 : context.output_dtype();
  double image_nanos = 1 + 0.15 * static_cast<double>(v.channels);
  for (const WindowAxis& axis : {v.depth, v.height, v.width}) {
    const auto taps = static_cast<double>(std::min(axis.size, axis.input));
    image_nanos *=
        std::max(static_cast<double>(axis.input), static_cast<double>(axis.output) * taps);
  }
  KernelPtr kernel = MakeKernel({.nanos = image_nanos * static_cast<double>(v.batch)},
                                [=, loop = LoopOf(form, dtype)](const RunArgs& args) {
                                  args.parallel.ForRanges(
                                      v.batch, image_nanos, [&](int64_t begin, int64_t end, int) {
                                        for (int64_t i = begin; i < end; ++i)
                                          RunImage(form, dtype, loop, v, args, i);
                                      });
                                });
  const StagedOperands images = {.inputs = form.fold == PoolFold::kMax ? 0b111U : 0b10U};
  if (pooling.window.format.channels_first) {
    kernel = WithChannelsMovedLast(context, dtype, std::move(kernel), images);
  }
  return is_narrow ? InFloat32(context, std::move(kernel), images) : std::move(kernel);
}

constexpr OpDef Gradient(std::string_view name, std::string_view inputs, std::string_view attrs) {
  return {.name = name,
          .inputs = inputs,
          .outputs = "output: T",
          .attrs = attrs,
          .infer = InferPoolGradient,
          .prepare = PreparePoolGradient};
}

constexpr char kMaxInputs[] = "orig_input: T, orig_output: T, grad: T";
constexpr char kMaxV2Inputs[] =
    "orig_input: T, orig_output: T, grad: T, ksize: known int32, strides: known int32";
constexpr char kAverageInputs[] = "orig_input_shape: known int32, grad: T";
constexpr char kImageAttrs[] =
    "ksize: ints, strides: ints, padding: bytes, data_format: bytes = 'NHWC', T: floating";
constexpr char kVolumeAttrs[] =
    "ksize: ints, strides: ints, padding: bytes, data_format: bytes = 'NDHWC', T: floating";

}  // namespace

constinit const OpDef kAvgPoolGrad = Gradient("AvgPoolGrad", kAverageInputs, kImageAttrs);
constinit const OpDef kAvgPool3DGrad = Gradient("AvgPool3DGrad", kAverageInputs, kVolumeAttrs);

constinit const OpDef kMaxPoolGrad =
    Gradient("MaxPoolGrad", kMaxInputs,
             "ksize: ints, strides: ints, padding: bytes, explicit_paddings: ints = [], "
             "data_format: bytes = 'NHWC', T: floating = float32");
constinit const OpDef kMaxPoolGradV2 =
    Gradient("MaxPoolGradV2", kMaxV2Inputs,
             "padding: bytes, data_format: bytes = 'NHWC', T: floating = float32");
constinit const OpDef kMaxPool3DGrad =
    Gradient("MaxPool3DGrad", "orig_input: TInput, orig_output: TInput, grad: T",
             "ksize: ints, strides: ints, padding: bytes, data_format: bytes = 'NDHWC', "
             "T: floating = float32, TInput: floating = float32");

constinit const OpDef kMaxPoolGradGrad = Gradient("MaxPoolGradGrad", kMaxInputs, kImageAttrs);
constinit const OpDef kMaxPoolGradGradV2 = Gradient(
    "MaxPoolGradGradV2", kMaxV2Inputs, "padding: bytes, data_format: bytes = 'NHWC', T: floating");
constinit const OpDef kMaxPool3DGradGrad = Gradient("MaxPool3DGradGrad", kMaxInputs, kVolumeAttrs);

}  // namespace tracefn::internal
