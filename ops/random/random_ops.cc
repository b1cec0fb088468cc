#include "tracefn/ops/random/random_ops.h"

#include <algorithm>
#include <atomic>
#include <random>

#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/random/distributions.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// TensorFlow's numbers for the algorithms.
constexpr int32_t kPhiloxAlgorithm = 1;
constexpr int32_t kAutoSelectAlgorithm = 3;

absl::Status CheckSeedShape(const Shape& shape) {
  if (Compatible(shape, {2})) return absl::OkStatus();
  return InvalidArgument("seed must have shape [2], not {}", shape);
}

// A stateless op's seed is scrambled under a fixed key, so that close seeds give unrelated streams.
Philox StreamOfSeed(DType dtype, const void* seed) {
  const auto part = [&](int i) {
    return static_cast<uint64_t>(dtype == DType::kInt32 ? static_cast<const int32_t*>(seed)[i]
                                                        : static_cast<const int64_t*>(seed)[i]);
  };
  const Philox::Block mixed = Philox{0x02461e293ec8f720, part(0), part(1)}.Generate();
  return {Philox::Join(mixed[0], mixed[1]), 0, Philox::Join(mixed[2], mixed[3])};
}

// The three classes below are the places where an op may get its stream. `Check` looks at the
// inputs that follow the shape, and `Take` gives the stream for one call's `count` elements.

class FromNodeState {
 public:
  static absl::Status Check(const InferContext& /*context*/) { return absl::OkStatus(); }

  explicit FromNodeState(const PrepareContext& context)
      : stream_(context.state().GetOrMake<Stream>(context.attr<int64_t>("seed"),
                                                  context.attr<int64_t>("seed2"))) {}

  absl::StatusOr<Philox> Take(const RunArgs& /*args*/, uint64_t count) const {
    return stream_->start.Skipped(
        stream_->used.fetch_add(count * kBlocksReservedPerElement, std::memory_order_relaxed));
  }

 private:
  struct Stream {
    Stream(int64_t seed, int64_t seed2)
        : start{static_cast<uint64_t>(seed), 0, static_cast<uint64_t>(seed2)} {
      if (seed != 0 || seed2 != 0) return;
      std::random_device entropy;
      start = {Philox::Join(entropy(), entropy()), 0, Philox::Join(entropy(), entropy())};
    }

    Philox start;
    std::atomic<uint64_t> used = 0;
  };

  std::shared_ptr<Stream> stream_;
};

template <int kInput>
class FromSeedAt {
 public:
  static absl::Status Check(const InferContext& context) {
    return CheckSeedShape(context.shape(kInput));
  }

  explicit FromSeedAt(const PrepareContext& context) : dtype_(context.dtype(kInput)) {}

  absl::StatusOr<Philox> Take(const RunArgs& args, uint64_t /*count*/) const {
    return StreamOfSeed(dtype_, args.inputs[kInput]);
  }

 private:
  DType dtype_;
};

using FromSeed = FromSeedAt<1>;

class FromKeyAndCounter {
 public:
  static absl::Status Check(const InferContext& context) {
    if (!Compatible(context.shape(1), {1})) {
      return InvalidArgument("key must have shape [1], not {}", context.shape(1));
    }
    const Shape& counter = context.shape(2);
    RETURN_IF_ERROR(CheckRank(counter, 1, "counter"));
    if (counter.is_static() && counter[0] < 2) {
      return InvalidArgument("counter must have at least 2 elements, but has shape {}", counter);
    }
    return CheckRank(context.shape(3), 0, "alg");
  }

  explicit FromKeyAndCounter(const PrepareContext& /*context*/) {}

  static absl::StatusOr<Philox> Take(const RunArgs& args, uint64_t /*count*/) {
    const int32_t algorithm = *args.in<int32_t>(3);
    if (algorithm != kPhiloxAlgorithm && algorithm != kAutoSelectAlgorithm) {
      return InvalidArgument("Unsupported algorithm id: {}; only Philox (1) is supported",
                             algorithm);
    }
    return Philox{*args.in<uint64_t>(1), args.in<uint64_t>(2)[0], args.in<uint64_t>(2)[1]};
  }
};

template <typename Source>
absl::Status InferRandom(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 1, "shape"));
  ASSIGN_OR_RETURN(Shape shape, ShapeFromInput(context, 0));
  context.set_shape(std::move(shape));
  return Source::Check(context);
}

// The bounds are the last two inputs.
template <typename Source>
absl::Status InferRandomInt(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(context.num_inputs() - 2), 0, "minval"));
  RETURN_IF_ERROR(CheckRank(context.shape(context.num_inputs() - 1), 0, "maxval"));
  return InferRandom<Source>(context);
}

