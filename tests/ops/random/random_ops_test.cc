// The expected numbers are TensorFlow's.
#include "tracefn/ops/random/random_ops.h"

#include <set>
#include <thread>

#include "tracefn/ops/simd/philox.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

// One node of a stateful op.
struct Generator {
  const OpDef& op;
  DType dtype;
  int64_t seed = 1;
  int64_t seed2 = 2;
  NodeState state = NodeState();

  Array Draw(int32_t count, int threads = 1) {
    Arrays inputs = {MakeArray<int32_t>({1}, {&count, 1})};
    if (&op == &kRandomUniformInt) {
      for (const int64_t bound : {-5, 1000})
        inputs.push_back(MakeIndexArray(dtype, {}, {&bound, 1}));
    }
    const Attrs attrs = {{"seed", seed}, {"seed2", seed2}, {"dtype", dtype}};
    return RunEager(op, attrs, inputs, {.threads = threads, .state = &state}).value()[0];
  }
};

void ExpectTwoCalls(const OpDef& op, const std::string& dtype, const std::string& first,
                    const std::string& second, double relative = 0) {
  SCOPED_TRACE(fmt::format("{} of {}", op.name, dtype));
  Generator generator = {op, *DTypeNamed(dtype)};
  EXPECT_TRUE(Matches(generator.Draw(5), Parse(dtype + " " + first), {relative}));
  EXPECT_TRUE(Matches(generator.Draw(2), Parse(dtype + " " + second), {relative}));
}

TEST(Random, UniformStreams) {
  ExpectTwoCalls(kRandomUniform, "float32",
                 "[0.40639675 0.8575996 0.05539584 0.08587229 0.4121536]",
                 "[0.15982985 0.39126372]");
  ExpectTwoCalls(kRandomUniform, "float64",
                 "[0.2511744980841868 0.44316677020093853 0.2972296290781924 0.2577066944684787 "
                 "0.9527181182843207]",
                 "[0.278639287485301 0.6190779909200372]");
  ExpectTwoCalls(kRandomUniform, "float16", "[0.20215 0.45605 0.80273 0.46582 0.3623]",
                 "[0.32617 0.23242]");
  ExpectTwoCalls(kRandomUniform, "bfloat16", "[0.6172 0.6484 0.4219 0.7266 0.8984]",
                 "[0.6094 0.8594]");
  ExpectTwoCalls(kRandomUniformInt, "int32", "[759 765 457 234 816]", "[524 498]");
  ExpectTwoCalls(kRandomUniformInt, "int64", "[374 36 412 741 103]", "[172 590]");
}

TEST(Random, NormalStreams) {
  ExpectTwoCalls(kRandomStandardNormal, "float32",
                 "[-1.0467793 0.8397046 1.2358364 2.0637853 0.3037427]", "[1.2089236 -1.4851918]",
                 5e-7);
  ExpectTwoCalls(kRandomStandardNormal, "float64",
                 "[0.581058771283 -1.557429113677 1.555896998266 -0.075399501712 -0.273523974556]",
                 "[-1.087580187248 -1.171684153854]", 1e-11);
  ExpectTwoCalls(kRandomStandardNormal, "float16", "[-1.04688 0.83984 1.23535 2.06445 0.30371]",
                 "[1.20898 -1.48535]");
  ExpectTwoCalls(kTruncatedNormal, "float32",
                 "[-1.0467793 0.8397046 1.2358364 0.3037427 0.38869092]", "[1.2089236 -1.4851918]",
                 5e-7);
  ExpectTwoCalls(kTruncatedNormal, "float64",
                 "[0.581058771283 -1.557429113677 -1.129584509232 -0.515653003969 -1.127921857137]",
                 "[-1.087580187248 -1.171684153854]", 1e-11);
  ExpectTwoCalls(kTruncatedNormal, "bfloat16", "[-1.0469 0.8398 1.2344 0.3047 0.3887]",
                 "[1.2109 -1.4844]");
}

