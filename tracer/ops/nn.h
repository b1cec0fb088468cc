// The building blocks of neural networks.
#pragma once

#include <cstdint>
#include <string>

#include "tracefn/tracer/ops/arguments.h"
#include "tracefn/tracer/ops/math.h"

namespace tracefn {

struct LeakyReluOptions {
  double alpha = 0.2;
};

struct GeluOptions {
  bool approximate = false;  // by tanh
};

struct SiluOptions {
  OptionalOperand beta = none;  // one
};

struct SoftmaxOptions {
  int64_t axis = -1;
};

struct DataFormatOptions {
  std::string data_format = "NHWC";  // or "NCHW", with the channels on axis 1
};

struct L2NormalizeOptions {
  Axes axis = none;
  double epsilon = 1e-12;  // the least squared norm to divide by
};

struct MomentsOptions {
  bool keepdims = false;
};
struct MomentsResult {
  Tensor mean;
  Tensor variance;
};

namespace nn {

Tensor relu(const Operand& features);
Tensor relu6(const Operand& features);
Tensor leaky_relu(const Operand& features, const LeakyReluOptions& options = {});
Tensor elu(const Operand& features);
Tensor selu(const Operand& features);
Tensor gelu(const Operand& features, const GeluOptions& options = {});
// features * sigmoid(beta * features).
Tensor silu(const Operand& features, const SiluOptions& options = {});
Tensor swish(const Operand& features, const SiluOptions& options = {});
using math::sigmoid;
using math::softplus;
using math::softsign;
using math::tanh;

Tensor softmax(const Operand& logits, const SoftmaxOptions& options = {});
Tensor log_softmax(const Operand& logits, const SoftmaxOptions& options = {});

// Adds a vector along the channels.
Tensor bias_add(const Operand& value, const Operand& bias, const DataFormatOptions& options = {});

Tensor l2_normalize(const Operand& x, const L2NormalizeOptions& options = {});
MomentsResult moments(const Operand& x, const Axes& axes, const MomentsOptions& options = {});

// The rows of `params` that `ids` name.
Tensor embedding_lookup(const Operand& params, const Operand& ids);

Tensor space_to_depth(const Operand& input, int64_t block_size,
                      const DataFormatOptions& options = {});
Tensor depth_to_space(const Operand& input, int64_t block_size,
                      const DataFormatOptions& options = {});

}  // namespace nn

namespace math {
using nn::l2_normalize;
using nn::log_softmax;
using nn::softmax;
}  // namespace math

namespace linalg {
using nn::l2_normalize;
}

}  // namespace tracefn
