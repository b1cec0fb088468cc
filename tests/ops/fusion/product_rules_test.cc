#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

constexpr Tolerance kReordered = {1e-5, 1e-5};

class ProductRules : public testing::Test {
 protected:
  Array Floats(const Shape& shape) { return RandomArray(DType::kFloat32, shape, ++seed_); }
  std::string Input(const Shape& shape) { return graph_.Input(Floats(shape)); }
  std::string Constant(const Shape& shape) { return graph_.Constant(Floats(shape)); }
  std::string Op(std::string_view op, std::vector<std::string> inputs, Attrs attrs = {}) {
    return graph_.Op(op, std::move(inputs), std::move(attrs));
  }
  std::string Transpose(const std::string& x, const std::string& permutation) {
    return Op("Transpose", {x, graph_.Constant(Parse("int32 " + permutation))});
  }

  // The optimized graph's ops, once its results are checked.
  std::vector<std::string> OpsFor(const std::vector<std::string>& fetches) {
    EXPECT_TRUE(graph_.PlanAgrees(fetches, kReordered));
    return graph_.OptimizedOps(fetches);
  }

  GraphBuilder graph_;
  uint32_t seed_ = 0;
};

TEST_F(ProductRules, ADenseLayerWithAResidualAndAnOpenBatchIsOneStep) {
  const std::string x = graph_.Input(Floats({5, 20}), {kUnknown, 20});
  const std::string biased = Op("BiasAdd", {Op("MatMul", {x, Constant({20, 20})}), Constant({20})});
  EXPECT_THAT(OpsFor({Op("Relu", {Op("AddV2", {x, biased})})}), ElementsAre("_FusedMatMul"));
}

TEST_F(ProductRules, ScaledAndMaskedScoresAreOneStep) {
  const std::string scores =
      Op("BatchMatMulV2", {Input({2, 3, 7, 8}), Transpose(Input({2, 3, 9, 8}), "[0, 1, 3, 2]")});
  const std::string masked = Op("AddV2", {Op("Mul", {scores, Constant({})}), Input({2, 1, 1, 9})});
  EXPECT_THAT(OpsFor({masked}), ElementsAre("_FusedMatMul"));
}

TEST_F(ProductRules, FusionStopsAtAValueThatIsFetchedOrReadTwice) {
  const std::string product = Op("MatMul", {Input({3, 4}), Constant({4, 5})});
  const std::string biased = Op("BiasAdd", {product, Constant({5})});
  const std::string active = Op("Relu", {biased});
  EXPECT_THAT(OpsFor({biased, active}), ElementsAre("_FusedMatMul", "Relu"));
  EXPECT_THAT(OpsFor({product, active}), Contains("MatMul"));
  EXPECT_THAT(OpsFor({Op("AddV2", {product, product})}), Contains("MatMul"));
}

TEST_F(ProductRules, AnAddendThatMayEnlargeTheProductStaysOutside) {
  const std::string row =
      Op("MatMul", {graph_.Input(Floats({1, 4}), {kUnknown, 4}), Input({4, 5})});
  for (const std::string& addend :
       {Input({3, 5}), Input({1, 1, 5}), graph_.Input(Floats({3, 5}), {kUnknown, 5}),
        graph_.Input(Floats({2, 3, 5}), Shape::UnknownRank())}) {
    EXPECT_THAT(OpsFor({Op("AddV2", {row, addend})}), Contains("MatMul"));
  }
}

TEST_F(ProductRules, ABiasAlongAnotherAxisStaysOutside) {
  const std::string product = Op("BatchMatMulV2", {Input({2, 4, 3}), Constant({3, 4})});
  EXPECT_THAT(OpsFor({Op("BiasAdd", {product, Constant({4})}, {{"data_format", "NCHW"}})}),
              Contains("BatchMatMulV2"));
}

TEST_F(ProductRules, AnErrorNamesTheNodeThatFailed) {
  const std::string x = graph_.Input(Floats({3, 7}), {3, kUnknown});
  const std::string bad_product = Op("MatMul", {x, Constant({4, 5})});
  EXPECT_TRUE(FailsWith(graph_.Run({Op("Relu", {bad_product})}).status(), "node " + bad_product));

  const std::string product = Op("MatMul", {x, Constant({7, 5})});
  for (const std::string& bias : {graph_.Input(Floats({6}), {kUnknown}), Constant({1})}) {
    const std::string bad_sum = Op("BiasAdd", {product, bias});
    EXPECT_TRUE(FailsWith(graph_.Run({Op("Relu", {bad_sum})}).status(), "node " + bad_sum));
  }
}

TEST_F(ProductRules, OnlyASwapOfTheLastTwoAxesBecomesAFlag) {
  const std::string a = Transpose(Input({4, 3}), "[1, 0]");
  const std::string b = Transpose(Input({4, 5}), "[1, 0]");
  EXPECT_THAT(OpsFor({Op("MatMul", {a, b}, {{"transpose_b", true}})}), ElementsAre("MatMul"));
  EXPECT_THAT(
      OpsFor({Op("BatchMatMulV2", {Transpose(Input({2, 2, 2}), "[2, 1, 0]"), Input({2, 2})})}),
      Contains("Transpose"));
}

TEST_F(ProductRules, AComplexTransposeDoesNotBecomeAnAdjoint) {
  const std::string x = graph_.Input(MakeScalar(std::complex<float>(1, 2)).View({1, 1}));
  EXPECT_TRUE(graph_.PlanAgrees({Op("BatchMatMulV2", {Transpose(x, "[1, 0]"), x})}));
}

TEST_F(ProductRules, AnEpilogueGivesTheBitsOfTheSeparateOps) {
  const std::vector<std::string> ops = {"AddV2", "Add",       "Mul",  "Relu",
                                        "Relu6", "LeakyRelu", "Tanh", "Sigmoid"};
  std::minstd_rand random(1);
  for (int round = 0; round < 100; ++round) {
    graph_ = GraphBuilder();
    const auto draw = [&](std::vector<int64_t> sizes) { return sizes[random() % sizes.size()]; };
    const Dims dims = {draw({1, 3}), draw({1, 2, 13}), draw({1, 10, 70})};
    const int64_t depth = draw({1, 2, 7});
    Array a = RandomArray(DType::kFloat32, {dims[0], dims[1], depth}, round, -9, 9);
    a.mutable_elements<float>()[0] = std::array{1.F, 0.F, NAN, INFINITY}[round % 4];
    const Shape b = round % 3 == 0 ? Shape{dims[0], depth, dims[2]} : Shape{depth, dims[2]};
    std::string x = Op("BatchMatMulV2", {graph_.Input(a), random() % 2 ? Input(b) : Constant(b)});
    for (size_t steps = 1 + random() % 5; steps > 0; --steps) {
      const size_t choice = random() % ops.size();
      std::vector<std::string> inputs = {x};
      if (choice < 3) {
        Dims operand(dims.begin() + random() % 4, dims.end());
        for (int64_t& dim : operand) dim = draw({1, dim});
        inputs.insert(random() % 2 ? inputs.begin() : inputs.end(), Input(operand));
      }
      x = Op(ops[choice], inputs);
    }
    ASSERT_THAT(graph_.OptimizedOps({x}), Not(Contains("BatchMatMulV2")));
    ForEachSimdTarget([&] {
      const auto separate = graph_.Run({x}, {1, {.disabled_rules = {"fuse-product-epilogue"}}});
      EXPECT_TRUE(Matches(graph_.Run({x}).value()[0], separate.value()[0])) << "round " << round;
    });
  }
}

}  // namespace
}  // namespace tracefn::internal