TEST(Random, VectorsOfBlocksAreThoseOfTheStream) {
  constexpr int64_t kBlocks = 45;
  // The counter carries into its second word, and into its third.
  for (const uint64_t low : {uint64_t{5}, uint64_t{0xfffffff5}, ~uint64_t{19}, ~uint64_t{5000}}) {
    const Philox stream = {0x123456789abcdef0, low, 0x7ffffffff};
    for (const uint64_t stride : {1, 256}) {
      std::vector<uint32_t> expected;
      for (uint64_t i = 0; i < kBlocks; ++i) {
        std::ranges::copy(stream.Skipped(i * stride).Generate(), std::back_inserter(expected));
      }
      ForEachSimdTarget([&] {
        std::vector<uint32_t> words(4 * kBlocks);
        ActivePhiloxKernels().generate(stream, stride, kBlocks, words.data());
        EXPECT_EQ(words, expected);
        std::vector<float> fractions(words.size() - 1);
        ActivePhiloxKernels().fractions(words.data(), std::ssize(fractions), fractions.data());
        for (size_t i = 0; i < fractions.size(); ++i) {
          EXPECT_EQ(fractions[i], static_cast<float>(words[i] & 0x7fffff) * 0x1p-23F);
        }
      });
    }
  }
}

TEST(Random, ThreadsChangeNoBit) {
  const auto draw = [](int threads) {
    return Generator{kTruncatedNormal, DType::kFloat32, 3, 4}.Draw(100'000, threads);
  };
  const Array numbers = draw(3);
  EXPECT_TRUE(Identical(numbers, draw(1)));
  EXPECT_TRUE(Matches(numbers.View({3}, 99'997),
                      Parse("float32 [0.043168806 0.45986065 -0.33723933]"), {.relative = 5e-7}));
}

TEST(Random, NoSeedsMeanFreshEntropy) {
  const auto draw = [] { return Generator{kRandomUniform, DType::kFloat64, 0, 0}.Draw(4); };
  EXPECT_FALSE(Identical(draw(), draw()));
}

TEST(Random, ConcurrentCallsShareOutOneStream) {
  const auto collect = [](Generator& generator, int calls, std::set<double>& numbers) {
    for (int i = 0; i < calls; ++i) numbers.insert(generator.Draw(1).elements<double>()[0]);
  };
  Generator shared = {kRandomUniform, DType::kFloat64};
  std::set<double> mine;
  std::set<double> theirs;
  std::thread other([&] { collect(shared, 300, theirs); });
  collect(shared, 300, mine);
  other.join();
  mine.merge(theirs);

  Generator alone = {kRandomUniform, DType::kFloat64};
  std::set<double> expected;
  collect(alone, 600, expected);
  EXPECT_EQ(mine, expected);
}

TEST(Random, EachNodeOfAPlanKeepsItsStream) {
  GraphBuilder builder;
  const std::string shape = builder.Constant(Parse("int32 [2]"));
  const Attrs attrs = {{"seed", 1}, {"seed2", 2}, {"dtype", DType::kFloat32}};
  const std::string first = builder.Op("RandomUniform", {shape}, attrs);
  const std::string second = builder.Op("RandomUniform", {shape}, attrs);
  const Program program(builder.Import({first, second}).value(), {});
  for (const char* expected :
       {"float32 [0.40639675 0.8575996]", "float32 [0.6038654 0.52610815]"}) {
    const std::vector<Array> results = CallProgram(program, {}).value();
    EXPECT_TRUE(Matches(results[0], Parse(expected)));
    EXPECT_TRUE(Matches(results[1], Parse(expected)));
  }
}

TEST(StatelessRandom, Cases) {
  const std::string shape = "int32 [3]";
  const std::string seed = "int32 [1, 2]";
  const std::string key = "uint64 [10413732777507651514]";
  const std::string counter = "uint64 [0, 17830669156045600267]";
  const Outcome uniform = Gives({"float32 [0.8440604 0.19204533 0.9962232]"});
  const Outcome normal = Gives({"float32 [0.5441101 0.20738031 0.07356432]"}, {.relative = 5e-7});
  ExpectCases({
      {"StatelessRandomGetAlg", {}, Gives({"int32 1"})},
      {"StatelessRandomGetKeyCounter", {seed}, Gives({key, counter})},
      {"StatelessRandomGetKeyCounter",
       {"int32 [-1, -2]"},
       Gives({"uint64 [4310311667330486438]", "uint64 [0, 6518117832910326126]"})},
      {"StatelessRandomUniform", {shape, "int64 [1, 2]"}, uniform},
      {"StatelessRandomUniformV2", {shape, key, counter, "int32 3"}, uniform},
      {"StatelessRandomNormal", {shape, seed}, normal},
      {"StatelessRandomNormalV2", {shape, key, counter, "int32 1"}, normal},
      {"StatelessTruncatedNormal", {shape, seed}, normal},
      {"StatelessTruncatedNormalV2", {shape, key, counter, "int32 1"}, normal},
      {"StatelessRandomUniformInt",
       {shape, seed, "int32 0", "int32 100"},
       Gives({"int32 [40 49 94]"})},
      {"StatelessRandomUniformIntV2",
       {shape, key, counter, "int32 1", "uint32 0", "uint32 100"},
       Gives({"uint32 [40 49 94]"})},
      {"StatelessRandomUniform", {"int32(0) []", seed}, Gives({"float32 0.8440604"})},
      {"StatelessRandomUniform", {"int32 [-4]", seed}, Fails("-4")},
      {"StatelessRandomUniform", {shape, "int32 [1]"}, Fails("seed must have shape [2], not [1]")},
      {"StatelessRandomUniformV2", {shape, counter, counter, "int32 1"}, Fails("key must have")},
      {"StatelessRandomUniformV2", {shape, key, key, "int32 1"}, Fails("at least 2 elements")},
      {"StatelessRandomUniformV2", {shape, key, counter, "int32 2"}, Fails("algorithm id: 2")},
      {"StatelessRandomUniformInt", {shape, seed, "int32 3", "int32 3"}, Fails("got 3 >= 3")},
      {"StatelessRandomUniformInt", {shape, seed, "int32(0) []", "int32 3"}, Fails("minval")},
  });
}

TEST(Multinomial, DrawsClasses) {
  const std::string logits = "float32 [[0 1 -inf 2] [1 1 1 1]]";
  const std::string op = "StatelessMultinomial";
  const std::string seed = "int32 [1 2]";
  ExpectCases({
      {op, {logits, "int32 5", seed}, Gives({"int64 [[3 3 1 3 3] [2 3 0 3 3]]"})},
      {op,
       {"float64 [[-inf 900 nan]]", "int32 2", seed},
       Gives({"int32 [[1 1]]"}),
       {{"output_dtype", DType::kInt32}}},
      {op, {logits, "int32 -1", seed}, Fails("num_samples should be nonnegative, got -1")},
      {op, {"float32(2,0) []", "int32 1", seed}, Fails("num_classes")},
      {op, {logits, "int32 1", "int32 [1]"}, Fails("seed must have shape [2]")},
  });
  NodeState state;
  const Arrays inputs = {Parse(logits), Parse("int32 5")};
  for (const char* expected :
       {"int64 [[1 3 1 1 3] [3 2 2 3 1]]", "int64 [[3 1 1 1 3] [2 1 1 2 1]]"}) {
    EXPECT_TRUE(Matches(
        RunEager(kMultinomial, {{"seed", 1}, {"seed2", 2}}, inputs, {.state = &state}).value()[0],
        Parse(expected)));
  }
}

}  // namespace
}  // namespace tracefn::internal
