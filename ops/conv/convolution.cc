#include "tracefn/ops/conv/convolution.h"

#include <string>
#include <utility>

#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/conv/adapters.h"
#include "tracefn/ops/conv/conv_ops.h"
#include "tracefn/ops/conv/filter_gradient.h"
#include "tracefn/ops/fusion/conv_chain.h"
#include "tracefn/ops/fusion/conv_rules.h"
#include "tracefn/ops/pool/staging.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// A convolution in the forward direction, as far as it is known.
struct Geometry {
  Window window;
  int64_t batch = kUnknown;
  int64_t input_channels = kUnknown;
  int64_t output_channels = kUnknown;

  Shape InputShape() const { return window.InputShape(batch, input_channels); }
  Shape OutputShape() const { return window.OutputShape(batch, output_channels); }
};

absl::Status CheckGroups(int64_t input_channels, int64_t group_inputs, int64_t output_channels) {
  if (!IsKnown(input_channels) || !IsKnown(group_inputs)) return absl::OkStatus();
  if (input_channels == 0 || input_channels % group_inputs != 0) {
    return InvalidArgument("input depth must be evenly divisible by filter depth: {} vs {}",
                           input_channels, group_inputs);
  }
  const int64_t groups = input_channels / group_inputs;
  if (!IsKnown(output_channels) || output_channels % groups == 0) return absl::OkStatus();
  return InvalidArgument("output depth must be evenly divisible by number of groups: {} vs {}",
                         output_channels, groups);
}

absl::StatusOr<Geometry> GeometryOf(const OpContext& context, ConvForm form, const Shape& input,
                                    const Shape& filter_shape) {
  const int rank = form.spatial_rank + 2;
  RETURN_IF_ERROR(CheckRank(filter_shape, rank, "filter"));
  const Shape filter = WithRank(filter_shape, rank);
  if (std::ranges::count(filter.dims(), 0) > 0) {
    return InvalidArgument("filter must not have zero elements, but has shape {}", filter);
  }
  Geometry geometry;
  ASSIGN_OR_RETURN(geometry.window,
                   MakeWindow(WindowAttrsOf(context, form.spatial_rank), input, filter.dims()));
  if (form.spatial_rank == 3 && geometry.window.padding == Padding::kExplicit) {
    return InvalidArgument("padding must be SAME or VALID, but is 'EXPLICIT'");
  }
  if (input.has_rank()) {
    geometry.batch = input[0];
    geometry.input_channels = input[geometry.window.format.channel_axis()];
  }
  const int64_t filter_inputs = filter[rank - 2];
  if (!form.depthwise) {
    geometry.output_channels = filter[rank - 1];
    RETURN_IF_ERROR(CheckGroups(geometry.input_channels, filter_inputs, geometry.output_channels));
    return geometry;
  }
  if (SurelyDifferent(geometry.input_channels, filter_inputs)) {
    return InvalidArgument("input and filter must have the same depth: {} vs {}",
                           geometry.input_channels, filter_inputs);
  }
  if (IsKnown(filter_inputs)) geometry.input_channels = filter_inputs;
  geometry.output_channels = MultiplyDims(geometry.input_channels, filter[rank - 1]);
  return geometry;
}

