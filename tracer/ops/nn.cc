#include "tracefn/tracer/ops/nn.h"

#include <cmath>
#include <numbers>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/reduce.h"

namespace tracefn::nn {

using namespace internal;

namespace {

Tensor AlongAxis(const OpDef& op, const Operand& logits, int64_t axis) {
  if (axis == -1) return Apply(op, {logits});
  const CallSite site(logits.location());
  return SwapWithLastAxis(Apply(op, {SwapWithLastAxis(ToTensor(logits), axis)}), axis);
}

}  // namespace

Tensor relu(const Operand& features) { return Apply(kRelu, {features}); }
Tensor relu6(const Operand& features) { return Apply(kRelu6, {features}); }
Tensor elu(const Operand& features) { return Apply(kElu, {features}); }
Tensor selu(const Operand& features) { return Apply(kSelu, {features}); }

Tensor leaky_relu(const Operand& features, const LeakyReluOptions& options) {
  const CallSite site(features.location());
  const bool is_integer = kIntegerTypes.contains(DTypeOf(features));
  return Apply(kLeakyRelu, {is_integer ? cast(features, float32) : features},
               {{"alpha", static_cast<float>(options.alpha)}});
}

Tensor gelu(const Operand& features, const GeluOptions& options) {
  const NameScope scope("Gelu", features.location());
  const Tensor x = ToTensor(features);
  const Tensor half = 0.5 * x;
  if (!options.approximate) return half * math::erfc(x * (-std::numbers::sqrt2 / 2));
  const Tensor inner = x + 0.044715 * (square(x) * x);
  return half * (1 + tanh(std::numbers::sqrt2 * std::numbers::inv_sqrtpi * inner));
}

Tensor silu(const Operand& features, const SiluOptions& options) {
  const NameScope scope("silu", features.location());
  const Tensor x = ToTensor(features);
  return x * sigmoid(options.beta.has_value() ? *options.beta * x : x);
}

Tensor swish(const Operand& features, const SiluOptions& options) {
  return silu(features, options);
}

Tensor softmax(const Operand& logits, const SoftmaxOptions& options) {
  return AlongAxis(kSoftmax, logits, options.axis);
}

Tensor log_softmax(const Operand& logits, const SoftmaxOptions& options) {
  return AlongAxis(kLogSoftmax, logits, options.axis);
}

Tensor bias_add(const Operand& value, const Operand& bias, const DataFormatOptions& options) {
  // Python takes any layout that starts with NC or ends in C, such as NCW and NDHWC.
  std::string format = options.data_format;
  if (format.starts_with("NC")) {
    format = "NCHW";
  } else if (format.starts_with('N') && format.ends_with('C')) {
    format = "NHWC";
  }
  return Apply(kBiasAdd, {value, bias}, {{"data_format", format}});
}

Tensor l2_normalize(const Operand& x, const L2NormalizeOptions& options) {
  const NameScope scope("l2_normalize", x.location());
  const Tensor values = ToTensor(x);
  const Tensor sum = reduce_sum(square(values), {.axis = options.axis, .keepdims = true});
  return Apply(kMul, {values, math::rsqrt(maximum(sum, options.epsilon))}, {}, scope.name());
}

MomentsResult moments(const Operand& x, const Axes& axes, const MomentsOptions& options) {
  const NameScope scope("moments", x.location());
  // The squares would soon overflow float16.
  const DType dtype = DTypeOf(x);
  const Tensor values = cast(x, dtype == float16 ? float32 : dtype);
  const Tensor mean = reduce_mean(values, {.axis = axes, .keepdims = true});
  const Tensor variance = reduce_mean(math::squared_difference(values, stop_gradient(mean)),
                                      {.axis = axes, .keepdims = options.keepdims});
  return {cast(options.keepdims ? mean : reshape(mean, shape(variance)), dtype),
          cast(variance, dtype)};
}

Tensor embedding_lookup(const Operand& params, const Operand& ids) {
  const NameScope scope("embedding_lookup", params.location());
  return gather(params, ids);
}

Tensor space_to_depth(const Operand& input, int64_t block_size, const DataFormatOptions& options) {
  return Apply(kSpaceToDepth, {input},
               {{"block_size", block_size}, {"data_format", options.data_format}});
}

Tensor depth_to_space(const Operand& input, int64_t block_size, const DataFormatOptions& options) {
  return Apply(kDepthToSpace, {input},
               {{"block_size", block_size}, {"data_format", options.data_format}});
}

}  // namespace tracefn::nn
