#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
using Name = std::string;

constexpr Tolerance kReordered = {1e-5, 1e-5};

class LayerRules : public testing::Test {
 protected:
  Array Floats(const Shape& shape) { return RandomArray(DType::kFloat32, shape, ++seed_); }
  Name Input(const Shape& shape) { return graph_.Input(Floats(shape)); }
  // Only the last dimension is declared.
  Name Open(const Array& value) {
    Shape declared = Shape::OfRank(value.shape().rank());
    declared[declared.rank() - 1] = value.shape().dims().back();
    return graph_.Input(value, declared);
  }
  Name Constant(const Shape& shape) { return graph_.Constant(Floats(shape)); }
  Name Scalar(float value) { return graph_.Constant(MakeScalar(value)); }
  Name Int32(const std::string& text) { return graph_.Constant(Parse("int32 " + text)); }
  Name Op(std::string_view op, std::vector<Name> inputs, Attrs attrs = {}) {
    return graph_.Op(op, std::move(inputs), std::move(attrs));
  }
  Name Add(const Name& a, const Name& b) { return Op("AddV2", {a, b}); }
  Name Mul(const Name& a, const Name& b) { return Op("Mul", {a, b}); }
  Name Mean(const Name& x, const std::string& axes = "[-1]") {
    return Op("Mean", {x, Int32(axes)}, {{"keep_dims", true}});
  }
  Name Einsum(const std::string& equation, const Name& a, const Name& b) {
    return Op("Einsum", {a, b}, {{"equation", equation}});
  }
  Name InverseDeviation(const Name& x, const Name& mean, const std::string& axes = "[-1]") {
    const Name squares = Op("SquaredDifference", {x, Op("StopGradient", {mean})});
    return Op("Rsqrt", {Add(Mean(squares, axes), Scalar(1e-3F))});
  }
  Name Attend(const Name& q, const Name& k, const Name& mask, const Name& v) {
    const Name scores = Add(Op("BatchMatMulV2", {q, k}, {{"adj_y", true}}), mask);
    return Op("BatchMatMulV2", {Op("Softmax", {scores}), v});
  }
  int64_t Draw(std::vector<int64_t> choices) { return choices[random_() % choices.size()]; }

  // The optimized graph's ops, once its results are checked.
  std::vector<std::string> OpsFor(const std::vector<Name>& fetches) {
    ForEachSimdTarget([&] { EXPECT_TRUE(graph_.PlanAgrees(fetches, kReordered)); });
    return graph_.OptimizedOps(fetches);
  }

  GraphBuilder graph_;
  uint32_t seed_ = 0;
  std::minstd_rand random_{1};
};

TEST_F(LayerRules, EachFormOfANormIsOneStep) {
  for (const int64_t n : {1, 7, 16, 83, 300}) {
    Array values = Floats({3, 3, n});
    values.mutable_elements<float>()[0] = NAN;
    values.mutable_elements<float>()[n] = INFINITY;
    const Name x = Open(values);
    const Name mean = Mean(x);
    const Name centered = Op("Sub", {x, mean});
    const Name inverse = InverseDeviation(x, mean);
    const Name factor = Mul(inverse, Constant({1, 1, n}));
    const Name deviation = Op("Sqrt", {Add(Mean(Op("Square", {centered})), Scalar(0.1F))});
    const Name inverse_rms = Op("Rsqrt", {Add(Mean(Mul(x, x)), Scalar(1e-6F))});
    for (const Name& y :
         {Mul(centered, inverse), Add(Mul(Mul(centered, inverse), Constant({n})), Constant({n})),
          Add(Op("RealDiv", {centered, deviation}), Constant({n})),
          Add(Mul(x, factor), Op("Sub", {Constant({n}), Mul(mean, factor)})),
          Add(Mul(x, factor), Add(Mul(Op("Neg", {mean}), factor), Constant({n}))),
          Add(Mul(x, inverse), Mul(Op("Neg", {mean}), inverse)),
          Mul(Constant({n}), Mul(x, inverse_rms))}) {
      EXPECT_THAT(OpsFor({y}), ElementsAre("_LayerNorm")) << y;
      OpsFor({y, mean, inverse, factor});
    }
  }
}

TEST_F(LayerRules, ALargeMeanCostsANormNoAccuracy) {
  // The sums of these are exact, and those of their squares are far from it.
  Array values = RandomArray(DType::kFloat32, {5, 128}, 1, 10'000, 10'008);
  for (float& value : values.mutable_elements<float>()) value = std::floor(value);
  const Name x = graph_.Input(values);
  const Name mean = Mean(x);
  EXPECT_THAT(OpsFor({Mul(Op("Sub", {x, mean}), InverseDeviation(x, mean))}),
              ElementsAre("_LayerNorm"));
}

