#include "tracefn/tracer/ops/random.h"

#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/random/random_ops.h"
#include "tracefn/ops/random/streams.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/reduce.h"

namespace tracefn::random {

using namespace internal;

namespace {

constexpr int32_t kPhilox = 1;

Attrs SeededAttrs(std::string_view dtype_attr, DType dtype, std::optional<int64_t> seed) {
  Attrs attrs;
  attrs.Set(dtype_attr, dtype);
  if (seed) {
    attrs.Set("seed", kDefaultGlobalSeed);
    attrs.Set("seed2", TruncateSeed(*seed));
  }
  return attrs;
}

Tensor Draw(const OpDef& op, const IntList& shape, DType dtype, std::optional<int64_t> seed) {
  return Apply(op, {ToTensor(Packed(shape, "shape"), DType::kInvalid, "shape")},
               SeededAttrs("dtype", dtype, seed));
}

// Where the stateless ops get their key and their counter: from a seed, or a generator's state.
struct Stream {
  std::vector<Tensor> KeyAndCounter(const Tensor& dims) const {
    if (seed != nullptr) return ApplyAll(kStatelessRandomGetKeyCounter, {Packed(*seed, "seed")});
    const Tensor count = cast(reduce_prod(cast(dims, int64)), uint64);
    const Tensor words = bitcast(
        Apply(kRngReadAndSkip, {VariableAccess::handle(*state), Operand(kPhilox), count}), uint64);
    return {words[Slice{.start = 2}], words[Slice{.stop = 2}]};
  }

  const IntList* seed = nullptr;
  const Variable* state = nullptr;
};

// `bounds` are the further inputs of the op for integers.
Tensor DrawStateless(const OpDef& op, const IntList& shape, const Stream& stream, DType dtype,
                     absl::Span<const Input> bounds = {}, std::string_view name = {}) {
  const Tensor dims = ToTensor(Packed(shape, "shape"), DType::kInvalid, "shape");
  const std::vector<Tensor> place = stream.KeyAndCounter(dims);
  const Operand algorithm = kPhilox;
  std::vector<Input> inputs = {dims, place[0], place[1], algorithm};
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

// The seed as a number of three words, lowest first.
std::vector<int64_t> StateOf(int64_t seed) { return {seed, seed >> 63, seed >> 63}; }

Tensor UniformFrom(const Stream& stream, std::string_view name, const IntList& shape,
                   const StatelessUniformOptions& options) {
  const NameScope scope(name, shape.location());
  if (!kIntegerTypes.contains(options.dtype)) {
    return Between(scope, DrawStateless(kStatelessRandomUniformV2, shape, stream, options.dtype),
                   options.minval, options.maxval);
  }
  const IntegerBounds bounds(options.minval, options.maxval, options.dtype);
  return DrawStateless(kStatelessRandomUniformIntV2, shape, stream, options.dtype,
                       {{bounds.low, "min"}, {bounds.high, "max"}}, scope.name());
}

Tensor NormalFrom(const Stream& stream, const OpDef& op, std::string_view name,
                  const IntList& shape, const StatelessNormalOptions& options) {
  const NameScope scope(name, shape.location());
  return Rescaled(scope, DrawStateless(op, shape, stream, options.dtype), options.stddev,
                  options.mean);
}

}  // namespace

void set_seed(std::optional<int64_t> seed) { SetGlobalSeed(seed); }

Tensor uniform(const IntList& shape, const UniformOptions& options) {
  const NameScope scope("random_uniform", shape.location());
  if (!kIntegerTypes.contains(options.dtype)) {
    return Between(scope, Draw(kSharedRandomUniform, shape, options.dtype, options.seed),
                   options.minval, options.maxval);
  }
  const IntegerBounds bounds(options.minval, options.maxval, options.dtype);
  return Apply(kSharedRandomUniformInt,
               {Packed(shape, "shape"), {bounds.low, "min"}, {bounds.high, "max"}},
               SeededAttrs("Tout", options.dtype, options.seed), scope.name());
}

Tensor normal(const IntList& shape, const NormalOptions& options) {
  const NameScope scope("random_normal", shape.location());
  return Rescaled(scope, Draw(kSharedRandomStandardNormal, shape, options.dtype, options.seed),
                  options.stddev, options.mean);
}

Tensor truncated_normal(const IntList& shape, const NormalOptions& options) {
  const NameScope scope("truncated_normal", shape.location());
  return Rescaled(scope, Draw(kSharedTruncatedNormal, shape, options.dtype, options.seed),
                  options.stddev, options.mean);
}

Tensor stateless_uniform(const IntList& shape, const IntList& seed,
                         const StatelessUniformOptions& options) {
  return UniformFrom({.seed = &seed}, "stateless_random_uniform", shape, options);
}

Tensor stateless_normal(const IntList& shape, const IntList& seed,
                        const StatelessNormalOptions& options) {
  return NormalFrom({.seed = &seed}, kStatelessRandomNormalV2, "stateless_random_normal", shape,
                    options);
}

Tensor stateless_truncated_normal(const IntList& shape, const IntList& seed,
                                  const StatelessNormalOptions& options) {
  return NormalFrom({.seed = &seed}, kStatelessTruncatedNormalV2, "stateless_truncated_normal",
                    shape, options);
}

Tensor categorical(const Operand& logits, const Operand& num_samples,
                   const CategoricalOptions& options) {
  const NameScope scope("categorical", logits.location());
  return Apply(kSharedMultinomial, {logits, num_samples},
               SeededAttrs("output_dtype", options.dtype, options.seed));
}

Tensor stateless_categorical(const Operand& logits, const Operand& num_samples, const IntList& seed,
                             const StatelessCategoricalOptions& options) {
  const NameScope scope("stateless_categorical", logits.location());
  return Apply(kStatelessMultinomial, {logits, num_samples, Packed(seed, "seed")},
               {{"output_dtype", options.dtype}});
}

Generator::Generator(const std::vector<int64_t>& state)
    : Module("generator"), _state_var(state, {.name = "StateVar", .trainable = false}) {}

Generator Generator::from_seed(int64_t seed) { return Generator(StateOf(seed)); }

Generator Generator::from_non_deterministic_state() {
  const Philox::Block words = FreshStream().Generate();
  return Generator({static_cast<int64_t>(Philox::Join(words[0], words[1])), 0,
                    static_cast<int64_t>(Philox::Join(words[2], words[3]))});
}

void Generator::reset_from_seed(int64_t seed) const { _state_var.assign(StateOf(seed)); }

Tensor Generator::uniform(const IntList& shape, const StatelessUniformOptions& options) const {
  return UniformFrom({.state = &_state_var}, "stateful_uniform", shape, options);
}

Tensor Generator::normal(const IntList& shape, const StatelessNormalOptions& options) const {
  return NormalFrom({.state = &_state_var}, kStatelessRandomNormalV2, "stateful_normal", shape,
                    options);
}

Tensor Generator::truncated_normal(const IntList& shape,
                                   const StatelessNormalOptions& options) const {
  return NormalFrom({.state = &_state_var}, kStatelessTruncatedNormalV2, "truncated_normal", shape,
                    options);
}

}  // namespace tracefn::random
