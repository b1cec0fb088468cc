#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr Tolerance kReordered = {1e-4, 1e-4};

Attrs Sliding(const std::string& padding = "SAME", int64_t stride = 1, int64_t dilation = 1) {
  return {{"strides", Ints{1, stride, stride, 1}},
          {"dilations", Ints{1, dilation, dilation, 1}},
          {"padding", padding}};
}

class ConvChain : public testing::Test {
 protected:
  Array Floats(const Shape& shape, double bound = 1) {
    return RandomArray(DType::kFloat32, shape, ++seed_, -bound, bound);
  }
  std::string Op(std::string_view op, std::vector<std::string> inputs, Attrs attrs = {}) {
    return graph_.Op(op, std::move(inputs), std::move(attrs));
  }
  std::string Number(float number) { return graph_.Constant(MakeScalar(number)); }
  std::string Conv(const std::string& x, const Shape& filter, Attrs attrs = Sliding()) {
    const double bound = 1 / std::sqrt(static_cast<double>(filter.Product(0, 3)));
    return Op("Conv2D", {x, graph_.Constant(Floats(filter, bound))}, std::move(attrs));
  }
  std::string Depthwise(const std::string& x, const Shape& filter, Attrs attrs = Sliding()) {
    return Op("DepthwiseConv2dNative", {x, graph_.Constant(Floats(filter, 0.3))}, std::move(attrs));
  }
  std::string Activated(const std::string& x, int64_t channels) {
    return Op("Relu6", {Op("BiasAdd", {x, graph_.Constant(Floats({channels}))})});
  }

  // Right, and with the bits of the separate steps on any number of threads.
  void ExpectRight(const std::string& y) {
    const Array expected = graph_.Interpret({y})->front();
    ForEachSimdTarget([&] {
      const Array separate =
          graph_.Run({y}, {.threads = 1, .optimize = {.disabled_rules = {"chain-convs"}}})->front();
      EXPECT_TRUE(Matches(separate, expected, kReordered));
      for (const int threads : {1, 2, 3})
        EXPECT_TRUE(Identical(graph_.Run({y}, {.threads = threads})->front(), separate));
    });
  }

  GraphBuilder graph_;
  uint32_t seed_ = 0;
};

TEST_F(ConvChain, AnInvertedResidualIsOneStepOfManyBands) {
  const std::string x = graph_.Input(Floats({1, 61, 50, 24}), {kUnknown, kUnknown, kUnknown, 24});
  const std::string wide = Activated(Conv(x, {1, 1, 24, 144}), 144);
  const std::string y = Conv(Activated(Depthwise(wide, {3, 3, 144, 1}), 144), {1, 1, 144, 24});
  EXPECT_THAT(graph_.OptimizedOps({y}), ElementsAre("_ConvChain"));
  ExpectRight(Op("AddV2", {y, x}));
}

TEST_F(ConvChain, AValueThatOthersReadEndsIt) {
  const std::string wide = Conv(graph_.Input(Floats({1, 8, 8, 4})), {1, 1, 4, 16});
  const std::string middle = Depthwise(wide, {3, 3, 16, 1});
  const std::string y = Conv(middle, {1, 1, 16, 4});
  EXPECT_THAT(graph_.OptimizedOps({y, wide}), ElementsAre("Conv2D", "_ConvChain"));
  EXPECT_THAT(graph_.OptimizedOps({y, middle}), ElementsAre("_ConvChain", "Conv2D"));
  EXPECT_TRUE(graph_.PlanAgrees({y, middle}, kReordered));
}

TEST_F(ConvChain, AnErrorNamesItsLink) {
  const std::string x = graph_.Input(Floats({1, 2, 2, 4}), {1, kUnknown, kUnknown, 4});
  const std::string middle =
      Depthwise(Activated(Conv(x, {1, 1, 4, 8}), 8), {5, 5, 8, 1}, Sliding("VALID"));
  const std::string y = Conv(middle, {1, 1, 8, 4});
  EXPECT_THAT(graph_.OptimizedOps({y}), ElementsAre("_ConvChain"));
  EXPECT_EQ(graph_.Run({y}).status().message(), graph_.Interpret({y}).status().message());
  EXPECT_THAT(std::string(graph_.Run({y}).status().message()), HasSubstr(middle));
}

