#include "tracefn/ops/random/random_ops.h"

#include <algorithm>

#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/random/distributions.h"
#include "tracefn/ops/random/sources.h"
#include "tracefn/ops/state/operand.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {
namespace {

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

// A generator's variable holds a counter of two words, and then the key.
constexpr int64_t kGeneratorWords = 3;

absl::Status InferReadAndSkip(InferContext& context) {
  RETURN_IF_ERROR(DeclaredShape(context, DType::kInt64).status());
  RETURN_IF_ERROR(CheckRank(context.shape(1), 0, "alg"));
  context.set_shape({kGeneratorWords});
  return CheckRank(context.shape(2), 0, "delta");
}

absl::StatusOr<KernelPtr> PrepareReadAndSkip(PrepareContext& /*context*/) {
  return MakeKernel({}, [](const RunArgs& args) -> absl::Status {
    RETURN_IF_ERROR(CheckAlgorithm(*args.in<int32_t>(1)));
    ASSIGN_OR_RETURN(VariableCell* const variable, VariableOf(args, DType::kInt64));
    return variable->Update([&](Array& state) {
      if (state.shape().rank() != 1 || state.size() < kGeneratorWords) {
        return InvalidArgument("a generator's state must have shape [3], not {}", state.shape());
      }
      auto* const words = static_cast<uint64_t*>(state.mutable_data());
      std::copy_n(words, kGeneratorWords, args.out<uint64_t>());
      const Philox next = Philox{words[2], words[0], words[1]}.Skipped(*args.in<uint64_t>(2) *
                                                                       kBlocksReservedPerElement);
      words[0] = next.counter_low;
      words[1] = next.counter_high;
      return absl::OkStatus();
    });
  });
}

absl::StatusOr<KernelPtr> PrepareSkipDraw(PrepareContext& /*context*/) {
  return MakeKernel({}, [](const RunArgs& /*args*/) { NextStream(); });
}

constinit const OpDef kSkipDraw = {.name = "_SkipDraw",
                                   .traits = kEffect,
                                   .infer = [](InferContext&) { return absl::OkStatus(); },
                                   .prepare = PrepareSkipDraw};

// A draw that nothing reads only gives up its turn. One with a seed of its own stays, since it
// moves its stream on by its size.
bool SkipUnusedDraw(Graph& graph, Node& node) {
  if (node.has_uses() || !node.must_run() || node.attr<int64_t>("seed") != 0) return false;
  const absl::StatusOr<Node*> skip = graph.Add(
      {.op = &kSkipDraw, .origins = {node.origins().begin(), node.origins().end()}}, &node);
  if (!skip.ok()) return false;
  graph.SetMustRun(**skip, true);
  graph.SetMustRun(node, false);
  return true;
}

constexpr Rule kSkipUnusedDraw = {
    .name = "skip-unused-draw", .phase = Phase::kFuseAnchored, .apply = SkipUnusedDraw};
constexpr const Rule* kSharedRules[] = {&kSkipUnusedDraw};

template <typename Source>
constexpr bool kIsShared = std::is_same_v<Source, FromProcess>;
template <typename Source>
constexpr uint32_t kStatefulTraits = kIsShared<Source> ? kStateful | kEffect : kStateful;
template <typename Source>
constexpr auto kStatefulRules = std::span<const Rule* const>(kSharedRules, kIsShared<Source>);

template <typename Source, Distribution kDistribution>
constexpr OpDef StatefulOp(std::string_view name) {
  return {.name = name,
          .inputs = "shape: known T",
          .outputs = "output: dtype",
          .attrs = "seed: int = 0, seed2: int = 0, dtype: floating, T: index",
          .traits = kStatefulTraits<Source>,
          .infer = InferRandom<Source>,
          .prepare = PrepareRandom<Source, kDistribution>,
          .rules = kStatefulRules<Source>};
}

template <typename Source>
constexpr OpDef UniformIntOp() {
  return {.name = "RandomUniformInt",
          .inputs = "shape: known T, minval: Tout, maxval: Tout",
          .outputs = "output: Tout",
          .attrs = "seed: int = 0, seed2: int = 0, Tout: index, T: index",
          .traits = kStatefulTraits<Source>,
          .infer = InferRandomInt<Source>,
          .prepare = PrepareRandom<Source, Distribution::kUniformInt>,
          .rules = kStatefulRules<Source>};
}

template <typename Source>
constexpr OpDef MultinomialOp() {
  return {.name = "Multinomial",
          .inputs = "logits: T, num_samples: known int32",
          .outputs = "output: output_dtype",
          .attrs = "seed: int = 0, seed2: int = 0, T: floating, output_dtype: index = int64",
          .traits = kStatefulTraits<Source>,
          .infer = InferMultinomial<Source>,
          .prepare = PrepareMultinomial<Source>,
          .rules = kStatefulRules<Source>};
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

constinit const OpDef kRandomUniform =
    StatefulOp<FromNodeState, Distribution::kUniform>("RandomUniform");
constinit const OpDef kRandomStandardNormal =
    StatefulOp<FromNodeState, Distribution::kNormal>("RandomStandardNormal");
constinit const OpDef kTruncatedNormal =
    StatefulOp<FromNodeState, Distribution::kTruncatedNormal>("TruncatedNormal");
constinit const OpDef kRandomUniformInt = UniformIntOp<FromNodeState>();
constinit const OpDef kMultinomial = MultinomialOp<FromNodeState>();

constinit const OpDef kSharedRandomUniform =
    StatefulOp<FromProcess, Distribution::kUniform>("RandomUniform");
constinit const OpDef kSharedRandomStandardNormal =
    StatefulOp<FromProcess, Distribution::kNormal>("RandomStandardNormal");
constinit const OpDef kSharedTruncatedNormal =
    StatefulOp<FromProcess, Distribution::kTruncatedNormal>("TruncatedNormal");
constinit const OpDef kSharedRandomUniformInt = UniformIntOp<FromProcess>();
constinit const OpDef kSharedMultinomial = MultinomialOp<FromProcess>();

constinit const OpDef kRngReadAndSkip = {.name = "RngReadAndSkip",
                                         .inputs = "resource: resource, alg: int32, delta: uint64",
                                         .outputs = "value: int64",
                                         .traits = kEffect,
                                         .infer = InferReadAndSkip,
                                         .prepare = PrepareReadAndSkip};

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
                                          &kRngReadAndSkip,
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
