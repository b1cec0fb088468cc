#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

constexpr Tolerance kReordered = {1e-4, 1e-4};

Attrs Sliding(const std::string& padding, int64_t stride = 1) {
  return {{"strides", Ints{1, stride, stride, 1}}, {"padding", padding}};
}

class ConvRules : public testing::Test {
 protected:
  Array Floats(const Shape& shape) { return RandomArray(DType::kFloat32, shape, ++seed_); }
  std::string Input(const Shape& shape) { return graph_.Input(Floats(shape)); }
  std::string Constant(const Shape& shape) { return graph_.Constant(Floats(shape)); }
  std::string Literal(std::string_view text) { return graph_.Constant(Parse(text)); }
  std::string Op(std::string_view op, std::vector<std::string> inputs, Attrs attrs = {}) {
    return graph_.Op(op, std::move(inputs), std::move(attrs));
  }
  std::string Conv(const std::string& x, const Shape& filter, Attrs attrs = Sliding("SAME")) {
    return Op("Conv2D", {x, Constant(filter)}, std::move(attrs));
  }
  std::string BatchNorm(const std::string& x, int64_t channels) {
    const std::string variance =
        graph_.Constant(RandomArray(DType::kFloat32, {channels}, ++seed_, 0.5, 2));
    return Op("FusedBatchNormV3",
              {x, Constant({channels}), Constant({channels}), Constant({channels}), variance},
              {{"is_training", false}});
  }

  // The optimized graph's ops, once its results are checked.
  std::vector<std::string> OpsFor(const std::vector<std::string>& fetches) {
    ForEachSimdTarget([&] { EXPECT_TRUE(graph_.PlanAgrees(fetches, kReordered)); });
    return graph_.OptimizedOps(fetches);
  }

  GraphBuilder graph_;
  uint32_t seed_ = 0;
};

TEST_F(ConvRules, APaddedResidualLayerWithAnOpenBatchIsOneStep) {
  const std::string x = graph_.Input(Floats({2, 5, 6, 7}), {kUnknown, 5, 6, 7});
  const std::string padded = Op("Pad", {x, Literal("int32 [[0 0] [1 1] [0 2] [0 0]]")});
  const std::string biased =
      Op("BiasAdd", {Conv(padded, {3, 3, 7, 7}, Sliding("VALID")), Constant({7})});
  EXPECT_THAT(OpsFor({Op("Relu", {Op("AddV2", {x, BatchNorm(biased, 7)})})}),
              ElementsAre("_FusedConv"));
}

TEST_F(ConvRules, OnlyZerosAroundTheImageGoIn) {
  const std::string x = Input({1, 4, 4, 2});
  const std::string around = Literal("int32 [[0 0] [1 1] [1 1] [0 0]]");
  const std::string ones = Op("PadV2", {x, around, Literal("float32 1")});
  const std::string deeper = Op("Pad", {x, Literal("int32 [[0 0] [1 1] [1 1] [0 1]]")});
  const std::string zeros = Op("PadV2", {x, around, Literal("float32 0")});
  EXPECT_THAT(OpsFor({Conv(zeros, {3, 3, 2, 2}, Sliding("VALID"))}), ElementsAre("Conv2D"));
  EXPECT_THAT(OpsFor({Conv(ones, {3, 3, 2, 2}, Sliding("VALID"))}), Contains("PadV2"));
  EXPECT_THAT(OpsFor({Conv(deeper, {3, 3, 3, 2}, Sliding("VALID"))}), Contains("Pad"));
  EXPECT_THAT(OpsFor({Conv(Op("Pad", {x, around}), {3, 3, 2, 2})}), Contains("Pad"));
}

TEST_F(ConvRules, PaddingStaysWhereItMeetsAnInfiniteDepthwiseWeight) {
  const std::string padded =
      Op("Pad", {Input({1, 4, 4, 16}), Literal("int32 [[0 0] [1 1] [1 1] [0 0]]")});
  Array filter = Floats({3, 3, 16, 1});
  const auto ops = [&] {
    return OpsFor(
        {Op("DepthwiseConv2dNative", {padded, graph_.Constant(filter.Clone())}, Sliding("VALID"))});
  };
  EXPECT_THAT(ops(), ElementsAre("DepthwiseConv2dNative"));
  filter.mutable_elements<float>()[0] = INFINITY;
  EXPECT_THAT(ops(), Contains("Pad"));
}