TEST_F(LayerRules, ANormTakesOnlyTheLastAxesAndItsOwnMean) {
  const Name x = Input({4, 4, 4});
  const auto norm = [&](const Name& mean, const std::string& axes) {
    return Mul(Op("Sub", {x, mean}), InverseDeviation(x, mean, axes));
  };
  EXPECT_THAT(OpsFor({norm(Mean(x, "[2, 1]"), "[1, 2]")}), ElementsAre("_LayerNorm"));
  for (const Name& y :
       {norm(Mean(x, "[1]"), "[1]"), norm(Mean(x, "[1, 2]"), "[2]"),
        norm(Mean(Input({4, 4, 4})), "[2]"), Mul(x, InverseDeviation(x, Mean(x)))}) {
    EXPECT_THAT(OpsFor({y}), Not(Contains("_LayerNorm")));
  }
  EXPECT_THAT(OpsFor({Mul(norm(Mean(x), "[2]"), Constant({4, 1}))}),
              ElementsAre("_LayerNorm", "Mul"));
}

TEST_F(LayerRules, ABatchNormWithAChannelForEachRowIsALayerNorm) {
  const Name rows = graph_.Input(Parse("int32 6"));
  const Name one = Int32("1");
  const Name image = Op("Reshape", {Input({2, 3, 20}), Op("Pack", {one, rows, Int32("20"), one})});
  const auto norm = [&](float scale) {
    const Name count = Op("Pack", {rows});
    return Op("FusedBatchNormV3",
              {image, Op("Fill", {count, Scalar(scale)}), Op("Fill", {count, Scalar(0)}),
               Constant({0}), Constant({0})},
              {{"data_format", "NCHW"}});
  };
  EXPECT_THAT(OpsFor({norm(1)}), Contains("_LayerNorm"));
  EXPECT_THAT(OpsFor({norm(2)}), Not(Contains("_LayerNorm")));
}

TEST_F(LayerRules, EachFormOfGeluIsOneStep) {
  Array values = RandomArray(DType::kFloat32, {4001}, 1, -15, 15);
  std::ranges::copy(std::array{NAN, INFINITY, -INFINITY, 0.F, 1e30F, -1e30F},
                    values.mutable_elements<float>().begin());
  const Name x = graph_.Input(values);
  const Name half = Mul(Scalar(0.5F), x);
  const Name erf = Op("Erf", {Op("RealDiv", {x, Scalar(std::numbers::sqrt2_v<float>)})});
  const Name erfc = Mul(half, Op("Erfc", {Mul(Op("Neg", {x}), Scalar(0.70710678F))}));
  const auto by_tanh = [&](float cubic) {
    const Name sum = Add(x, Mul(Scalar(cubic), Op("Pow", {x, Scalar(3)})));
    return Mul(half, Add(Scalar(1), Op("Tanh", {Mul(Scalar(0.79788456F), sum)})));
  };
  for (const Name& y : {erfc, by_tanh(0.044715F), Mul(half, Add(Scalar(1), erf)),
                        Mul(x, Add(Scalar(0.5F), Mul(erf, Scalar(0.5F))))}) {
    EXPECT_THAT(OpsFor({y}), ElementsAre("_Gelu")) << y;
    OpsFor({y, half, erf});
  }
  ForEachSimdTarget([&] { EXPECT_TRUE(graph_.PlanAgrees({erfc}, {2e-6, 1e-7})); });
  for (const Name& y : {by_tanh(0.045F), Mul(half, Add(Scalar(1), Op("Erf", {x}))), Mul(half, erf),
                        Mul(Mul(Scalar(0.5F), Input({4001})), Add(Scalar(1), erf))}) {
    EXPECT_THAT(OpsFor({y}), Not(Contains("_Gelu"))) << y;
  }
}

