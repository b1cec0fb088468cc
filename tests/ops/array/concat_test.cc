#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

std::vector<Array> Cut(const Array& whole, int axis, const Dims& sizes) {
  std::vector<Array> pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    Shape shape = whole.shape();
    shape[axis] = size;
    pieces.push_back(Rearranged(whole, shape, [&](Dims index) {
      index[axis] += start;
      return index;
    }));
    start += size;
  }
  return pieces;
}

TEST(Concat, JoinsWhatSplitVCuts) {
  ForSeeds(36, [](Dice& dice) {
    Shape shape = dice.RollShape(dice.Roll(1, 3));
    const int axis = dice.Roll(0, shape.rank() - 1);
    Dims sizes = {dice.Roll(0, 3), dice.Roll(0, 3), dice.Roll(0, 3)};
    shape[axis] = sizes[0] + sizes[1] + sizes[2];
    const Array whole = dice.RollArray(shape);
    const std::vector<Array> pieces = Cut(whole, axis, sizes);
    ExpectOp("Concat", {}, {Int32(axis), pieces[0], pieces[1], pieces[2]}, {whole});
    ExpectOp("ConcatV2", {}, {pieces[0], pieces[1], pieces[2], Int32(axis - shape.rank())},
             {whole});
    sizes[dice.Roll(0, 2)] = -1;
    ExpectOp("SplitV", {{"num_split", 3}}, {whole, Int32s(sizes), Int32(axis)}, pieces);
  });
}

TEST(Pack, JoinsWhatUnpackAndSplitCut) {
  ForSeeds(24, [](Dice& dice) {
    const Shape shape = dice.RollShape(dice.Roll(1, 4), 1);
    const int axis = dice.Roll(0, shape.rank() - 1);
    const Array whole = dice.RollArray(shape);
    std::vector<Array> pieces = Cut(whole, axis, Dims(shape[axis], 1));
    ExpectOp("Split", {{"num_split", shape[axis]}}, {Int32(axis), whole}, pieces);
    Dims dims = shape.dims();
    dims.erase(dims.begin() + axis);
    for (Array& piece : pieces) piece = piece.View(dims);
    ExpectOp("Pack", {{"axis", axis - shape.rank()}}, pieces, {whole});
    ExpectOp("Unpack", {{"axis", axis}, {"num", shape[axis]}}, {whole}, pieces);
  });
}

TEST(Concat, SharesManySmallPiecesOrAFewLargeOnesAmongThreads) {
  const Array whole = RandomArray(DType::kFloat64, {200, 400}, 1);
  for (const int count : {2, 20}) {
    std::vector<Array> inputs = Cut(whole, 1, Dims(count, 400 / count));
    inputs.push_back(Int32(1));
    ExpectOp("ConcatV2", {}, inputs, {whole});
  }
}

TEST(Concat, Errors) {
  const Attrs two = {{"num_split", 2}};
  ExpectCases({
      {"ConcatV2",
       {"int32 [[1 2]]", "int32 [[3]]", "int32 0"},
       Fails("[1,2] vs. shape[1] = [1,1]")},
      {"ConcatV2", {"int32 [[1 2]]", "int32 [3]", "int32 0"}, Fails("Ranks of all input")},
      {"ConcatV2", {"int32 [1]", "int32 [3]", "int32 59"}, Fails("axis = 59 is not in [-1, 1)")},
      {"ConcatV2", {"int32 1", "int32 3", "int32 0"}, Fails("Can't concatenate scalars")},
      {"ConcatV2", {"int32 [1]", "int32 [3]", "int32(0) []"}, Fails("axis must be a scalar")},
      {"Pack", {"int32 [1]", "int32 [2 3]"}, Fails("[1] vs. values[1].shape = [2]")},
      {"Pack", {"int32 1"}, Fails("axis = 5"), {{"axis", 5}}},
      {"Unpack", {"int32 [1 2]"}, Fails("axis 0 must equal 3, got shape [2]"), {{"num", 3}}},
      {"Unpack", {"int32(0,2) []"}, Gives({}), {{"num", 0}}},
      {"Unpack", {"int32 1"}, Fails("at least rank 1"), {{"num", 1}}},
      {"Split", {"int32 0", "int32 [1 2 3]"}, Fails("(size = 3) and num_split 2"), two},
      {"Split", {"int32 1", "int32 [1 2]"}, Fails("split_dim = 1"), two},
      {"Split", {"int32 0", "int32 [1 2]"}, Fails("num_split"), {{"num_split", 0}}},
      {"SplitV", {"int32 [1 2]", "int32 [1 2]", "int32 0"}, Fails("[1,2] do not add up"), two},
      {"SplitV", {"int32 [1 2]", "int32 [-1 3]", "int32 0"}, Fails("[-1,3] do not add up"), two},
      {"SplitV", {"int32 [1 2]", "int32 [-1 -1]", "int32 0"}, Fails("may hold one -1"), two},
      {"SplitV", {"int32 [1 2]", "int32 [2]", "int32 0"}, Fails("num_split = 2"), two},
  });
}

}  // namespace
}  // namespace tracefn::internal