TEST_F(ConvRules, BlocksBecomeDilations) {
  const std::string block = Literal("int32 [2 3]");
  const std::string split =
      Op("SpaceToBatchND", {Input({2, 7, 8, 3}), block, Literal("int32 [[2 3] [3 4]]")});
  const std::string conv = Conv(split, {3, 3, 3, 4}, Sliding("VALID"));
  EXPECT_THAT(
      OpsFor({Op("Relu", {Op("BatchToSpaceND", {conv, block, Literal("int32 [[0 1] [0 1]]")})})}),
      ElementsAre("_FusedConv"));
  EXPECT_THAT(OpsFor({Op("BatchToSpaceND", {conv, block, Literal("int32 [[3 0] [0 0]]")})}),
              ElementsAre("_PadAndCrop", "Conv2D"));
}

TEST_F(ConvRules, BlocksOfAnOpenLengthBecomeOneCopy) {
  const auto layer = [&](int64_t length, const char* paddings, const char* crops) {
    graph_ = {};
    const std::string block = Literal("int32 [4]");
    const std::string split =
        Op("SpaceToBatchND", {graph_.Input(Floats({2, length, 3}), {kUnknown, kUnknown, 3}), block,
                              graph_.Input(Parse(paddings))});
    const std::string conv =
        Conv(Op("ExpandDims", {split, Literal("int32 -3")}), {1, 2, 3, 4}, Sliding("VALID"));
    return Op("Relu", {Op("BatchToSpaceND", {Op("Squeeze", {conv}, {{"squeeze_dims", Ints{-3}}}),
                                             block, graph_.Input(Parse(crops))})});
  };
  for (const char* crops : {"int32 [[0 3]]", "int32 [[6 5]]", "int32 [[12 0]]", "int32 [[0 12]]"}) {
    EXPECT_THAT(OpsFor({layer(9, "int32 [[4 3]]", crops)}),
                ElementsAre("_PadAndCrop", "ExpandDims", "_FusedConv", "Squeeze"));
  }
  const std::string uneven = layer(10, "int32 [[4 3]]", "int32 [[0 3]]");
  EXPECT_EQ(graph_.Run({uneven}).status().message(), graph_.Interpret({uneven}).status().message());
  EXPECT_FALSE(graph_.Run({layer(9, "int32 [[4 3]]", "int32 [[0 13]]")}).ok());
}

TEST_F(ConvRules, AShapeFurtherOnDoesNotBlockAnEpilogue) {
  const std::string x = graph_.Input(Floats({1, 6, 6, 2}), {kUnknown, kUnknown, kUnknown, 2});
  const std::string halved = Op("Relu", {Conv(x, {3, 3, 2, 4}, Sliding("SAME", 2))});
  const std::string y = Op("Relu", {Conv(halved, {1, 1, 4, 4})});
  EXPECT_THAT(OpsFor({y, Op("Shape", {y})}),
              ElementsAre("_FusedConv", "_FusedConv", "_Dimensions"));
}