// `input_sizes`. That of Conv2DBackpropInput may leave out the batch and the channels.
absl::StatusOr<Shape> TransposedOutputShape(const InferContext& context, ConvForm form) {
  ASSIGN_OR_RETURN(const DataFormat format,
                   ParseDataFormat(context.attr<std::string>("data_format"), form.spatial_rank));
  RETURN_IF_ERROR(CheckRank(context.shape(0), 1, "input_sizes"));
  RETURN_IF_ERROR(CheckRank(context.shape(kFilterInput), format.rank(), "filter"));
  RETURN_IF_ERROR(CheckRank(context.shape(2), format.rank(), "out_backprop"));
  ASSIGN_OR_RETURN(Shape sizes, ShapeFromInput(context, 0));
  if (sizes.rank() == 2 && form.spatial_rank == 2 && !form.depthwise) {
    const int64_t channels = WithRank(context.shape(kFilterInput), 4)[2];
    sizes = format.channels_first ? Shape{kUnknown, channels, sizes[0], sizes[1]}
                                  : Shape{kUnknown, sizes[0], sizes[1], channels};
  }
  if (sizes.has_rank() && sizes.rank() != format.rank()) {
    return InvalidArgument("input_sizes must contain {} values, but got {}", format.rank(),
                           sizes.rank());
  }
  sizes = WithRank(sizes, format.rank());
  RETURN_IF_ERROR(Validate(sizes));
  if (!IsKnown(sizes[0]) && context.shape(2).has_rank()) sizes[0] = context.shape(2)[0];
  return sizes;
}

ConvProblem ProblemOf(const Geometry& geometry, ConvForm form, const Shape& filter) {
  ConvProblem problem = {.batch = geometry.batch};
  std::copy_n(geometry.window.axes.begin(), form.spatial_rank,
              problem.axes.end() - form.spatial_rank);
  // A stride or a dilation that is never taken must not enter any arithmetic.
  for (WindowAxis& axis : problem.axes) {
    if (axis.size == 1) axis.dilation = 1;
    if (axis.output == 1 && !form.transposed) axis.stride = 1;
  }
  problem.group_inputs = form.depthwise ? 1 : filter[form.spatial_rank];
  problem.groups = geometry.input_channels / problem.group_inputs;
  problem.group_outputs = geometry.output_channels / problem.groups;
  return problem;
}

ImageSizes SizesOf(const Shape& shape, DataFormat format) {
  const int first = format.spatial_axis(0);
  return {shape[0], shape.Product(first, first + format.spatial_rank),
          shape[format.channel_axis()]};
}

absl::Status InferPlain(InferContext& context) {
  return InferConvolution(context, ConvFormOf(context.op()));
}

absl::StatusOr<KernelPtr> PreparePlain(PrepareContext& context) {
  ASSIGN_OR_RETURN(PreparedConv conv, PrepareConvolver(context, ConvFormOf(context.op())));
  return MakeConvKernel(std::move(conv));
}

absl::Status InferFilterGradient(InferContext& context) {
  const ConvForm form = ConvFormOf(context.op());
  RETURN_IF_ERROR(CheckRank(context.shape(kFilterInput), 1, "filter_sizes"));
  ASSIGN_OR_RETURN(const Shape filter, ShapeFromInput(context, kFilterInput));
  RETURN_IF_ERROR(Validate(filter));
  ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(context, form, context.shape(0), filter));
  if (!Compatible(context.shape(2), geometry.OutputShape())) {
    return InvalidArgument(
        "Size of out_backprop doesn't match computed: it is {}, but an input of shape {} and "
        "filter_sizes {} give {}",
        context.shape(2), context.shape(0), filter, geometry.OutputShape());
  }
  context.set_shape(WithRank(filter, form.spatial_rank + 2));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareFilterGradient(PrepareContext& context) {
  const ConvForm form = ConvFormOf(context.op());
  const Shape& filter = context.output_shape();
  ASSIGN_OR_RETURN(const Geometry geometry, GeometryOf(context, form, context.shape(0), filter));
  ConvProblem problem = ProblemOf(geometry, form, filter);
  const bool is_narrow = SizeOf(context.output_dtype()) < sizeof(float);
  problem.dtype = is_narrow ? DType::kFloat32 : context.output_dtype();
  // The kernel may keep two numbers for each column of the filter.
  RETURN_IF_ERROR(CheckAllocatable(DType::kInt64, {filter[form.spatial_rank - 1], 2}));
  KernelPtr kernel = MakeFilterGradientKernel(context, problem);
  constexpr unsigned kImages = 0b101;
  if (geometry.window.format.channels_first) {
    kernel = WithChannelsMovedLast(context, problem.dtype, std::move(kernel), {kImages, false});
  }
  return is_narrow ? InFloat32(context, std::move(kernel), {kImages}) : std::move(kernel);
}

}  // namespace

