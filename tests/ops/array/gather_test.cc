#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

void ExpectGather(Dice& dice, const Shape& shape, int axis, int batch, const Dims& picks) {
  const Array params = dice.RollArray(shape);
  Dims index_dims(shape.dims().begin(), shape.dims().begin() + batch);
  index_dims.insert(index_dims.end(), picks.begin(), picks.end());
  Dims indices(Shape(index_dims).num_elements());
  for (int64_t& index : indices) index = dice.Roll(0, shape[axis] - 1);
  Dims dims = shape.dims();
  dims.insert(dims.erase(dims.begin() + axis), picks.begin(), picks.end());

  const Array expected = Rearranged(params, dims, [&](Dims index) {
    Dims at(index.begin(), index.begin() + batch);
    const auto first = index.begin() + axis;
    at.insert(at.end(), first, first + std::ssize(picks));
    index.insert(index.erase(first, first + std::ssize(picks)), indices[Position(index_dims, at)]);
    return index;
  });
  const DType index_dtype = dice.Roll(0, 1) == 0 ? DType::kInt32 : DType::kInt64;
  ExpectOp("GatherV2", {{"batch_dims", batch}},
           {params, MakeIndexArray(index_dtype, index_dims, indices), Int32(axis)}, {expected});
}

TEST(Gather, MatchesThePlainLoop) {
  ForSeeds(60, [](Dice& dice) {
    const Shape shape = dice.RollShape(dice.Roll(1, 4), 1);
    const int axis = dice.Roll(0, shape.rank() - 1);
    const int batch = dice.Roll(0, axis);
    ExpectGather(dice, shape, axis, batch, dice.RollShape(dice.Roll(0, 2)).dims());
  });
}

TEST(Gather, SharesRowsAmongThreadsAcrossTables) {
  Dice dice(2);
  ExpectGather(dice, {3, 5, 11, 2}, 2, 1, {701});
}

TEST(Gather, Cases) {
  const std::string x = "int32 [[1 2] [3 4]]";
  ExpectCases({
      {"Gather", {"string ['p0' 'p1' 'p2']", "int32 [2 0 2]"}, Gives({"string ['p2' 'p0' 'p2']"})},
      {"GatherV2", {x, "int16 [1]", "int64 -1"}, Gives({"int32 [[2] [4]]"})},
      {"GatherV2",
       {x, "int32 [[1] [0]]", "int32 1"},
       Gives({"int32 [[2] [3]]"}),
       {{"batch_dims", -1}}},
      {"GatherV2",
       {"float32 [0]", "int32 [3]", "int32 0"},
       Fails("indices[0] = 3 is not in [0, 1)")},
      {"GatherV2",
       {x, "int64 [[0 0] [-1 0]]", "int32 0"},
       Fails("indices[1,0] = -1 is not in [0, 2)")},
      {"GatherV2", {"int32(0) []", "int32 0", "int32 0"}, Fails("indices = 0 is not in [0, 0)")},
      {"GatherV2", {x, "int32 0", "int32 2"}, Fails("axis = 2 is not in [-2, 2)")},
      {"GatherV2", {"int32 1", "int32 0", "int32 0"}, Fails("at least rank 1")},
      {"GatherV2", {x, "int32 [0]", "int32 1"}, Fails("params.shape[0]: 2"), {{"batch_dims", 1}}},
      {"GatherV2", {x, "int32 [0 0]", "int32 0"}, Fails("equal to axis (0)"), {{"batch_dims", 1}}},
      {"GatherV2", {x, "int32 [0 0]", "int32 1"}, Fails("but got 2"), {{"batch_dims", 2}}},
  });
}

TEST(GatherNd, Cases) {
  const std::string x = "string [['a' 'b' 'c'] ['d' 'e' 'f']]";
  ExpectCases({
      {"GatherNd", {x, "int32 [[1 2] [0 1]]"}, Gives({"string ['f' 'b']"})},
      {"GatherNd", {x, "int64 [[[1]]]"}, Gives({"string [[['d' 'e' 'f']]]"})},
      {"GatherNd", {x, "int32 [1 0]"}, Gives({"string 'd'"})},
      {"GatherNd", {"int32 [1 2]", "int32(2,0) []"}, Gives({"int32 [[1 2] [1 2]]"})},
      {"GatherNd",
       {x, "int32 [[0 0] [0 3]]"},
       Fails("indices[1] = [0, 3] does not index into shape [2,3]")},
      {"GatherNd", {x, "int32 [0 0 0]"}, Fails("3 coordinates each")},
      {"GatherNd", {x, "int32 0"}, Fails("at least rank 1")},
  });
}

}  // namespace
}  // namespace tracefn::internal