TEST_F(ConvRules, ActivationsThatAreSpeltOutJoinTheEpilogue) {
  using Formula = std::function<std::string(const std::string&)>;
  int64_t channels = 0;
  const auto with = [&](std::string_view op, const std::string& x, float number) {
    return Op(op, {x, graph_.Constant(MakeScalar(number))});
  };
  const auto ramp = [&](const std::string& x) { return Op("Relu6", {with("AddV2", x, 3)}); };
  const auto sloped = [&](const std::string& x) { return Op("Mul", {Constant({channels}), x}); };
  const Formula formulas[] = {
      [&](auto& x) { return Op("Mul", {Op("Sigmoid", {x}), x}); },
      [&](auto& x) { return Op("Mul", {x, Op("Sigmoid", {with("Mul", x, 1)})}); },
      [&](auto& x) { return Op("Mul", {x, with("RealDiv", ramp(x), 6)}); },
      [&](auto& x) { return with("Mul", Op("Mul", {x, ramp(x)}), 1.F / 6); },
      [&](auto& x) { return Op("Select", {with("Greater", x, 0), x, sloped(x)}); },
      [&](auto& x) { return Op("AddV2", {Op("Relu", {x}), sloped(Op("Relu", {Op("Neg", {x})}))}); },
      [&](auto& x) {
        return Op("Sub", {Op("Relu", {x}), sloped(Op("Relu", {with("Mul", x, -1)}))});
      },
      [&](auto& x) { return Op("Maximum", {with("Mul", x, 0.2F), x}); }};
  const Formula others[] = {
      [&](auto& x) { return Op("Mul", {x, Op("Sigmoid", {with("Mul", x, 2)})}); },
      [&](auto& x) { return Op("Select", {with("Greater", x, 1), x, sloped(x)}); },
      [&](auto& x) { return Op("Select", {with("Greater", x, 0), sloped(x), x}); },
      [&](auto& x) { return Op("Sub", {sloped(Op("Relu", {Op("Neg", {x})})), Op("Relu", {x})}); },
      [&](auto& x) { return Op("Maximum", {with("Mul", x, 2), x}); }};
  for (const int64_t count : {5, 28}) {
    channels = count;
    Array image = Floats({1, 5, 7, 8});
    std::ranges::copy(std::array{INFINITY, 0.F, 0.F, 0.F, 0.F, 0.F, 0.F, 0.F, NAN},
                      image.mutable_elements<float>().begin());
    const std::string x = Conv(graph_.Input(image), {1, 1, 8, channels});
    for (const Formula& formula : formulas) {
      EXPECT_THAT(OpsFor({formula(x)}), ElementsAre("_FusedConv"));
      EXPECT_THAT(OpsFor({formula(x), x}), Contains("Conv2D"));
    }
    for (const Formula& formula : others) EXPECT_THAT(OpsFor({formula(x)}), Contains("Conv2D"));
    const std::string product = Op("MatMul", {Input({3, 4}), Constant({4, channels})});
    EXPECT_THAT(OpsFor({formulas[4](product)}), ElementsAre("_FusedMatMul"));
  }
}

TEST_F(ConvRules, ADilatedLayerAlongOneAxisIsOneStepBetweenViews) {
  const std::string block = Literal("int32 [4]");
  const std::string split = Op("SpaceToBatchND", {graph_.Input(Floats({2, 9, 3}), {kUnknown, 9, 3}),
                                                  block, Literal("int32 [[4 3]]")});
  const std::string conv =
      Conv(Op("ExpandDims", {split, Literal("int32 -3")}), {1, 2, 3, 4}, Sliding("VALID"));
  const std::string joined =
      Op("BatchToSpaceND",
         {Op("Squeeze", {conv}, {{"squeeze_dims", Ints{-3}}}), block, Literal("int32 [[0 3]]")});
  EXPECT_THAT(OpsFor({Op("Tanh", {Op("BiasAdd", {joined, Constant({4})})})}),
              ElementsAre("ExpandDims", "_FusedConv", "Squeeze"));
}

TEST_F(ConvRules, ATransposedLayerFinishesThePixelsThatMeetNoTap) {
  const std::string spread =
      Op("Conv2DBackpropInput",
         {Literal("int32 [1 9 9 5]"), Constant({2, 2, 5, 4}), Input({1, 3, 3, 4})},
         Sliding("SAME", 3));
  EXPECT_THAT(OpsFor({Op("Relu", {BatchNorm(spread, 5)})}), ElementsAre("_FusedTransposedConv"));
}

TEST_F(ConvRules, ABatchNormAloneBecomesElementwiseWithTheSameBits) {
  const std::string y = BatchNorm(Input({2, 3, 3, 5}), 5);
  EXPECT_THAT(graph_.OptimizedOps({y}), ElementsAre("_FusedElementwise"));
  EXPECT_TRUE(graph_.PlanAgrees({y}));
  EXPECT_THAT(OpsFor({y, y + ":1"}), ElementsAre("FusedBatchNormV3"));
}

