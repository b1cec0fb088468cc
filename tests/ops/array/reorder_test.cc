#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

TEST(Transpose, MatchesThePlainLoop) {
  ForSeeds(48, [](Dice& dice) {
    const Array input = dice.RollArray(dice.RollShape(dice.Roll(0, 5)));
    const Dims permutation = dice.RollPermutation(input.shape().rank());
    Dims dims;
    for (const int64_t axis : permutation) dims.push_back(input.shape().dims()[axis]);
    const Array expected = Rearranged(input, dims, [&](const Dims& index) {
      Dims source = index;
      for (size_t k = 0; k < index.size(); ++k) source[permutation[k]] = index[k];
      return source;
    });
    ExpectOp("Transpose", {}, {input, Int32s(permutation)}, {expected});
  });
}

TEST(Reverse, MatchesThePlainLoop) {
  ForSeeds(24, [](Dice& dice) {
    const Shape shape = dice.RollShape(dice.Roll(0, 4));
    const Array input = dice.RollArray(shape);
    Dims axes = dice.RollPermutation(shape.rank());
    axes.resize(dice.Roll(shape.rank() / 2, shape.rank()));
    const Array expected = Rearranged(input, shape, [&](Dims index) {
      for (const int64_t axis : axes) index[axis] = shape.dims()[axis] - 1 - index[axis];
      return index;
    });
    ExpectOp("ReverseV2", {}, {input, Int32s(axes)}, {expected});
  });
}

TEST(ReverseSequence, MatchesThePlainLoop) {
  ForSeeds(24, [](Dice& dice) {
    const Shape shape = dice.RollShape(dice.Roll(2, 4));
    const Array input = dice.RollArray(shape);
    const Dims axes = dice.RollPermutation(shape.rank());
    Dims lengths(shape.dims()[axes[1]]);
    for (int64_t& length : lengths) length = dice.Roll(0, shape.dims()[axes[0]]);
    const Array expected = Rearranged(input, shape, [&](Dims index) {
      const int64_t length = lengths[index[axes[1]]];
      if (index[axes[0]] < length) index[axes[0]] = length - 1 - index[axes[0]];
      return index;
    });
    ExpectOp("ReverseSequence", {{"seq_dim", axes[0]}, {"batch_dim", axes[1]}},
             {input, Int32s(lengths)}, {expected});
  });
}

TEST(Roll, MatchesThePlainLoop) {
  ForSeeds(24, [](Dice& dice) {
    const Shape shape = dice.RollShape(dice.Roll(1, 4));
    const Array input = dice.RollArray(shape);
    Dims axes(dice.Roll(0, 4));
    Dims shifts;
    for (int64_t& axis : axes) {
      axis = dice.Roll(0, shape.rank() - 1);
      shifts.push_back(dice.Roll(-7, 7));
    }
    const Array expected = Rearranged(input, shape, [&](Dims index) {
      for (size_t i = 0; i < axes.size(); ++i) {
        const int64_t dim = shape.dims()[axes[i]];
        index[axes[i]] = (index[axes[i]] - shifts[i] + 7 * dim) % dim;
      }
      return index;
    });
    ExpectOp("Roll", {}, {input, Int32s(shifts), Int32s(axes)}, {expected});
  });
}

TEST(Reorder, Cases) {
  const std::string x = "int32 [[1 2 3]]";
  ExpectCases({
      {"Transpose", {x, "int64 [-1 0]"}, Gives({"int32 [[1] [2] [3]]"})},
      {"Transpose", {x, "int32 [0 29]"}, Fails("perm = 29 is not in [-2, 2)")},
      {"Transpose", {x, "int32 [1 1]"}, Fails("axis 1 comes more than once")},
      {"Transpose", {x, "int32 [0]"}, Fails("perm has shape [1], but 2 dimensions")},
      {"ReverseV2", {x, "int32 [-1]"}, Gives({"int32 [[3 2 1]]"})},
      {"ReverseV2", {x, "int32 [1 -1]"}, Fails("axis 1 comes more than once")},
      {"ReverseV2", {x, "int32 [2]"}, Fails("axis = 2")},
      {"ReverseSequence",
       {x, "int64 [4]"},
       Fails("seq_lengths[0] = 4 is not in [0, 4)"),
       {{"seq_dim", 1}}},
      {"ReverseSequence", {x, "int64 [1 1]"}, Fails("but has shape [2]"), {{"seq_dim", 1}}},
      {"ReverseSequence", {x, "int64 [1]"}, Fails("must be different axes"), {{"seq_dim", 0}}},
      {"Roll", {x, "int64 -9223372036854775808", "int32 -1"}, Gives({"int32 [[3 1 2]]"})},
      {"Roll", {x, "int32 1", "int32 2"}, Fails("axis = 2")},
      {"Roll", {x, "int32 [1 1]", "int32 [0]"}, Fails("shapes [2] and [1]")},
  });
}

}  // namespace
}  // namespace tracefn::internal