template <typename Source>
KernelPtr MakeRandomKernel(const PrepareContext& context, Distribution distribution) {
  const DType dtype = context.output_dtype();
  const int64_t count = context.output_shape().num_elements();
  const int last = context.num_inputs() - 1;
  const Sampler sampler(distribution, dtype);
  return MakeKernel({.nanos = sampler.nanos_per_element() * static_cast<double>(count)},
                    [=, source = Source(context)](const RunArgs& args) -> absl::Status {
                      IntRange range;
                      if (distribution == Distribution::kUniformInt) {
                        ASSIGN_OR_RETURN(
                            range, ReadIntRange(dtype, args.inputs[last - 1], args.inputs[last]));
                      }
                      ASSIGN_OR_RETURN(const Philox stream, source.Take(args, count));
                      sampler.Fill(stream, range, count, args.outputs[0], args.parallel);
                      return absl::OkStatus();
                    });
}

template <typename Source, Distribution kDistribution>
absl::StatusOr<KernelPtr> PrepareRandom(PrepareContext& context) {
  return MakeRandomKernel<Source>(context, kDistribution);
}

template <typename Source>
absl::Status InferMultinomial(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 2, "logits"));
  RETURN_IF_ERROR(CheckRank(context.shape(1), 0, "num_samples"));
  const Shape logits = WithRank(context.shape(0), 2);
  if (logits[1] == 0 || logits[1] > INT32_MAX) {
    return InvalidArgument("num_classes must be positive and fit in 32 bits, but is {}", logits[1]);
  }
  const std::optional<Dims> samples = context.ints(1);
  if (samples && samples->front() < 0) {
    return InvalidArgument("num_samples should be nonnegative, got {}", samples->front());
  }
  context.set_shape({logits[0], samples ? samples->front() : kUnknown});
  return Source::Check(context);
}

// The rows draw one after another from the stream, as TensorFlow's do on one thread.
template <typename Source>
absl::StatusOr<KernelPtr> PrepareMultinomial(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const DType output_dtype = context.output_dtype();
  const int64_t rows = context.shape(0)[0];
  const int64_t classes = context.shape(0)[1];
  const int64_t samples = context.output_shape()[1];
  const int64_t count = rows * samples;
  RETURN_IF_ERROR(CheckAllocatable(DType::kFloat64, {count + classes}));
  const int64_t reserved = 2 * rows * ((samples + 3) / 4 * 4);  // as much as TensorFlow skips
  const Sampler uniform(Distribution::kUniform, DType::kFloat64);
  return MakeKernel(
      {static_cast<double>(10 * rows * (classes + samples)), (count + classes) * sizeof(double)},
      [=, source = Source(context)](const RunArgs& args) -> absl::Status {
        ASSIGN_OR_RETURN(const Philox stream, source.Take(args, reserved));
        auto* const fractions = reinterpret_cast<double*>(args.scratch);
        uniform.Fill(stream, {}, count, fractions, args.parallel);
        const std::span<double> sums(fractions + count, classes);
        const MutableIndices out(output_dtype, args.outputs[0]);
        for (int64_t row = 0; row < rows; ++row) {
          AccumulateOdds(dtype, args.inputs[0], row, sums);
          for (int64_t i = row * samples; i < (row + 1) * samples; ++i) {
            out.Set(i, std::ranges::upper_bound(sums, fractions[i] * sums.back()) - sums.begin());
          }
        }
        return absl::OkStatus();
      });
}

absl::Status InferGetAlg(InferContext& context) {
  SetScalar(context);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareGetAlg(PrepareContext& /*context*/) {
  return MakeKernel({}, [](const RunArgs& args) { *args.out<int32_t>() = kPhiloxAlgorithm; });
}

absl::Status InferGetKeyCounter(InferContext& context) {
  context.set_shape(0, {1});
  context.set_shape(1, {2});
  return CheckSeedShape(context.shape(0));
}

absl::StatusOr<KernelPtr> PrepareGetKeyCounter(PrepareContext& context) {
  return MakeKernel({.nanos = 10}, [dtype = context.dtype(0)](const RunArgs& args) {
    const Philox stream = StreamOfSeed(dtype, args.inputs[0]);
    *args.out<uint64_t>(0) = stream.key;
    args.out<uint64_t>(1)[0] = stream.counter_low;
    args.out<uint64_t>(1)[1] = stream.counter_high;
  });
}

template <Distribution kDistribution>
constexpr OpDef StatefulOp(std::string_view name) {
  return {.name = name,
          .inputs = "shape: known T",
          .outputs = "output: dtype",
          .attrs = "seed: int = 0, seed2: int = 0, dtype: floating, T: index",
          .traits = kStateful,
          .infer = InferRandom<FromNodeState>,
          .prepare = PrepareRandom<FromNodeState, kDistribution>};
}

template <Distribution kDistribution>
constexpr OpDef SeededOp(std::string_view name) {
  return {.name = name,
          .inputs = "shape: known T, seed: Tseed",
          .outputs = "output: dtype",
          .attrs = "dtype: floating = float32, T: index = int32, Tseed: index = int64",
          .infer = InferRandom<FromSeed>,
          .prepare = PrepareRandom<FromSeed, kDistribution>};
}

template <Distribution kDistribution>
constexpr OpDef KeyedOp(std::string_view name) {
  return {.name = name,
          .inputs = "shape: known Tshape, key: uint64, counter: uint64, alg: int32",
          .outputs = "output: dtype",
          .attrs = "dtype: floating = float32, Tshape: index = int32",
          .infer = InferRandom<FromKeyAndCounter>,
          .prepare = PrepareRandom<FromKeyAndCounter, kDistribution>};
}

}  // namespace