TEST_F(ConvChain, AnEmptyLinkLeavesPadding) {
  Attrs padded = Sliding("EXPLICIT");
  padded.Set("explicit_paddings", Ints{0, 0, 2, 2, 1, 1, 0, 0});
  const std::string empty =
      Conv(graph_.Input(Floats({1, 2, 9, 4})), {3, 3, 4, 8}, Sliding("VALID"));
  ExpectRight(Conv(Activated(Depthwise(empty, {3, 3, 8, 1}, padded), 8), {1, 1, 8, 4}));
}

TEST_F(ConvChain, RandomOnesKeepTheirBits) {
  std::mt19937 random(1);
  const auto among = [&](std::initializer_list<int64_t> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const auto padding = [&] { return random() % 3 == 0 ? "VALID" : "SAME"; };
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    graph_ = {};
    const int64_t channels = among({6, 40, 112, 200});
    const int64_t inputs = among({3, 8, 26});
    const int64_t ends = among({1, 2, 3, 3});
    std::string y = graph_.Input(Floats(
        {among({1, 1, 2, 3}), among({23, 30, 47}), among({23, 41}), ends & 1 ? inputs : channels}));
    if (const int64_t size = among({1, 1, 3}); ends & 1) {
      const int64_t stride = among({1, 1, 2});
      y = Activated(Conv(y, {size, size, inputs, channels}, Sliding(padding(), stride)), channels);
    }
    const int64_t size = among({2, 3, 3, 5});
    const int64_t stride = among({1, 1, 2, 3});
    const int64_t dilation = stride == 1 ? among({1, 1, 2}) : 1;
    const int64_t multiplier = round % 10 == 9 ? 2 : 1;
    y = Depthwise(y, {size, size, channels, multiplier}, Sliding(padding(), stride, dilation));
    if (random() % 2 == 0) y = Op("Mul", {y, Op("Sigmoid", {y})});
    if (ends & 2) {
      const int64_t outputs = among({7, 16, 24, 70});
      y = Conv(y, {1, 1, channels * multiplier, outputs}, Sliding("SAME", among({1, 1, 1, 2})));
    }
    if (random() % 2 == 0)
      y = Op("AddV2", {y, graph_.Input(Floats(graph_.Interpret({y})->front().shape()))});
    EXPECT_THAT(graph_.OptimizedOps({y}), Contains("_ConvChain"));
    ExpectRight(y);
  }
}

// The filters are wiped after the first call, so a plan that packed them again would give zeros.
TEST_F(ConvChain, ANewBatchSizePacksNothingAgain) {
  const Array one = Floats({1, 14, 14, 3});
  std::string y = graph_.Input(one, {kUnknown, 14, 14, 3});
  std::vector<Array> filters;
  for (const Shape& shape :
       {Shape{3, 3, 3, 32}, Shape{3, 3, 32, 32}, Shape{1, 1, 32, 200}, Shape{3, 3, 200, 1},
        Shape{1, 1, 200, 24}, Shape{14, 14, 24, 8}, Shape{1, 1, 8, 8}}) {
    y = Op(shape[3] == 1 ? "DepthwiseConv2dNative" : "Conv2D",
           {y, graph_.Constant(filters.emplace_back(Floats(shape, 0.2)))},
           Sliding(shape[0] == 14 ? "VALID" : "SAME"));
    y = Op("Mul", {y, Number(0.5)});
  }
  const Program program(*graph_.Import({y}), {.threads = 1});
  const Array first = CallProgram(program, {one})->front();
  for (Array& filter : filters) std::ranges::fill(filter.mutable_elements<float>(), 0.F);
  for (const int64_t batch : {2, 9}) {
    Array many = Floats({batch, 14, 14, 3});
    std::ranges::copy(one.elements<float>(), many.mutable_elements<float>().begin());
    EXPECT_TRUE(Matches(CallProgram(program, {many})->front().View(first.shape()), first, {1e-6}));
  }
}

}  // namespace
}  // namespace tracefn::internal
