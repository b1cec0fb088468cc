// Pooling, and local response normalization.
#pragma once

#include <cstdint>
#include <string>

#include "tracefn/tracer/ops/arguments.h"
#include "tracefn/tracer/ops/window.h"

namespace tracefn {

struct PoolOptions {
  // NWC, NHWC or NDHWC, which is the default and the faster. Or NCW, NCHW or NCDHW.
  std::string data_format = {};
};

struct LocalResponseNormalizationOptions {
  int64_t depth_radius = 5;
  double bias = 1;
  double alpha = 1;
  double beta = 0.5;
};

namespace nn {

// Sizes and strides are one number, one for each spatial axis, or one for each axis. Padding never
// counts as an element. It is "SAME" or "VALID", or for a maximum in one or two dimensions, pairs.

// As in TensorFlow, these skip NaN, and give at least the lowest finite number.
Tensor max_pool1d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options = {});
Tensor max_pool2d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options = {});
Tensor max_pool3d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options = {});

Tensor avg_pool1d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options = {});
Tensor avg_pool2d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options = {});
Tensor avg_pool3d(const Operand& input, const IntList& ksize, const IntList& strides,
                  const WindowPadding& padding, const PoolOptions& options = {});

// These take the number of dimensions from the data format, or else from the input's rank.
Tensor max_pool(const Operand& input, const IntList& ksize, const IntList& strides,
                const WindowPadding& padding, const PoolOptions& options = {});
Tensor avg_pool(const Operand& input, const IntList& ksize, const IntList& strides,
                const WindowPadding& padding, const PoolOptions& options = {});

// input / (bias + alpha * the sum of the squares within depth_radius channels) ^ beta, for NHWC.
Tensor local_response_normalization(const Operand& input,
                                    const LocalResponseNormalizationOptions& options = {});
Tensor lrn(const Operand& input, const LocalResponseNormalizationOptions& options = {});

}  // namespace nn
}  // namespace tracefn