TEST_F(ConvRules, ExtremeScalesStayOutOfTheFilter) {
  const std::string x = graph_.Input(Parse("float32(1,1,2,2) [3 1 inf 1]"));
  const std::string filter = Literal("float32(1,1,2,1) [1e-20 -1e-20]");
  for (const char* scale : {"float32 inf", "float32 nan", "float32 1e-30", "float32 0"}) {
    const std::string conv = Op("Conv2D", {x, filter}, Sliding("SAME"));
    EXPECT_THAT(OpsFor({Op("Mul", {conv, Literal(scale)})}), ElementsAre("_FusedConv"));
  }
}

TEST_F(ConvRules, ALargeNumberThatIsAddedAndTakenOffStillRounds) {
  const std::string conv = Conv(Input({1, 3, 3, 2}), {1, 1, 2, 2});
  const std::string large = Literal("float32 12582912");
  EXPECT_THAT(OpsFor({Op("Sub", {Op("AddV2", {conv, large}), large})}), Contains("_FusedConv"));
}

TEST_F(ConvRules, AWinogradTileThatIsRedoneGetsItsScaleAndEpilogue) {
  Array image = Floats({1, 16, 16, 32});
  image.mutable_elements<float>()[1000] = INFINITY;
  const std::string x = graph_.Input(image);
  EXPECT_THAT(
      OpsFor({Op("Relu",
                 {Op("AddV2", {BatchNorm(Conv(x, {3, 3, 32, 32}), 32), Input({1, 16, 16, 32})})})}),
      ElementsAre("_FusedConv"));
}

TEST_F(ConvRules, OneFilterWithTwoScalesIsPackedTwice) {
  const std::string filter = Constant({1, 1, 8, 8});
  const auto layer = [&](const std::string& x) {
    return BatchNorm(Op("Conv2D", {x, filter}, Sliding("SAME")), 8);
  };
  EXPECT_THAT(OpsFor({layer(layer(Input({1, 4, 4, 8})))}), ElementsAre("_FusedConv", "_FusedConv"));
}

TEST_F(ConvRules, RandomNetworksKeepTheirValues) {
  std::mt19937 random(1);
  const auto among = [&](std::initializer_list<int64_t> choices) {
    return choices.begin()[random() % choices.size()];
  };
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    graph_ = {};
    const int64_t channels = among({1, 5, 24, 70});
    const Shape shape = {among({1, 2}), among({1, 5, 12}), among({1, 7, 13}), channels};
    std::vector<std::string> values = {Input(shape)};
    const auto weights = [&](const Shape& filter, int64_t terms) {
      const double bound = 1 / std::sqrt(static_cast<double>(terms));
      const Array array = RandomArray(DType::kFloat32, filter, ++seed_, -bound, bound);
      return random() % 8 == 0 ? graph_.Input(array) : graph_.Constant(array);
    };
    for (int step = 0; step < 10; ++step) {
      const std::string x = values.back();
      const int64_t size = among({1, 1, 3});
      const Shape operands[] = {{}, {channels}, {1, 1, 1, channels}, {shape[2], 1}, shape};
      switch (step == 0 ? 0 : random() % 8) {
        case 0:
        case 1:
          values.push_back(
              Op("Conv2D", {x, weights({size, size, channels, channels}, size * size * channels)},
                 Sliding("SAME")));
          break;
        case 2:
          values.push_back(
              Op("DepthwiseConv2dNative", {x, weights({3, 3, channels, 1}, 9)}, Sliding("SAME")));
          break;
        case 3:
          values.push_back(BatchNorm(x, channels));
          break;
        case 4:
          values.push_back(Op("AddV2", {values[random() % values.size()], x}));
          break;
        case 5:
          values.push_back(
              Op(std::array{"Relu", "Relu6", "LeakyRelu", "Sigmoid"}[random() % 4], {x}));
          break;
        default: {
          std::vector<std::string> inputs = {x, Constant(operands[random() % 5])};
          std::shuffle(inputs.begin(), inputs.end(), random);
          values.push_back(Op(std::array{"Mul", "Sub", "AddV2"}[random() % 3], inputs));
        }
      }
    }
    SCOPED_TRACE(round);
    OpsFor({values.back(), values[random() % values.size()]});
  }
}

}  // namespace
}  // namespace tracefn::internal