constinit const OpDef kRandomUniform = StatefulOp<Distribution::kUniform>("RandomUniform");
constinit const OpDef kRandomStandardNormal =
    StatefulOp<Distribution::kNormal>("RandomStandardNormal");
constinit const OpDef kTruncatedNormal =
    StatefulOp<Distribution::kTruncatedNormal>("TruncatedNormal");

constinit const OpDef kRandomUniformInt = {
    .name = "RandomUniformInt",
    .inputs = "shape: known T, minval: Tout, maxval: Tout",
    .outputs = "output: Tout",
    .attrs = "seed: int = 0, seed2: int = 0, Tout: index, T: index",
    .traits = kStateful,
    .infer = InferRandomInt<FromNodeState>,
    .prepare = PrepareRandom<FromNodeState, Distribution::kUniformInt>};

constinit const OpDef kStatelessRandomUniform =
    SeededOp<Distribution::kUniform>("StatelessRandomUniform");
constinit const OpDef kStatelessRandomNormal =
    SeededOp<Distribution::kNormal>("StatelessRandomNormal");
constinit const OpDef kStatelessTruncatedNormal =
    SeededOp<Distribution::kTruncatedNormal>("StatelessTruncatedNormal");

constinit const OpDef kStatelessRandomUniformInt = {
    .name = "StatelessRandomUniformInt",
    .inputs = "shape: known T, seed: Tseed, minval: dtype, maxval: dtype",
    .outputs = "output: dtype",
    .attrs = "dtype: index, T: index, Tseed: index = int64",
    .infer = InferRandomInt<FromSeed>,
    .prepare = PrepareRandom<FromSeed, Distribution::kUniformInt>};

constinit const OpDef kStatelessRandomUniformV2 =
    KeyedOp<Distribution::kUniform>("StatelessRandomUniformV2");
constinit const OpDef kStatelessRandomNormalV2 =
    KeyedOp<Distribution::kNormal>("StatelessRandomNormalV2");
constinit const OpDef kStatelessTruncatedNormalV2 =
    KeyedOp<Distribution::kTruncatedNormal>("StatelessTruncatedNormalV2");

constinit const OpDef kStatelessRandomUniformIntV2 = {
    .name = "StatelessRandomUniformIntV2",
    .inputs =
        "shape: known Tshape, key: uint64, counter: uint64, alg: int32, minval: dtype, maxval: "
        "dtype",
    .outputs = "output: dtype",
    .attrs = "dtype: index|uint32|uint64, Tshape: index = int32",
    .infer = InferRandomInt<FromKeyAndCounter>,
    .prepare = PrepareRandom<FromKeyAndCounter, Distribution::kUniformInt>};

constinit const OpDef kStatelessRandomGetAlg = {.name = "StatelessRandomGetAlg",
                                                .outputs = "alg: int32",
                                                .infer = InferGetAlg,
                                                .prepare = PrepareGetAlg};

constinit const OpDef kStatelessRandomGetKeyCounter = {.name = "StatelessRandomGetKeyCounter",
                                                       .inputs = "seed: Tseed",
                                                       .outputs = "key: uint64, counter: uint64",
                                                       .attrs = "Tseed: index = int64",
                                                       .infer = InferGetKeyCounter,
                                                       .prepare = PrepareGetKeyCounter};

constinit const OpDef kMultinomial = {
    .name = "Multinomial",
    .inputs = "logits: T, num_samples: known int32",
    .outputs = "output: output_dtype",
    .attrs = "seed: int = 0, seed2: int = 0, T: floating, output_dtype: index = int64",
    .traits = kStateful,
    .infer = InferMultinomial<FromNodeState>,
    .prepare = PrepareMultinomial<FromNodeState>};

constinit const OpDef kStatelessMultinomial = {
    .name = "StatelessMultinomial",
    .inputs = "logits: T, num_samples: known int32, seed: Tseed",
    .outputs = "output: output_dtype",
    .attrs = "T: floating, Tseed: index = int64, output_dtype: index = int64",
    .infer = InferMultinomial<FromSeedAt<2>>,
    .prepare = PrepareMultinomial<FromSeedAt<2>>};

OpList RandomOps() {
  static constexpr const OpDef* kOps[] = {&kMultinomial,
                                          &kRandomStandardNormal,
                                          &kRandomUniform,
                                          &kRandomUniformInt,
                                          &kStatelessMultinomial,
                                          &kStatelessRandomGetAlg,
                                          &kStatelessRandomGetKeyCounter,
                                          &kStatelessRandomNormal,
                                          &kStatelessRandomNormalV2,
                                          &kStatelessRandomUniform,
                                          &kStatelessRandomUniformInt,
                                          &kStatelessRandomUniformIntV2,
                                          &kStatelessRandomUniformV2,
                                          &kStatelessTruncatedNormal,
                                          &kStatelessTruncatedNormalV2,
                                          &kTruncatedNormal};
  return kOps;
}

}  // namespace tracefn::internal
