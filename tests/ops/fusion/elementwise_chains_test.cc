#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "tracefn/ops/fusion/fused_elementwise.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using testing::ElementsAre;
using enum DType;

constexpr char kFused[] = "_FusedElementwise";

// Grows a DAG in which most nodes read the one before.
class RandomDag {
 public:
  RandomDag(uint32_t seed, const Shape& shape) : random_(seed) {
    for (int i = 0; i < 4; ++i) floats_.push_back(Leaf(kFloat32, shape, i > 0));
    bools_.push_back(Leaf(kBool, shape, true));
    for (size_t nodes = 2 + random_() % 24; nodes > 0; --nodes) Grow();
    const std::string last = floats_.back();
    result_ = random_() % 5 == 0 ? graph_.Op("Less", {last, Pick(floats_)}) : last;
  }

  testing::AssertionResult Agrees() { return graph_.PlanAgrees({result_}); }

 private:
  std::string Leaf(DType dtype, const Shape& shape, bool may_broadcast) {
    Dims dims = shape.dims();
    for (int64_t& dim : dims) dim = may_broadcast && random_() % 3 == 0 ? 1 : dim;
    const Array value = RandomArray(dtype, dims, random_(), -2, 2);
    switch (random_() % 4) {
      case 0:
        return may_broadcast ? graph_.Constant(value) : graph_.Input(value);
      case 1:
        return graph_.Input(value, Shape::OfRank(shape.rank()));
      case 2:
        return graph_.Input(value, Shape::UnknownRank());
      default:
        return graph_.Input(value);
    }
  }

  const std::string& Pick(const std::vector<std::string>& values) {
    return random_() % 2 == 0 ? values.back() : values[random_() % values.size()];
  }
  const char* OneOf(std::initializer_list<const char*> ops) {
    return ops.begin()[random_() % ops.size()];
  }

  void Grow() {
    const std::string x = Pick(floats_);
    const std::string y = Pick(floats_);
    const std::string p = Pick(bools_);
    switch (random_() % 10) {
      case 0:
      case 1:
        return floats_.push_back(
            graph_.Op(OneOf({"Abs", "Cos", "Elu", "Erf", "Exp", "Floor", "LeakyRelu", "Neg", "Relu",
                             "Relu6", "Sigmoid", "Sign", "Softplus", "Square", "Tanh"}),
                      {x}));
      case 2:
        return floats_.push_back(
            graph_.Op(OneOf({"Atan2", "DivNoNan", "FloorMod", "Maximum", "Minimum", "Pow",
                             "RealDiv", "SquaredDifference"}),
                      {x, y}));
      case 3:
        return bools_.push_back(graph_.Op(
            OneOf({"Equal", "Greater", "GreaterEqual", "Less", "LessEqual", "NotEqual"}), {x, y}));
      case 4:
        return bools_.push_back(random_() % 2 == 0
                                    ? graph_.Op(OneOf({"LogicalAnd", "LogicalOr", "Equal"}),
                                                {graph_.Op("LogicalNot", {p}), Pick(bools_)})
                                    : graph_.Op(OneOf({"IsFinite", "IsInf", "IsNan"}), {x}));
      case 5:
        return floats_.push_back(graph_.Op("SelectV2", {p, x, y}));
      case 6:
        return floats_.push_back(
            graph_.Op("Mul", {x, graph_.Op("Cast", {p}, {{"DstT", kFloat32}})}));
      default:
        return floats_.push_back(graph_.Op(OneOf({"AddV2", "Mul", "Sub"}), {x, y}));
    }
  }

  std::mt19937 random_;
  GraphBuilder graph_;
  std::vector<std::string> floats_;
  std::vector<std::string> bools_;
  std::string result_;
};

TEST(FuseElementwise, RandomDagsEqualEagerOps) {
  const Shape shapes[] = {{},    {5},    {16},     {64},     {100},        {128},
                          {273}, {3, 7}, {300, 5}, {3, 530}, {2, 9, 4, 17}};
  uint32_t seed = 0;
  ForEachSimdTarget([&] {
    for (const Shape& shape : shapes) {
      for (int round = 0; round < 25; ++round) {
        ASSERT_TRUE(RandomDag(++seed, shape).Agrees()) << "seed " << seed;
      }
    }
  });
}

TEST(FuseElementwise, RandomDagsOnTwoThreads) {
  uint32_t seed = 0;
  for (const Shape& shape : {Shape{70001}, Shape{9001, 7}, Shape{5, 20001}}) {
    for (int round = 0; round < 6; ++round) {
      ASSERT_TRUE(RandomDag(++seed, shape).Agrees()) << "seed " << seed;
    }
  }
}

TEST(FuseElementwise, TakesInAComparisonAndASelectionWhateverIsKnownOfShapes) {
  for (const Shape& declared : {Shape{9}, Shape{kUnknown}, Shape::UnknownRank()}) {
    GraphBuilder g;
    const std::string x = g.Input(RandomArray(kFloat32, {9}, 1), declared);
    const std::string e = g.Op("Exp", {x});
    const std::string positive = g.Op("Greater", {x, g.Constant(Parse("float32 0"))});
    const std::string y = g.Op("SelectV2", {positive, e, g.Op("Mul", {e, x})});
    EXPECT_THAT(g.OptimizedOps({y}), ElementsAre(kFused));
    EXPECT_TRUE(g.PlanAgrees({y}));
    EXPECT_EQ(g.OptimizedOps({y}, {.disabled_rules = {"fuse-elementwise"}}).size(), 4U);
  }
}