ConvForm ConvFormOf(const OpDef& op) {
  return {.spatial_rank = op.name.starts_with("Conv3D") ? 3 : 2,
          .depthwise = op.name.starts_with("Depthwise"),
          .transposed = op.inputs.starts_with("input_sizes")};
}

absl::Status InferConvolution(InferContext& context, ConvForm form) {
  if (!form.transposed) {
    ASSIGN_OR_RETURN(const Geometry geometry,
                     GeometryOf(context, form, context.shape(0), context.shape(kFilterInput)));
    context.set_shape(geometry.OutputShape());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Shape sizes, TransposedOutputShape(context, form));
  ASSIGN_OR_RETURN(const Geometry geometry,
                   GeometryOf(context, form, sizes, context.shape(kFilterInput)));
  if (!Compatible(context.shape(2), geometry.OutputShape())) {
    return InvalidArgument(
        "Size of out_backprop doesn't match computed: it is {}, but input_sizes {} and a filter of "
        "shape {} give {}",
        context.shape(2), sizes, context.shape(kFilterInput), geometry.OutputShape());
  }
  context.set_shape(geometry.InputShape());
  return absl::OkStatus();
}

ConvOperands PreparedConv::Operands(const void* const* inputs, void* output) const {
  ConvOperands operands = {inputs[form.image_input()], inputs[kFilterInput], output};
  for (int step = 0, next = form.num_inputs(); step < problem.epilogue.size; ++step) {
    if (TakesOperand(problem.epilogue.steps[step].op))
      operands.epilogue[step] = static_cast<const float*>(inputs[next++]);
  }
  return operands;
}

absl::StatusOr<PreparedConv> PrepareConvolver(const PrepareContext& context, ConvForm form,
                                              const Epilogue& epilogue, const Array& scale) {
  const Shape& input = context.shape(form.image_input());
  const Shape& output = context.output_shape();
  const Shape& filter_shape = context.shape(kFilterInput);
  ASSIGN_OR_RETURN(const Geometry geometry,
                   GeometryOf(context, form, form.transposed ? output : input, filter_shape));
  const DType dtype = context.output_dtype();
  const bool is_narrow = SizeOf(dtype) < sizeof(float);
  ConvProblem problem = ProblemOf(geometry, form, filter_shape);
  problem.dtype = is_narrow ? DType::kFloat32 : dtype;
  problem.epilogue = epilogue;
  FilterSource filter = {context.constant(kFilterInput), scale};
  if (is_narrow || (filter.constant && filter.constant.is_borrowed())) filter.constant = {};

  ConvolverPtr convolver = (form.transposed ? MakeTransposedConvolver : MakeConvolver)(
      problem, filter, context.threads());
  if (const DataFormat format = geometry.window.format; format.channels_first) {
    convolver = WithChannelsFirst(std::move(convolver), problem.dtype, SizesOf(input, format),
                                  SizesOf(output, format));
  }
  if (is_narrow) {
    convolver = WithNarrowFloats(std::move(convolver), dtype, input.num_elements(),
                                 filter_shape.num_elements(), output.num_elements());
  }
  return PreparedConv{form, problem, std::move(convolver)};
}

KernelPtr MakeConvKernel(PreparedConv conv) {
  KernelNeeds needs = {.nanos = conv.convolver->nanos(),
                       .scratch_bytes = conv.convolver->scratch_bytes(),
                       .flops = 2 * conv.problem.terms()};
  // A residual that nothing else needs takes the sum in its place.
  if (const int step = conv.convolver->overwritable_step(); step >= 0) {
    needs.overwritable_inputs = uint64_t{1} << (conv.form.num_inputs() + step);
  }
  return MakeKernel(needs, [conv = std::move(conv)](const RunArgs& args) {
    conv.convolver->Run(conv.Operands(args.inputs, args.outputs[0]), args.scratch, args.parallel);
  });
}

