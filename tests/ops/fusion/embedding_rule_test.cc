#include <gmock/gmock.h>

#include <algorithm>

#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using testing::Contains;
using testing::ElementsAre;

struct Lookup : GraphBuilder {
  Lookup(const Shape& table, const Array& indices, const Array& ids, int32_t segments,
         int axis = 0) {
    rows = Op("GatherV2", {Input(RandomArray(DType::kFloat32, table, 1)),
                           Input(indices, {kUnknown}), Constant(MakeScalar(axis))});
    sums = Op("UnsortedSegmentSum", {rows, Input(ids, {kUnknown}), Constant(MakeScalar(segments))});
  }

  std::string rows;
  std::string sums;
};

TEST(EmbeddingRule, SumsRowsWithoutGatheringThem) {
  ForEachSimdTarget([] {
    for (uint32_t seed = 0; seed < 24; ++seed) {
      const int64_t count = seed < 4 ? seed : seed * seed * 20;
      const Shape table = seed % 3 == 0 ? Shape{9} : Shape{9, seed, 2};
      const DType index_dtype = seed % 2 == 0 ? DType::kInt32 : DType::kInt64;
      Array ids = RandomArray(DType::kInt64, {count}, seed, seed % 4 == 1 ? -3 : 0, 40);
      if (seed % 8 < 6) std::ranges::sort(ids.mutable_elements<int64_t>());
      const Lookup graph(table, RandomArray(index_dtype, {count}, seed + 1, 0, 9), ids, 42);
      EXPECT_THAT(graph.OptimizedOps({graph.sums}), ElementsAre("_GatherSegmentSum"));
      EXPECT_TRUE(graph.PlanAgrees({graph.sums}, {1e-5, 1e-3})) << "seed " << seed;
    }
  });
}

TEST(EmbeddingRule, KeepsErrorsAndOtherReaders) {
  const Array pair = Parse("int32 [0 1]");
  const Lookup index({2, 2}, Parse("int32 [0 2]"), pair, 2);
  EXPECT_TRUE(FailsWith(index.Run({index.sums}).status(), "indices[1] = 2 is not in [0, 2)"));
  EXPECT_TRUE(FailsWith(index.Run({index.sums}).status(), "op GatherV2"));
  const Lookup id({2, 2}, pair, pair, 1);
  EXPECT_TRUE(FailsWith(id.Run({id.sums}).status(), "segment_ids[1] = 1 is out of range [0, 1)"));
  const Lookup lengths({2, 2}, pair, Parse("int32 [0]"), 1);
  EXPECT_TRUE(FailsWith(lengths.Run({lengths.sums}).status(), "segment_ids.shape = [1]"));

  const Lookup read({2, 2}, pair, pair, 2);
  EXPECT_THAT(read.OptimizedOps({read.sums, read.rows}), Contains("GatherV2"));
  const Lookup columns({2, 2}, pair, pair, 2, 1);
  EXPECT_THAT(columns.OptimizedOps({columns.sums}), Contains("GatherV2"));
}

}  // namespace
}  // namespace tracefn::internal
