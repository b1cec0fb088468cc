#include "tracefn/tracer/ops/random.h"

#include <limits>

#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/random/random_ops.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/operators.h"

namespace tracefn::random {

using namespace internal;

namespace {

// TensorFlow's stand-in for a global seed, where an op has a seed and the program has none.
constexpr int64_t kDefaultGlobalSeed = 87654321;
constexpr int32_t kPhilox = 1;

Attrs SeededAttrs(std::string_view dtype_attr, DType dtype, std::optional<int64_t> seed) {
  Attrs attrs;
  attrs.Set(dtype_attr, dtype);
  if (seed) {
    constexpr int64_t kModulus = std::numeric_limits<int32_t>::max();
    attrs.Set("seed", kDefaultGlobalSeed);
    attrs.Set("seed2", (*seed % kModulus + kModulus) % kModulus);
  }
  return attrs;
}

Tensor Draw(const OpDef& op, const IntList& shape, DType dtype, std::optional<int64_t> seed) {
  return Apply(op, {ToTensor(Packed(shape, "shape"), DType::kInvalid, "shape")},
               SeededAttrs("dtype", dtype, seed));
}

// `bounds` are the further inputs of the op for integers.
Tensor DrawStateless(const OpDef& op, const IntList& shape, const IntList& seed, DType dtype,
                     absl::Span<const Input> bounds = {}, std::string_view name = {}) {
  const Tensor dims = ToTensor(Packed(shape, "shape"), DType::kInvalid, "shape");
  const std::vector<Tensor> stream =
      ApplyAll(kStatelessRandomGetKeyCounter, {Packed(seed, "seed")});
  const Operand algorithm = kPhilox;
  std::vector<Input> inputs = {dims, stream[0], stream[1], algorithm};
  inputs.insert(inputs.end(), bounds.begin(), bounds.end());
  return Apply(op, inputs, {{"dtype", dtype}}, name);
}

// values * scale + offset, without the steps that change nothing.
Tensor Rescaled(const NameScope& scope, Tensor values, const OptionalOperand& scale,
                const OptionalOperand& offset) {
  if (scale.has_value()) values *= *scale;
  return offset.has_value() ? Apply(kAddV2, {values, *offset}, {}, scope.name()) : values;
}

Tensor Between(const NameScope& scope, const Tensor& unit, const OptionalOperand& minval,
               const OptionalOperand& maxval) {
  if (!minval.has_value()) return Rescaled(scope, unit, maxval, none);
  const Tensor low = ToTensor(*minval, unit.dtype(), "min");
  const Tensor high = ToTensor(maxval.has_value() ? *maxval : Operand(1), unit.dtype(), "max");
  return Rescaled(scope, unit, high - low, low);
}

struct IntegerBounds {
  IntegerBounds(const OptionalOperand& minval, const OptionalOperand& maxval, DType dtype)
      : low(minval.has_value() ? *minval : Operand(0)), high(maxval.has_value() ? *maxval : low) {
    if (!maxval.has_value()) Fail("Must specify maxval for integer dtype tf.{}", dtype);
  }
  Operand low;
  Operand high;
};

}  // namespace

Tensor uniform(const IntList& shape, const UniformOptions& options) {
  const NameScope scope("random_uniform", shape.location());
  if (!kIntegerTypes.contains(options.dtype)) {
    return Between(scope, Draw(kRandomUniform, shape, options.dtype, options.seed), options.minval,
                   options.maxval);
  }
  const IntegerBounds bounds(options.minval, options.maxval, options.dtype);
  return Apply(kRandomUniformInt,
               {Packed(shape, "shape"), {bounds.low, "min"}, {bounds.high, "max"}},
               SeededAttrs("Tout", options.dtype, options.seed), scope.name());
}

Tensor normal(const IntList& shape, const NormalOptions& options) {
  const NameScope scope("random_normal", shape.location());
  return Rescaled(scope, Draw(kRandomStandardNormal, shape, options.dtype, options.seed),
                  options.stddev, options.mean);
}

Tensor truncated_normal(const IntList& shape, const NormalOptions& options) {
  const NameScope scope("truncated_normal", shape.location());
  return Rescaled(scope, Draw(kTruncatedNormal, shape, options.dtype, options.seed), options.stddev,
                  options.mean);
}

Tensor stateless_uniform(const IntList& shape, const IntList& seed,
                         const StatelessUniformOptions& options) {
  const NameScope scope("stateless_random_uniform", shape.location());
  if (!kIntegerTypes.contains(options.dtype)) {
    return Between(scope, DrawStateless(kStatelessRandomUniformV2, shape, seed, options.dtype),
                   options.minval, options.maxval);
  }
  const IntegerBounds bounds(options.minval, options.maxval, options.dtype);
  return DrawStateless(kStatelessRandomUniformIntV2, shape, seed, options.dtype,
                       {{bounds.low, "min"}, {bounds.high, "max"}}, scope.name());
}

Tensor stateless_normal(const IntList& shape, const IntList& seed,
                        const StatelessNormalOptions& options) {
  const NameScope scope("stateless_random_normal", shape.location());
  return Rescaled(scope, DrawStateless(kStatelessRandomNormalV2, shape, seed, options.dtype),
                  options.stddev, options.mean);
}

Tensor stateless_truncated_normal(const IntList& shape, const IntList& seed,
                                  const StatelessNormalOptions& options) {
  const NameScope scope("stateless_truncated_normal", shape.location());
  return Rescaled(scope, DrawStateless(kStatelessTruncatedNormalV2, shape, seed, options.dtype),
                  options.stddev, options.mean);
}

Tensor categorical(const Operand& logits, const Operand& num_samples,
                   const CategoricalOptions& options) {
  const NameScope scope("categorical", logits.location());
  return Apply(kMultinomial, {logits, num_samples},
               SeededAttrs("output_dtype", options.dtype, options.seed));
}

Tensor stateless_categorical(const Operand& logits, const Operand& num_samples, const IntList& seed,
                             const StatelessCategoricalOptions& options) {
  const NameScope scope("stateless_categorical", logits.location());
  return Apply(kStatelessMultinomial, {logits, num_samples, Packed(seed, "seed")},
               {{"output_dtype", options.dtype}});
}

}  // namespace tracefn::random