TEST(FuseElementwise, KeepsTheSignsOfZeros) {
  ForEachSimdTarget([] {
    GraphBuilder g;
    const std::string x = g.Input(Parse("float32 [0, -0.0]"));
    std::vector<std::string> results;
    for (const char* op : {"Maximum", "Minimum", "Sub"}) {
      results.push_back(g.Op("Reciprocal", {g.Op(op, {x, g.Op("Neg", {x})})}));
      EXPECT_TRUE(g.PlanAgrees({results.back()})) << op;
    }
  });
}

TEST(FuseElementwise, LeavesOutWhatOthersReadAndOtherDTypes) {
  GraphBuilder g;
  const std::string n = g.Op("Neg", {g.Input(Parse("int32 [1, 2]"))});
  const std::string shared = g.Op("Exp", {g.Op("Cast", {n}, {{"DstT", kFloat32}})});
  const std::string y = g.Op("Tanh", {g.Op("Neg", {shared})});
  EXPECT_THAT(g.OptimizedOps({shared, y}), ElementsAre("Neg", "Cast", "Exp", kFused));
  EXPECT_TRUE(g.PlanAgrees({shared, y}));
}

TEST(FuseElementwise, TakesInStricterOpsOnlyIfTheirShapesSurelyFit) {
  const auto build = [](GraphBuilder& g, const Shape& declared) {
    const std::string x = g.Input(RandomArray(kFloat32, {4, 3}, 1), declared);
    const std::string biased = g.Op("BiasAdd", {x, g.Constant(Parse("float32 [1, 2, 3]"))});
    const std::string sum = g.Op("AddN", {biased, x, x});
    const std::string clipped = g.Op("ClipByValue", {sum, x, g.Constant(Parse("float32 2"))});
    return g.Op("Select", {g.Op("Cast", {g.Op("Relu", {x})}, {{"DstT", kBool}}), clipped, x});
  };
  GraphBuilder known;
  const std::string y = build(known, {kUnknown, 3});
  EXPECT_THAT(known.OptimizedOps({y}), ElementsAre(kFused));
  EXPECT_TRUE(known.PlanAgrees({y}));

  GraphBuilder unknown;
  const std::string z = build(unknown, Shape::UnknownRank());
  EXPECT_THAT(unknown.OptimizedOps({z}),
              testing::UnorderedElementsAre("BiasAdd", "AddN", "ClipByValue", kFused, "Select"));
  EXPECT_TRUE(unknown.PlanAgrees({z}));
}

TEST(FuseElementwise, AShapeErrorNamesItsMember) {
  GraphBuilder g;
  const std::string x = g.Input(RandomArray(kFloat32, {13}, 1), {kUnknown});
  const std::string y = g.Input(RandomArray(kFloat32, {31}, 2), {kUnknown});
  const std::string bad = g.Op("Mul", {g.Op("LeakyRelu", {x}), y});
  const std::string z = g.Op("Relu", {bad});
  EXPECT_THAT(g.OptimizedOps({z}), ElementsAre(kFused));
  const absl::Status status = g.Run({z}).status();
  EXPECT_TRUE(FailsWith(status, "[13] vs. [31]"));
  EXPECT_TRUE(FailsWith(status, "node " + bad));
}

TEST(FuseElementwise, ALongChainIsCutIntoPrograms) {
  GraphBuilder g;
  std::string x = g.Input(RandomArray(kFloat32, {3}, 1));
  for (int i = 0; i < 5000; ++i) {
    x = g.Op("Sub", {g.Constant(MakeScalar(static_cast<float>(i))), g.Op("Sin", {x})});
  }
  const std::vector<std::string> ops = g.OptimizedOps({x});
  EXPECT_THAT(ops, testing::Each(kFused));
  EXPECT_LT(ops.size(), 100U);
  EXPECT_TRUE(g.PlanAgrees({x}));
}

// The estimate of the cost follows the work that the kernel does.
TEST(FusedElementwise, ComputesASmallOperandOnce) {
  const auto nanos = [](const Shape& base) {
    const FusedStep steps[] = {{Operation::kPow, {FusedValue::OfInput(0), FusedValue::OfInput(0)}},
                               {Operation::kAdd, {FusedValue::OfStep(0), FusedValue::OfInput(1)}}};
    const Attrs attrs = FusedElementwiseAttrs(steps, kFloat32);
    const TensorInfo inputs[] = {{kFloat32, base}, {kFloat32, {1000, 1000}}};
    return Prepare({kFusedElementwise, attrs, inputs}, {&inputs[1], 1}, {}).value()->needs().nanos;
  };
  EXPECT_LT(4 * nanos({1000}), nanos({1000, 1000}));
}

}  // namespace
}  // namespace tracefn::internal
