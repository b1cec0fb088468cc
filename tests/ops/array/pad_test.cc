#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

// Pads a random array. `source` maps a position along an axis of size `dim`, which is negative in
// the leading border, to one inside or to none.
void ExpectRandomPad(Dice& dice, std::string_view op, const Attrs& attrs, int most_past_dim,
                     const std::function<std::optional<int64_t>(int64_t, int64_t)>& source) {
  const Array input = dice.RollArray(dice.RollShape(dice.Roll(0, 3), most_past_dim < 0 ? 1 : 0));
  Shape shape = input.shape();
  Dims paddings;
  for (int i = 0; i < 2 * shape.rank(); ++i) {
    paddings.push_back(dice.Roll(0, 2) == 0 ? 0
                                            : dice.Roll(0, input.shape()[i / 2] + most_past_dim));
    shape[i / 2] += paddings[i];
  }
  const Array expected = Rearranged(input, shape, [&](Dims index) -> std::optional<Dims> {
    for (int k = 0; k < shape.rank(); ++k) {
      const std::optional<int64_t> inside = source(index[k] - paddings[2 * k], input.shape()[k]);
      if (!inside) return std::nullopt;
      index[k] = *inside;
    }
    return index;
  });
  ExpectOp(op, attrs, {input, Int64Pairs(paddings)}, {expected});
}

TEST(Pad, MatchesThePlainLoop) {
  ForSeeds(36, [](Dice& dice) {
    ExpectRandomPad(dice, "Pad", {}, 2, [](int64_t i, int64_t dim) {
      return i >= 0 && i < dim ? std::optional(i) : std::nullopt;
    });
    ExpectRandomPad(dice, "MirrorPad", {{"mode", "REFLECT"}}, -1, [](int64_t i, int64_t dim) {
      return i < 0 ? -i : i < dim ? i : 2 * dim - 2 - i;
    });
    ExpectRandomPad(dice, "MirrorPad", {{"mode", "SYMMETRIC"}}, 0, [](int64_t i, int64_t dim) {
      return i < 0 ? -i - 1 : i < dim ? i : 2 * dim - 1 - i;
    });
  });
}

TEST(Pad, Cases) {
  const std::string x = "int32 [1 2]";
  ExpectCases({
      {"PadV2",
       {"string [['a']]", "int32 [[1 0] [0 1]]", "string '-'"},
       Gives({"string [['-' '-'] ['a' '-']]"})},
      {"PadV2", {"int32(0) []", "int32 [[0 1]]", "int32 5"}, Gives({"int32 [5]"})},
      {"PadV2", {x, "int32 [[0 1]]", x}, Fails("constant_values must have rank 0")},
      {"Pad", {x, "int32 [[0 -11]]"}, Fails("must be non-negative, but are [0,-11]")},
      {"Pad", {x, "int32 [0 1]"}, Fails("must be a matrix with 2 columns")},
      {"Pad", {x, "int32 [[0 1] [0 1]]"}, Fails("paddings has shape [2,2]")},
      {"Pad", {x, "int64 [[9223372036854775807 9223372036854775807]]"}, Fails("too many elements")},
      {"MirrorPad", {x, "int32 [[0 2]]"}, Fails("less than the dimension"), {{"mode", "REFLECT"}}},
      {"MirrorPad", {x, "int32 [[3 0]]"}, Fails("no greater than"), {{"mode", "SYMMETRIC"}}},
      {"MirrorPad", {x, "int32 [[0 0]]"}, Fails("not 'WRAP'"), {{"mode", "WRAP"}}},
      {"MatrixBandPart", {x, "int32 0", "int32 0"}, Fails("at least rank 2")},
      {"MatrixBandPart", {"int32 [[1 2]]", "int32 2", "int32 0"}, Fails("num_lower = 2")},
      {"MatrixBandPart", {"int32 [[1 2]]", "int32 0", "int32 3"}, Fails("num_upper = 3")},
  });
}

TEST(MatrixBandPart, MatchesThePlainLoop) {
  ForSeeds(36, [](Dice& dice) {
    const Shape shape = dice.RollShape(3);
    const Array input = dice.RollArray(shape);
    const int lower = dice.Roll(-1, shape[1]);
    const int upper = dice.Roll(-1, shape[2]);
    const Array expected = Rearranged(input, shape, [&](const Dims& index) {
      const int64_t above = index[2] - index[1];
      const bool in_band = (lower < 0 || -above <= lower) && (upper < 0 || above <= upper);
      return in_band ? std::optional(index) : std::nullopt;
    });
    ExpectOp("MatrixBandPart", {}, {input, Int32(lower), Int32(upper)}, {expected});
  });
}

}  // namespace
}  // namespace tracefn::internal
