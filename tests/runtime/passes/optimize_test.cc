#include "tracefn/runtime/passes/optimize.h"

#include <gmock/gmock.h>

#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

class Optimizing : public testing::Test, protected GraphBuilder {
 protected:
  using GraphBuilder::Run;
  std::string Const(std::string_view text) { return Constant(Parse(text)); }
  std::string Gather(const std::string& from, std::string_view indices) {
    return Op("GatherV2", {from, Const(indices), Const("int32 0")});
  }
};

TEST_F(Optimizing, FoldsConstantsAndDropsIdentities) {
  const std::string sum = Op("AddV2", {Const("int64 [1, 2]"), Op("Identity", {Const("int64 3")})});
  const std::string y = Op("Mul", {Op("Identity", {Input(Parse("int64 2"))}), sum});
  EXPECT_THAT(OptimizedOps({y}), ElementsAre("Mul"));
  EXPECT_THAT(OptimizedOps({y}, {.disabled_rules = {"fold"}}), ElementsAre("AddV2", "Mul"));
  EXPECT_TRUE(Matches(Run({y}).value()[0], Parse("int64 [8, 10]")));
}

TEST_F(Optimizing, LeavesAFailingOrHugeConstantExpressionToTheRun) {
  const std::string bad = Gather(Const("float32 [0]"), "int32 [3]");
  EXPECT_THAT(OptimizedOps({bad}), ElementsAre("GatherV2"));
  EXPECT_TRUE(FailsWith(Run({bad}).status(), "indices[0] = 3 is not in [0, 1) [node GatherV2_"));

  const std::string huge = Op("Fill", {Const("int32 [1000000, 1000000]"), Const("float32 1")});
  EXPECT_THAT(OptimizedOps({huge}), ElementsAre("Fill"));
  EXPECT_TRUE(absl::IsResourceExhausted(Run({huge}).status()));
  EXPECT_TRUE(FailsWith(Run({huge}).status(), huge));
}

TEST_F(Optimizing, MergesEqualNodesButNotLookalikes) {
  const std::string x = Input(Parse("int32 [[1, 2], [3, 4]]"));
  const auto sum = [&](std::string_view axis, bool keep) {
    return Op("Sum", {x, Const(axis)}, {{"keep_dims", keep}});
  };
  const std::vector<std::string> sums = {sum("int32 0", false), sum("int32 0", false),
                                         sum("int32 1", false), sum("int32 0", true)};
  EXPECT_THAT(OptimizedOps(sums), ElementsAre("Sum", "Sum", "Sum"));
  EXPECT_TRUE(PlanAgrees(sums));
}

TEST_F(Optimizing, MergesNodesThatLieFarApart) {
  constexpr size_t kLength = 3000;
  const std::string x = Input(Parse("int64 2"));
  std::vector<std::string> ends = {x, x};
  for (std::string& end : ends) {
    for (size_t i = 0; i < kLength; ++i) end = Op("AddV2", {Op("Identity", {end}), x});
  }
  EXPECT_EQ(OptimizedOps(ends).size(), kLength);
  EXPECT_TRUE(PlanAgrees(ends));
}

TEST_F(Optimizing, KeepsTheSignOfZeroConstants) {
  const std::string x = Input(Parse("float32 1"));
  const auto results =
      Run({Op("RealDiv", {x, Const("float32 0")}), Op("RealDiv", {x, Const("float32 -0.0")})});
  EXPECT_TRUE(Matches(results.value()[1], Parse("float32 -inf")));
}

TEST_F(Optimizing, NeitherFoldsNorMergesRandomOps) {
  const std::string shape = Const("int32 [4]");
  const Attrs attrs = {{"dtype", DType::kFloat32}};
  EXPECT_THAT(
      OptimizedOps({Op("RandomUniform", {shape}, attrs), Op("RandomUniform", {shape}, attrs)}),
      ElementsAre("RandomUniform", "RandomUniform"));
}

TEST_F(Optimizing, SymbolsPassThroughShapeArithmetic) {
  const std::string x = Input(RandomArray(DType::kFloat32, {5, 2, 3}, 1), {kUnknown, 2, 3});
  const std::string shape = Op("Shape", {x});
  const auto dim = [&](int axis) {
    return Op("StridedSlice",
              {shape, Const(fmt::format("int32 [{}]", axis)),
               Const(fmt::format("int32 [{}]", axis + 1)), Const("int32 [1]")},
              {{"shrink_axis_mask", 1}});
  };
  const std::string width = Op("Mul", {dim(1), dim(2)});
  const std::string flat = Op("Reshape", {x, Op("Pack", {dim(0), width})});

  const Graph graph = Import({flat}).value();
  EXPECT_EQ(graph.results()[0].shape(), Shape({graph.inputs()[0]->output().shape()[0], 6}));
  EXPECT_THAT(OptimizedOps({width}), IsEmpty());
  EXPECT_TRUE(PlanAgrees({flat, width}));
}

TEST_F(Optimizing, FoldingAShapeKeepsTheErrorBehindIt) {
  const std::string size = Op("Size", {Gather(Input(Parse("float32 [0]")), "int32 [3]")});
  EXPECT_THAT(OptimizedOps({size}), ElementsAre("GatherV2"));
  EXPECT_TRUE(FailsWith(Run({size}).status(), "indices[0] = 3"));
}

TEST_F(Optimizing, ANodeThatMustRunSurvivesForwardingAndMerging) {
  const std::string x = Input(Parse("float32 [0]"));
  const std::string twin = Gather(x, "int32 [3]");
  const std::string forwarded = Op("Identity", {Gather(x, "int32 [3]")});
  const std::string y = Op("Identity", {x, "^" + forwarded, "^" + twin});
  EXPECT_THAT(OptimizedOps({y}), Contains("GatherV2").Times(1));
  EXPECT_TRUE(FailsWith(Run({y}).status(), "indices[0] = 3"));
}

TEST_F(Optimizing, AnAssertionFailsAheadOfTheBadShapeThatItGuards) {
  const std::string check =
      Op("Assert", {Input(Parse("bool false")), Const("string 'sizes differ'")});
  const std::string y =
      Op("AddV2", {Input(Parse("float32 [1, 2]")), Input(Parse("float32 [1, 2, 3]")), "^" + check});
  EXPECT_TRUE(FailsWith(Run({y}).status(), "sizes differ"));
}

}  // namespace
}  // namespace tracefn::internal
