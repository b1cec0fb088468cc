#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

TEST(SpaceToDepth, MatchesThePlainLoopAndDepthToSpaceUndoesIt) {
  ForSeeds(24, [](Dice& dice) {
    const bool channels_last = dice.Roll(0, 1) == 0;
    const int depth = channels_last ? 3 : 1;
    const int height = channels_last ? 1 : 2;
    const int side = dice.Roll(2, 3);
    Shape deep = dice.RollShape(4);
    Shape space = deep;
    deep[depth] *= side * side;
    space[height] *= side;
    space[height + 1] *= side;
    const Array image = dice.RollArray(space);
    const Array expected = Rearranged(image, deep, [&](Dims index) {
      const int64_t pixel = index[depth] / space[depth];
      index[height] = index[height] * side + pixel / side;
      index[height + 1] = index[height + 1] * side + pixel % side;
      index[depth] %= space[depth];
      return index;
    });
    const Attrs attrs = {{"block_size", side}, {"data_format", channels_last ? "NHWC" : "NCHW"}};
    ExpectOp("SpaceToDepth", attrs, {image}, {expected});
    ExpectOp("DepthToSpace", attrs, {expected}, {image});
  });
}

TEST(SpaceToBatch, MatchesThePlainLoopAndBatchToSpaceUndoesIt) {
  ForSeeds(48, [](Dice& dice) {
    const Shape block = dice.RollShape(dice.Roll(0, 2), 1);
    const Shape space = dice.RollShape(1 + block.rank() + dice.Roll(0, 1));
    Shape batched = space;
    batched[0] *= block.num_elements();
    Dims margins;
    for (int i = 0; i < block.rank(); ++i) {
      const int64_t before = dice.Roll(0, 3);
      batched[i + 1] = (before + space[i + 1] + block[i] - 1) / block[i] + dice.Roll(0, 1);
      margins.insert(margins.end(), {before, batched[i + 1] * block[i] - before - space[i + 1]});
    }
    const Array image = dice.RollArray(space);
    const Array expected = Rearranged(image, batched, [&](Dims index) -> std::optional<Dims> {
      int64_t phase = index[0] / space[0];
      index[0] %= space[0];
      for (int i = block.rank() - 1; i >= 0; phase /= block[i--]) {
        index[i + 1] = index[i + 1] * block[i] + phase % block[i] - margins[2 * i];
        if (index[i + 1] < 0 || index[i + 1] >= space[i + 1]) return std::nullopt;
      }
      return index;
    });
    ExpectOp("SpaceToBatchND", {}, {image, Int32s(block.dims()), Int64Pairs(margins)}, {expected});
    ExpectOp("BatchToSpaceND", {}, {expected, Int32s(block.dims()), Int64Pairs(margins)}, {image});
  });
}

TEST(Blocks, Errors) {
  const std::string image = "int32(1,1,1,3) [1 2 3]";
  const std::string x = "int32 [[1 2 3]]";
  const std::string none = "int32 [[0 0]]";
  ExpectCases({
      {"DepthToSpace", {image}, Fails("the depth 3 is not divisible by 4"), {{"block_size", 2}}},
      {"DepthToSpace", {image}, Fails("at least 2, not 0"), {{"block_size", 0}}},
      {"DepthToSpace", {image}, Fails("not divisible"), {{"block_size", int64_t{1} << 32}}},
      {"SpaceToDepth", {image}, Fails("the height 1 is not divisible by 2"), {{"block_size", 2}}},
      {"SpaceToDepth", {x}, Fails("must have rank 4"), {{"block_size", 2}}},
      {"SpaceToDepth", {image}, Fails("not 'HWCN'"), {{"block_size", 2}, {"data_format", "HWCN"}}},
      {"SpaceToBatchND", {x, "int32 [2]", none}, Fails("padded size 3 is not divisible by 2")},
      {"SpaceToBatchND", {x, "int32 [0]", none}, Fails("block_shape [0] must be positive")},
      {"SpaceToBatchND", {x, "int32 [1]", "int32 [[-1 0]]"}, Fails("must be non-negative")},
      {"SpaceToBatchND", {x, "int32 [1 1]", "int32 [[0 0] [0 0]]"}, Fails("at least rank 3")},
      {"BatchToSpaceND", {x, "int32 [2]", none}, Fails("batch size 1 is not divisible by 2")},
      {"BatchToSpaceND", {x, "int32 [1]", "int32 [[2 2]]"}, Fails("take 4 from axis 1")},
  });
}

}  // namespace
}  // namespace tracefn::internal
