#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

TEST(Tile, MatchesThePlainLoop) {
  ForSeeds(24, [](Dice& dice) {
    const Array input = dice.RollArray(dice.RollShape(dice.Roll(0, 3)));
    const Shape multiples = dice.RollShape(input.shape().rank());
    Shape shape = input.shape();
    for (int k = 0; k < shape.rank(); ++k) shape[k] *= multiples[k];
    const Array expected = Rearranged(input, shape, [&](Dims index) {
      for (int k = 0; k < shape.rank(); ++k) index[k] %= input.shape()[k];
      return index;
    });
    ExpectOp("Tile", {}, {input, Int32s(multiples.dims())}, {expected});
  });
}

TEST(BroadcastTo, MatchesThePlainLoop) {
  ForSeeds(24, [](Dice& dice) {
    const Shape shape = dice.RollShape(dice.Roll(1, 4));
    const int added = dice.Roll(0, 1);
    Dims dims(shape.dims().begin() + added, shape.dims().end());
    for (int64_t& dim : dims) dim = dice.Roll(0, 1) == 0 ? 1 : dim;
    const Array input = dice.RollArray(dims);
    const Array expected = Rearranged(input, shape, [&](const Dims& index) {
      Dims source = dims;
      for (size_t k = 0; k < dims.size(); ++k) source[k] = index[added + k] % dims[k];
      return source;
    });
    ExpectOp("BroadcastTo", {}, {input, Int32s(shape.dims())}, {expected});
  });
}

TEST(Fill, Cases) {
  ExpectCases({
      {"Fill", {"int32 [1 2]", "string 'a'"}, Gives({"string [['a' 'a']]"})},
      {"Fill", {"int64(0) []", "float64 2"}, Gives({"float64 2"})},
      {"Fill", {"int32 2", "int32 [7]"}, Gives({"int32 [7 7]"})},
      {"Fill", {"int32 [2 -19]", "int32 0"}, Fails("-19")},
      {"Fill", {"int32 [2]", "int32 [1 2]"}, Fails("value must be a scalar")},
      {"Fill", {"int64 [1000000000 1000000]", "int32 0"}, Fails("bytes")},
      {"ZerosLike", {"float32 [nan -1]"}, Gives({"float32 [0 0]"})},
      {"ZerosLike", {"string ['a']"}, Gives({"string ['']"})},
      {"OnesLike", {"bfloat16 [5 6]"}, Gives({"bfloat16 [1 1]"})},
      {"OnesLike", {"bool false"}, Gives({"bool true"})},
      {"Tile", {"int32 [1]", "int32 [-37]"}, Fails("Expected multiples[0] >= 0, but got -37")},
      {"Tile", {"int32 [1]", "int32 [1 1]"}, Fails("multiples has shape [2]")},
      {"Tile", {"int32 [1 2 3 4]", "int64 [4611686018427387904]"}, Fails("too many elements")},
      {"BroadcastTo", {"int32 [1 2]", "int32 [1]"}, Fails("shape [2] to tensor of shape [1]")},
      {"BroadcastTo", {"int32 [[1]]", "int32 [1]"}, Fails("shape [1,1] to tensor of shape [1]")},
  });
}

TEST(OneHot, Cases) {
  const std::string on = "int32 7";
  const std::string off = "int32 1";
  ExpectCases({
      {"OneHot", {"int64 [1 -1 2]", "int32 2", on, off}, Gives({"int32 [[1 7] [1 1] [1 1]]"})},
      {"OneHot",
       {"int8 [1 -1 0]", "int32 2", on, off},
       Gives({"int32 [[1 1 7] [7 1 1]]"}),
       {{"axis", 0}}},
      {"OneHot", {"uint8 1", "int32 2", "string 'y'", "string 'n'"}, Gives({"string ['n' 'y']"})},
      {"OneHot", {"int32 [1]", "int32 0", on, off}, Gives({"int32(1,0) []"})},
      {"OneHot", {"int32 [1]", "int32 -3", on, off}, Fails("depth must be non-negative, got: -3")},
      {"OneHot", {"int32 [1]", "int32 2", on, off}, Fails("but got -2"), {{"axis", -2}}},
      {"OneHot", {"int32 [1]", "int32 2", on, "int32(0) []"}, Fails("off_value must be a scalar")},
  });
}

}  // namespace
}  // namespace tracefn::internal