namespace {

constexpr char kConv2DAttrs[] =
    "T: floating|int32, strides: ints, use_cudnn_on_gpu: bool = true, padding: bytes, "
    "explicit_paddings: ints = [], data_format: bytes = 'NHWC', dilations: ints = [1 1 1 1]";
constexpr char kConv3DAttrs[] =
    "T: floating, strides: ints, padding: bytes, data_format: bytes = 'NDHWC', "
    "dilations: ints = [1 1 1 1 1]";
constexpr char kDepthwiseAttrs[] =
    "T: floating, strides: ints, padding: bytes, explicit_paddings: ints = [], "
    "data_format: bytes = 'NHWC', dilations: ints = [1 1 1 1]";

constexpr const Rule* kImageRules[] = {&kPadIntoConv, &kBlocksIntoDilations, &kFuseConvEpilogue,
                                       &kChainConvs};
constexpr const Rule* kOtherRules[] = {&kFuseConvEpilogue};

constexpr OpDef Forward(std::string_view name, std::string_view attrs,
                        std::span<const Rule* const> rules = kImageRules) {
  return {.name = name,
          .inputs = "input: T, filter: T",
          .outputs = "output: T",
          .attrs = attrs,
          .infer = InferPlain,
          .prepare = PreparePlain,
          .rules = rules};
}

constexpr OpDef Transposed(
    std::string_view name, std::string_view attrs,
    std::string_view inputs = "input_sizes: known int32, filter: T, out_backprop: T") {
  return {.name = name,
          .inputs = inputs,
          .outputs = "output: T",
          .attrs = attrs,
          .infer = InferPlain,
          .prepare = PreparePlain,
          .rules = kOtherRules};
}

constexpr OpDef FilterGradient(std::string_view name, std::string_view attrs) {
  return {.name = name,
          .inputs = "input: T, filter_sizes: known int32, out_backprop: T",
          .outputs = "output: T",
          .attrs = attrs,
          .infer = InferFilterGradient,
          .prepare = PrepareFilterGradient};
}

}  // namespace

constinit const OpDef kConv2D = Forward("Conv2D", kConv2DAttrs);
constinit const OpDef kDepthwiseConv2dNative = Forward("DepthwiseConv2dNative", kDepthwiseAttrs);
constinit const OpDef kConv3D = Forward("Conv3D", kConv3DAttrs, kOtherRules);

constinit const OpDef kConv2DBackpropInput = Transposed("Conv2DBackpropInput", kConv2DAttrs);
constinit const OpDef kDepthwiseConv2dNativeBackpropInput =
    Transposed("DepthwiseConv2dNativeBackpropInput", kDepthwiseAttrs);
constinit const OpDef kConv3DBackpropInputV2 =
    Transposed("Conv3DBackpropInputV2",
               "T: floating, strides: ints, padding: bytes, data_format: bytes = 'NDHWC', "
               "dilations: ints = [1 1 1 1 1], Tshape: index = int32",
               "input_sizes: known Tshape, filter: T, out_backprop: T");

constinit const OpDef kConv2DBackpropFilter = FilterGradient(
    "Conv2DBackpropFilter",
    "T: floating, strides: ints, use_cudnn_on_gpu: bool = true, padding: bytes, "
    "explicit_paddings: ints = [], data_format: bytes = 'NHWC', dilations: ints = [1 1 1 1]");
constinit const OpDef kConv3DBackpropFilterV2 =
    FilterGradient("Conv3DBackpropFilterV2", kConv3DAttrs);
constinit const OpDef kDepthwiseConv2dNativeBackpropFilter =
    FilterGradient("DepthwiseConv2dNativeBackpropFilter", kDepthwiseAttrs);

}  // namespace tracefn::internal
