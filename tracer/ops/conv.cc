#include "tracefn/tracer/ops/conv.h"

#include "tracefn/ops/conv/conv_ops.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/internal/window.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"

namespace tracefn::nn {

using namespace internal;

namespace {

Attrs ConvAttrs(DataFormat format, const IntList& strides, const WindowPadding& padding,
                const OptionalIntList& dilations) {
  if (format.spatial_rank == 3 && !padding.pairs().empty()) {
    Fail("In three dimensions the padding must be SAME or VALID");
  }
  Attrs attrs = LayoutAttrs(format, padding);
  attrs.Set("strides", ForEachAxis(strides, format, "strides"));
  if (dilations.has_value()) attrs.Set("dilations", ForEachAxis(*dilations, format, "dilations"));
  return attrs;
}

Attrs ConvAttrs(int spatial_rank, const IntList& strides, const WindowPadding& padding,
                const ConvOptions& options) {
  return ConvAttrs(RequireFormat(options.data_format, spatial_rank), strides, padding,
                   options.dilations);
}

Tensor Transposed(const OpDef& op, DataFormat format, const Operand& input, const Operand& filters,
                  const Operand& sizes, const IntList& strides, const ConvTransposeOptions& options,
                  std::string_view name) {
  // Only the op for three dimensions takes int64 sizes.
  const bool narrows = sizes.literal() == nullptr && DTypeOf(sizes) == int64;
  return Apply(op, {narrows ? cast(sizes, int32) : sizes, filters, input},
               ConvAttrs(format, strides, options.padding, options.dilations), name);
}

}  // namespace

Tensor conv1d(const Operand& input, const Operand& filters, const IntList& stride,
              const WindowPadding& padding, const ConvOptions& options) {
  const NameScope scope("conv1d", input.location());
  const DType dtype = SharedDType({input, filters});
  const int height = RequireFormat(options.data_format, 1).spatial_axis(0);
  const Tensor image = expand_dims(ToTensor(input, dtype), height);
  const Tensor result = Apply(kConv2D, {image, expand_dims(ToTensor(filters, dtype), 0)},
                              ConvAttrs(1, stride, padding, options), scope.name());
  return squeeze(result, {.axis = height});
}

Tensor conv2d(const Operand& input, const Operand& filters, const IntList& strides,
              const WindowPadding& padding, const ConvOptions& options) {
  const CallSite site(input.location());
  return Apply(kConv2D, {input, filters}, ConvAttrs(2, strides, padding, options));
}

Tensor conv3d(const Operand& input, const Operand& filters, const IntList& strides,
              const WindowPadding& padding, const ConvOptions& options) {
  const CallSite site(input.location());
  return Apply(kConv3D, {input, filters}, ConvAttrs(3, strides, padding, options));
}

Tensor depthwise_conv2d(const Operand& input, const Operand& filter, const IntList& strides,
                        const WindowPadding& padding, const ConvOptions& options) {
  const CallSite site(input.location());
  return Apply(kDepthwiseConv2dNative, {input, filter}, ConvAttrs(2, strides, padding, options),
               "depthwise");
}

Tensor separable_conv2d(const Operand& input, const Operand& depthwise_filter,
                        const Operand& pointwise_filter, const IntList& strides,
                        const WindowPadding& padding, const ConvOptions& options) {
  const NameScope scope("separable_conv2d", input.location());
  const Shape pointwise = StaticShapeOf(pointwise_filter);
  if (!Compatible(pointwise, {1, 1, kUnknown, kUnknown})) {
    Fail("pointwise_filter must have shape [1,1,?,?], but has shape {}", pointwise);
  }
  return Apply(
      kConv2D,
      {depthwise_conv2d(input, depthwise_filter, strides, padding, options), pointwise_filter},
      ConvAttrs(2, 1, "VALID", {options.data_format}), scope.name());
}

Tensor conv1d_transpose(const Operand& input, const Operand& filters, const IntList& output_shape,
                        const IntList& strides, const ConvTransposeOptions& options) {
  const NameScope scope("conv1d_transpose", input.location());
  const DType dtype = SharedDType({input, filters});
  const DataFormat format = RequireFormat(options.data_format, 1);
  const int height = format.spatial_axis(0);
  const Tensor line = ToTensor(Packed(output_shape, "input_sizes"));
  const Tensor sizes = concat({slice(line, {0}, {height}), {1}, slice(line, {height}, {-1})}, 0);
  const Tensor image = expand_dims(ToTensor(input, dtype), height);
  const Tensor result =
      Transposed(kConv2DBackpropInput, format, image, expand_dims(ToTensor(filters, dtype), 0),
                 sizes, strides, options, scope.name());
  return squeeze(result, {.axis = height});
}

Tensor conv2d_transpose(const Operand& input, const Operand& filters, const IntList& output_shape,
                        const IntList& strides, const ConvTransposeOptions& options) {
  const NameScope scope("conv2d_transpose", input.location());
  return Transposed(kConv2DBackpropInput, RequireFormat(options.data_format, 2), input, filters,
                    Packed(output_shape, "input_sizes"), strides, options, scope.name());
}

Tensor conv3d_transpose(const Operand& input, const Operand& filters, const IntList& output_shape,
                        const IntList& strides, const ConvTransposeOptions& options) {
  const NameScope scope("conv3d_transpose", input.location());
  return Transposed(kConv3DBackpropInputV2, RequireFormat(options.data_format, 3), input, filters,
                    Packed(output_shape, "input_sizes"), strides, options, scope.name());
}

Tensor batch_normalization(const Operand& x, const Operand& mean, const Operand& variance,
                           const OptionalOperand& offset, const OptionalOperand& scale,
                           const Operand& variance_epsilon) {
  const NameScope scope("batchnorm", x.location());
  // As in TensorFlow, the statistics may be wider than x.
  const Tensor spread = ToTensor(variance, SharedDType({variance, mean, x}));
  Tensor factor = math::rsqrt(spread + variance_epsilon);
  if (scale.has_value()) factor = factor * *scale;
  const Tensor values = ToTensor(x, SharedDType({x, spread}));
  const Tensor scaled = values * cast(factor, values.dtype());
  const Tensor shift = mean * factor;
  return scaled + cast(offset.has_value() ? *offset - shift : -shift, values.dtype());
}

}  // namespace tracefn::nn