TEST_F(LayerRules, AttentionIsOneStepForAnyLayoutAndBroadcast) {
  for (int round = 0; round < 150; ++round) {
    graph_ = GraphBuilder();
    const int64_t batch = Draw({1, 2});
    const int64_t heads = Draw({1, 3});
    const int64_t queries = Draw({1, 3, 14, 49, 73});
    const int64_t keys = Draw({0, 1, 5, 32, 170});
    const int64_t depth = Draw({1, 8, 19});
    const auto perhaps = [&](int64_t size) { return Draw({1, size, size, size}); };
    const auto array = [&](int64_t rows, int64_t columns) {
      const int64_t b = perhaps(batch);
      const int64_t h = perhaps(heads);
      switch (Draw({0, 1, 2})) {
        case 0:
          return Open(Floats({b, h, rows, columns}));
        case 1:
          return Op("Transpose", {Open(Floats({b, rows, h, columns})), Int32("[0, 2, 1, 3]")});
        default:
          return Op("Transpose", {Input({h, columns, b, rows}), Int32("[2, 0, 3, 1]")});
      }
    };
    const Name q = array(perhaps(queries), depth);
    Name x = Op("BatchMatMulV2", {q, array(perhaps(keys), depth)}, {{"adj_y", true}});
    x = Op(round % 2 == 0 ? "Mul" : "RealDiv", {x, Scalar(0.7F)});
    x = Add(Open(Floats({perhaps(heads), perhaps(queries), keys})), x);
    if (round % 3 == 0) {
      const Shape shape = {perhaps(batch), 1, perhaps(queries), perhaps(keys)};
      x = Op("SelectV2", {Open(RandomArray(DType::kBool, shape, round)), x,
                          Scalar(round % 2 == 0 ? -1e9F : -INFINITY)});
    }
    x = Op("BatchMatMulV2", {Op("Softmax", {x}), array(keys, Draw({1, 16, 70}))});
    if (round % 5 != 0) x = Op("Transpose", {x, Int32("[2, 0, 1, 3]")});
    ASSERT_THAT(OpsFor({x}), ElementsAre("_Attention")) << "round " << round;
  }
}

TEST_F(LayerRules, LongAttentionDoesNotDependOnTheNumberOfThreads) {
  const Name y =
      Attend(Input({1, 100, 8}), Input({1, 1100, 8}), Input({1100}), Input({1, 1100, 9}));
  EXPECT_THAT(OpsFor({y}), ElementsAre("_Attention"));
  EXPECT_TRUE(Matches(graph_.Run({y}, {.threads = 3}).value()[0], graph_.Run({y}).value()[0]));
}

TEST_F(LayerRules, AttentionByEinsumsWithAShapeOfItsScoresIsOneStep) {
  const Name x = Open(Floats({2, 15, 12}));
  const auto project = [&] {
    return Add(Einsum("abc,cde->abde", x, Constant({12, 3, 4})), Constant({3, 4}));
  };
  const Name scores = Einsum("aecd,abcd->acbe", project(), project());
  const Name masked = Add(scores, Op("Fill", {Op("Shape", {scores}), Scalar(1)}));
  const Name mixed = Einsum("acbe,aecd->abcd", Op("Softmax", {masked}), project());
  const Name y = Add(Einsum("abcd,cde->abe", mixed, Constant({3, 4, 12})), x);
  const std::vector<std::string> ops = OpsFor({y});
  EXPECT_THAT(ops, Contains("_Attention"));
  EXPECT_THAT(ops, Not(Contains("Einsum")));
  EXPECT_THAT(OpsFor({y, masked}), Not(Contains("_Attention")));
}

TEST_F(LayerRules, AttentionTakesInTransposedScoresAndBothOfKerassMasks) {
  Array flags = RandomArray(DType::kBool, {2, 1, 20}, 1);
  std::ranges::fill(flags.mutable_elements<bool>().first(20), false);
  const Name mask = Open(flags);
  const Name product = Op("BatchMatMulV2", {Input({2, 20, 4}), Input({2, 4, 15})});
  const Name scores = Op("Transpose", {product, Int32("[0, 2, 1]")});
  const auto attend = [&](const Name& before, const Name& after) {
    const Name weights = Op("Softmax", {Op("SelectV2", {before, scores, Scalar(-1e9F)})});
    const Name kept = after.empty() ? weights : Op("SelectV2", {after, weights, Scalar(0)});
    return Op("BatchMatMulV2", {kept, Input({2, 20, 3})});
  };
  const auto joined = [&](bool flag) {
    const Name all = Op("Fill", {Op("Shape", {scores}), graph_.Constant(MakeScalar(flag))});
    return Op("LogicalAnd", {all, mask});
  };
  EXPECT_THAT(OpsFor({attend(mask, mask)}), ElementsAre("_Attention"));
  EXPECT_THAT(OpsFor({attend(joined(true), "")}), ElementsAre("_Attention"));
  EXPECT_THAT(OpsFor({attend(joined(false), "")}), Contains("LogicalAnd"));
  EXPECT_THAT(OpsFor({attend(mask, Op("LogicalNot", {mask}))}), Contains("Softmax"));
}

