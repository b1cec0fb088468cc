// Convolutions, and the batch normalization that follows them.
#pragma once

#include <string>

#include "tracefn/tracer/ops/arguments.h"
#include "tracefn/tracer/ops/window.h"

namespace tracefn {

struct ConvOptions {
  // NWC, NHWC or NDHWC, which is the default and the faster. Or NCW, NCHW or NCDHW.
  std::string data_format = {};
  OptionalIntList dilations = none;  // ones
};

struct ConvTransposeOptions {
  WindowPadding padding = "SAME";
  std::string data_format = {};
  OptionalIntList dilations = none;
};

namespace nn {

// Strides and dilations are one number, one for each spatial axis, or one for each axis. In three
// dimensions the padding is "SAME" or "VALID".

// `filters` is [spatial sizes..., input channels, output channels]. If the input has a multiple of
// its input channels, they are convolved in that many groups.
Tensor conv1d(const Operand& input, const Operand& filters, const IntList& stride,
              const WindowPadding& padding, const ConvOptions& options = {});
Tensor conv2d(const Operand& input, const Operand& filters, const IntList& strides,
              const WindowPadding& padding, const ConvOptions& options = {});
Tensor conv3d(const Operand& input, const Operand& filters, const IntList& strides,
              const WindowPadding& padding, const ConvOptions& options = {});

// `filter` is [height, width, input channels, outputs for each of them].
Tensor depthwise_conv2d(const Operand& input, const Operand& filter, const IntList& strides,
                        const WindowPadding& padding, const ConvOptions& options = {});
// That, and then a 1 x 1 convolution.
Tensor separable_conv2d(const Operand& input, const Operand& depthwise_filter,
                        const Operand& pointwise_filter, const IntList& strides,
                        const WindowPadding& padding, const ConvOptions& options = {});

// The transpose of the convolution that takes `output_shape` to the input's shape. So `filters` is
// [spatial sizes..., output channels, input channels].
Tensor conv1d_transpose(const Operand& input, const Operand& filters, const IntList& output_shape,
                        const IntList& strides, const ConvTransposeOptions& options = {});
Tensor conv2d_transpose(const Operand& input, const Operand& filters, const IntList& output_shape,
                        const IntList& strides, const ConvTransposeOptions& options = {});
Tensor conv3d_transpose(const Operand& input, const Operand& filters, const IntList& output_shape,
                        const IntList& strides, const ConvTransposeOptions& options = {});

// (x - mean) / sqrt(variance + variance_epsilon) * scale + offset, with broadcasting. `offset` and
// `scale` may be tf::none.
Tensor batch_normalization(const Operand& x, const Operand& mean, const Operand& variance,
                           const OptionalOperand& offset, const OptionalOperand& scale,
                           const Operand& variance_epsilon);

}  // namespace nn
}  // namespace tracefn
