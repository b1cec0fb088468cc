#include <gmock/gmock.h>

#include "tracefn/tests/ops/array/reference.h"
#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Array Floats(const Shape& shape) { return RandomArray(DType::kFloat32, shape, 1); }

// shape(x)[axis]
std::string Dim(GraphBuilder& g, const std::string& x, int axis) {
  const auto at = g.Constant(Int32s({axis}));
  return g.Op("StridedSlice", {g.Op("Shape", {x}), at, at, g.Constant(Int32s({1}))},
              {{"shrink_axis_mask", 1}});
}

std::vector<Shape> Inferred(const GraphBuilder& g, const std::vector<std::string>& fetches) {
  const absl::StatusOr<Graph> graph = g.Import(fetches);
  std::vector<Shape> shapes;
  for (const Value& result : graph.value().results()) shapes.push_back(result.shape());
  return shapes;
}

TEST(Symbols, PassThroughShapeComputations) {
  GraphBuilder g;
  const auto x = g.Input(Floats({2, 3, 8}), {kUnknown, kUnknown, 8});
  const auto number = [&](int value) { return g.Constant(Int32(value)); };
  const auto batch = Dim(g, x, 0);
  const auto steps = Dim(g, x, 1);
  const std::vector<std::string> fetches = {
      x,
      g.Op("Reshape", {x, g.Op("Pack", {batch, number(-1), number(2), number(4)})}),
      g.Op("Reshape", {x, g.Op("Pack", {steps, batch, number(-1), number(2)})}),
      g.Op("Fill", {g.Op("Pack", {steps, number(5)}), number(0)}),
      g.Op("Range", {number(0), steps, number(1)}),
      g.Op("Tile", {g.Constant(Floats({1, 2})), g.Op("Pack", {batch, number(3)})}),
      g.Op("Slice",
           {x, g.Constant(Int32s({0, 0, 3})), g.Op("Pack", {batch, number(-1), number(-1)})})};
  const std::vector<Shape> shapes = Inferred(g, fetches);
  const int64_t b = shapes[0][0];
  const int64_t s = shapes[0][1];
  EXPECT_THAT(shapes, ElementsAre(Shape{b, s, 8}, Shape{b, s, 2, 4}, Shape{s, b, 4, 2}, Shape{s, 5},
                                  Shape{s}, Shape{b, 6}, Shape{b, s, 5}));
  EXPECT_TRUE(g.PlanAgrees(fetches));
}

TEST(Symbols, ResolveMinusOneAsARunDoesWhenTheyAreZero) {
  for (const Shape& shape : {Shape{0, 3}, Shape{3, 0}, Shape{0, 0}}) {
    GraphBuilder g;
    const auto x = g.Input(Floats(shape), Shape::OfRank(2));
    const auto y = g.Op("Reshape", {x, g.Op("Pack", {Dim(g, x, 0), g.Constant(Int32(-1))})});
    EXPECT_THAT(g.OptimizedOps({y}), IsEmpty());
    EXPECT_TRUE(g.PlanAgrees({y}));
  }
}

TEST(Simplify, MergesReshapes) {
  GraphBuilder g;
  const auto x = g.Input(Floats({5, 2, 3}), {kUnknown, 2, 3});
  const auto flat = g.Op("Reshape", {x, g.Constant(Int32s({-1, 6}))});
  const auto wider = g.Op("ExpandDims", {flat, g.Constant(Int32(0))});
  const auto other = g.Op("Reshape", {wider, g.Constant(Int32s({-1, 2}))});
  const auto back = g.Op("Reshape", {wider, g.Constant(Int32s({-1, 2, 3}))});
  EXPECT_THAT(g.OptimizedOps({other}), ElementsAre("Reshape"));
  EXPECT_THAT(g.OptimizedOps({back}), IsEmpty());
  EXPECT_TRUE(g.PlanAgrees({other, back}));
}

TEST(Simplify, MergesTransposes) {
  ForSeeds(24, [](Dice& dice) {
    GraphBuilder g;
    const int rank = dice.Roll(0, 4);
    std::string x = g.Input(dice.RollArray(dice.RollShape(rank)), Shape::OfRank(rank));
    for (int i = 0; i < 3; ++i)
      x = g.Op("Transpose", {x, g.Constant(Int32s(dice.RollPermutation(rank)))});
    EXPECT_LE(g.OptimizedOps({x}).size(), rank > 1 ? 1U : 0U);
    EXPECT_TRUE(g.PlanAgrees({x}));
  });
}

TEST(Simplify, DropsWhatChangesNothing) {
  GraphBuilder g;
  const auto x = g.Input(Floats({2, 3}), {kUnknown, 3});
  const auto zeros = g.Constant(Int32s({0, 0}));
  const std::vector<std::string> fetches = {
      g.Op("Slice", {x, zeros, g.Constant(Int32s({-1, 3}))}),
      g.Op("StridedSlice", {x, zeros, g.Constant(Int32s({0, 9})), g.Constant(Int32s({1, 1}))},
           {{"end_mask", 1}}),
      g.Op("BroadcastTo", {x, g.Op("Shape", {x})}),
      g.Op("EnsureShape", {x}, {{"shape", Shape{kUnknown, 3}}})};
  EXPECT_THAT(g.OptimizedOps(fetches), IsEmpty());
  EXPECT_TRUE(g.PlanAgrees(fetches));
}

TEST(Simplify, KeepsAReversal) {
  GraphBuilder g;
  const auto back = g.Constant(Int32s({-1}));
  EXPECT_TRUE(
      g.PlanAgrees({g.Op("StridedSlice", {g.Input(Floats({3}), {kUnknown}), back, back, back},
                         {{"begin_mask", 1}, {"end_mask", 1}})}));
}

TEST(Simplify, KeepsErrors) {
  GraphBuilder g;
  const auto x = g.Input(Floats({5}), {kUnknown});
  const auto flatten = [&](const std::string& y) {
    return g.Op("Reshape", {y, g.Constant(Int32s({-1}))});
  };
  const auto swap = [&](const std::string& y) {
    return g.Op("Transpose", {y, g.Constant(Int32s({1, 0}))});
  };
  const std::pair<std::string, std::string> cases[] = {
      {flatten(g.Op("Reshape", {x, g.Constant(Int32s({-1, 2}))})), "multiple of 2"},
      {flatten(g.Op("Reshape", {x, g.Input(Int32s({4}))})), "requested shape has 4"},
      {flatten(g.Op("Squeeze", {x}, {{"squeeze_dims", Ints{0}}})), "got 5"},
      {swap(swap(g.Input(Floats({5}), Shape::UnknownRank()))), "perm has shape [2]"},
      {g.Op("Slice", {x, g.Input(Int32s({1})), g.Op("Shape", {x})}), "Expected size[0]"},
      {g.Op("EnsureShape", {x}, {{"shape", Shape{4}}}), "not compatible"}};
  for (const auto& [fetch, text] : cases) EXPECT_TRUE(FailsWith(g.Run({fetch}).status(), text));
}

}  // namespace
}  // namespace tracefn::internal