TEST_F(LayerRules, LookalikesOfAttentionAndOfDenseLayersStay) {
  const auto cube = [&] { return Input({3, 3, 3}); };
  const Name weights = Op("Softmax", {Einsum("btd,bsd->bts", cube(), cube())});
  for (const Name& y :
       {Einsum("bst,bsd->btd", weights, cube()), Einsum("bts,ssd->btd", weights, cube()),
        Op("BatchMatMulV2", {cube(), weights}),
        Op("BatchMatMulV2", {weights, cube()}, {{"adj_x", true}})}) {
    EXPECT_THAT(OpsFor({y}), Not(Contains("_Attention"))) << y;
  }
  for (const Name& y : {Add(Einsum("abc,cde->abde", cube(), cube()), Constant({3})),
                        Add(Einsum("abc,cde->abed", cube(), cube()), Constant({3, 3})),
                        Op("Relu", {Einsum("abc,cbe->abbe", cube(), cube())})}) {
    EXPECT_THAT(OpsFor({y}), Contains("Einsum")) << y;
  }
}

TEST_F(LayerRules, AnErrorInAttentionNamesTheOpThatFailed) {
  const auto error = [&](const Shape& k, const Shape& mask, const Shape& v) {
    const Name y = Attend(Open(Floats({2, 3, 4})), Open(Floats(k)),
                          graph_.Input(Floats(mask), Shape::OfRank(2)), Open(Floats(v)));
    EXPECT_THAT(graph_.OptimizedOps({y}), ElementsAre("_Attention"));
    return graph_.Run({y}).status();
  };
  EXPECT_TRUE(FailsWith(error({3, 5, 4}, {3, 5}, {2, 5, 4}), "batch dimensions"));
  EXPECT_TRUE(FailsWith(error({2, 5, 4}, {3, 6}, {2, 5, 4}), "node AddV2"));
  EXPECT_TRUE(FailsWith(error({2, 5, 4}, {3, 5}, {2, 6, 4}), "node BatchMatMulV2"));
}

TEST_F(LayerRules, ADenseLayerByTensordotHasAnEpilogue) {
  const auto dense = [&](const Name& x, const std::string& order) {
    const Name leading = Op("GatherV2", {Op("Shape", {x}), Int32(order), Int32("0")});
    const Name flat =
        Op("Reshape", {x, Op("Pack", {Op("Prod", {leading, Int32("[0]")}), Int32("8")})});
    const Name sizes = Op("ConcatV2", {leading, Int32("[8]"), Int32("0")});
    const Name product = Op("Reshape", {Op("MatMul", {flat, Constant({8, 8})}), sizes});
    return Op("Relu", {Op("BiasAdd", {product, Constant({8})})});
  };
  const Name x = Open(Floats({2, 3, 8}));
  for (const Name& y : {dense(dense(x, "[0, 1]"), "[0, 1]"), dense(x, "[1, 0]")}) {
    EXPECT_THAT(OpsFor({y}), testing::Each(Not(testing::AnyOf("MatMul", "BiasAdd", "Relu"))));
  }
}

TEST_F(LayerRules, AReshapeThatMovesAheadOfAProductStillFails) {
  const Name product = Op("MatMul", {Open(Floats({6, 4})), Constant({4, 5})});
  const auto reshape = [&](const std::string& sizes) {
    return Op("Reshape", {product, Int32(sizes)});
  };
  EXPECT_THAT(OpsFor({Op("Relu", {reshape("[-1, 3, 5]")})}),
              ElementsAre("_RegroupRows", "_FusedMatMul"));
  EXPECT_THAT(OpsFor({Op("Relu", {reshape("[-1, 5, 3]")})}), Contains("MatMul"));
  const Name bad = reshape("[2, 4, 5]");
  EXPECT_TRUE(FailsWith(graph_.Run({bad}).status(), "node " + bad));
  EXPECT_TRUE(FailsWith(graph_.Run({bad}).status(), "30 values"));
}

TEST_F(LayerRules, AShapeKeepsTheErrorOfATensorThatNothingElseReads) {
  const Name x = graph_.Input(Floats({3, 7}), Shape::OfRank(2));
  const Name product = Op("MatMul", {x, Constant({4, 5})});
  EXPECT_TRUE(FailsWith(graph_.Run({Op("Shape", {product})}).status(), "node " + product));
}

}  // namespace
}  // namespace tracefn::internal
