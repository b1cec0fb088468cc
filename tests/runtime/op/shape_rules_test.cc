#include "tracefn/runtime/op/shape_rules.h"

#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

constexpr int64_t kBatch = SymbolNumber(0);
constexpr int64_t kLength = SymbolNumber(1);

TEST(BroadcastShapes, KeepsASymbolOnlyWhereItIsSure) {
  EXPECT_EQ(*BroadcastShapes({kBatch, 1}, {3}), Shape({kBatch, 3}));
  EXPECT_EQ(*BroadcastShapes({kBatch}, {kBatch}), Shape({kBatch}));
  EXPECT_EQ(*BroadcastShapes({kBatch}, {kLength}), Shape({kUnknown}));
  EXPECT_EQ(*BroadcastShapes({kBatch}, {4}), Shape({4}));
  EXPECT_EQ(*BroadcastShapes({1}, {0}), Shape({0}));
  EXPECT_FALSE(BroadcastShapes({2}, Shape::UnknownRank())->has_rank());
  EXPECT_TRUE(FailsWith(BroadcastShapes({2}, {5, 3}).status(),
                        "[2] vs. [5,3]. Dimensions must be equal, but are 2 and 3"));
}

TEST(MergeShapes, TakesTheBetterKnown) {
  EXPECT_EQ(*MergeShapes({kUnknown, 2, kBatch}, {kBatch, kUnknown, 5}), Shape({kBatch, 2, 5}));
  EXPECT_EQ(*MergeShapes(Shape::UnknownRank(), {1}), Shape({1}));
  EXPECT_TRUE(FailsWith(MergeShapes({1}, {1, 1}).status(), "equal rank"));
  EXPECT_TRUE(FailsWith(MergeShapes({1}, {2}).status(), "1 and 2"));
}

}  // namespace
}  // namespace tracefn::internal
