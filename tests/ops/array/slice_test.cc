#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

TEST(Slice, MatchesThePlainLoop) {
  ForSeeds(36, [](Dice& dice) {
    const Array input = dice.RollArray(dice.RollShape(dice.Roll(0, 4)));
    Dims begin;
    Dims size;
    Dims kept;
    for (const int64_t dim : input.shape().dims()) {
      begin.push_back(dice.Roll(0, dim / 2));
      size.push_back(dice.Roll(0, 1) == 0 ? -1 : dice.Roll(dim / 2, dim - begin.back()));
      kept.push_back(size.back() == -1 ? dim - begin.back() : size.back());
    }
    const Array expected = Rearranged(input, kept, [&](Dims index) {
      for (size_t k = 0; k < index.size(); ++k) index[k] += begin[k];
      return index;
    });
    ExpectOp("Slice", {}, {input, Int32s(begin), Int32s(size)}, {expected});
  });
}

TEST(Slice, Errors) {
  const std::string x = "int32 [1 2 3]";
  ExpectCases({
      {"Slice", {x, "int32 [4]", "int32 [0]"}, Fails("Expected begin[0] in [0, 3], but got 4")},
      {"Slice", {x, "int32 [-1]", "int32 [1]"}, Fails("but got -1")},
      {"Slice", {x, "int32 [1]", "int32 [3]"}, Fails("Expected size[0] in [0, 2], but got 3")},
      {"Slice", {x, "int32 [1]", "int32 [-2]"}, Fails("but got -2")},
      {"Slice", {x, "int64 [1]", "int64 [9223372036854775807]"}, Fails("Expected size[0]")},
      {"Slice", {x, "int32 [0 0]", "int32 [1 1]"}, Fails("begin has shape [2]")},
  });
}

// The positions of Python's range(dim)[begin:end:stride], found by walking.
Dims Walk(int64_t dim, std::optional<int64_t> begin, std::optional<int64_t> end, int64_t stride) {
  const auto wrap = [&](int64_t i) { return i < 0 ? i + dim : i; };
  const int64_t direction = stride > 0 ? 1 : -1;
  Dims passed;
  for (int64_t i = stride > 0 ? 0 : dim - 1; i >= 0 && i < dim; i += direction) {
    if (begin && (i - wrap(*begin)) * direction < 0) continue;
    if (!end || (wrap(*end) - i) * direction > 0) passed.push_back(i);
  }
  Dims taken;
  for (size_t i = 0; i < passed.size(); i += std::abs(stride)) taken.push_back(passed[i]);
  return taken;
}

TEST(StridedSlice, MatchesPythonsRanges) {
  ForSeeds(120, [](Dice& dice) {
    const Array input = dice.RollArray(dice.RollShape(dice.Roll(1, 3)));
    const int begin_mask = dice.Roll(0, 7);
    const int end_mask = dice.Roll(0, 7) | dice.Roll(0, 7);
    Dims begin;
    Dims end;
    Dims strides;
    Dims kept;
    std::vector<Dims> walks;
    for (int k = 0; k < input.shape().rank(); ++k) {
      begin.push_back(dice.Roll(-6, 6));
      end.push_back(dice.Roll(-6, 6));
      strides.push_back(std::array{1, 1, 2, 3, -1, -2}[dice.Roll(0, 5)]);
      const auto unless = [k](int mask, int64_t bound) {
        return (mask >> k & 1) != 0 ? std::nullopt : std::optional(bound);
      };
      walks.push_back(Walk(input.shape()[k], unless(begin_mask, begin[k]), unless(end_mask, end[k]),
                           strides[k]));
      kept.push_back(std::ssize(walks[k]));
    }
    const Array expected = Rearranged(input, kept, [&](Dims index) {
      for (size_t k = 0; k < index.size(); ++k) index[k] = walks[k][index[k]];
      return index;
    });
    ExpectOp("StridedSlice", {{"begin_mask", begin_mask}, {"end_mask", end_mask}},
             {input, Int32s(begin), Int32s(end), Int32s(strides)}, {expected});
  });
}

TEST(StridedSlice, Cases) {
  const std::string x = "int32 [[1 2 3] [4 5 6]]";
  const std::string ones = "int32 [1 1 1]";
  const Attrs index = {{"shrink_axis_mask", 1}};
  ExpectCases({
      {"StridedSlice",
       {x, "int32 [-1]", "int32 [0]", "int32 [1]"},
       Gives({"int32 [4 5 6]"}),
       index},
      // x[..., 1, None]
      {"StridedSlice",
       {x, ones, ones, ones},
       Gives({"int32 [[2] [5]]"}),
       {{"ellipsis_mask", 1}, {"shrink_axis_mask", 2}, {"new_axis_mask", 4}}},
      // x[1, ..., 1], where the ellipsis stands for nothing.
      {"StridedSlice",
       {x, ones, ones, ones},
       Gives({"int32 5"}),
       {{"ellipsis_mask", 2}, {"shrink_axis_mask", 5}}},
      // A new axis outranks an index.
      {"StridedSlice",
       {"int32 7", "int32 [0]", "int32 [0]", "int32 [0]"},
       Gives({"int32 [7]"}),
       {{"new_axis_mask", 1}, {"shrink_axis_mask", 1}}},
      {"StridedSlice",
       {x, "int64 [9223372036854775807]", "int64 [-9223372036854775808]",
        "int64 [-9223372036854775808]"},
       Gives({"int32 [[4 5 6]]"})},
      {"StridedSlice",
       {x, "int32 [3]", "int32 [4]", "int32 [1]"},
       Fails("slice index 3 of dimension 0 out of bounds."),
       index},
      {"StridedSlice", {x, "int32 [0]", "int32 [1]", "int32 [-1]"}, Fails("only stride 1"), index},
      {"StridedSlice",
       {x, "int32 [0]", "int32 [1]", "int32 [0]"},
       Fails("strides[0] must be non-zero")},
      {"StridedSlice", {x, ones, ones, ones}, Fails("input has only 2 dims")},
      {"StridedSlice", {x, ones, ones, ones}, Fails("Multiple ellipses"), {{"ellipsis_mask", 3}}},
      {"StridedSlice", {x, ones, ones, "int32 [1]"}, Fails("1D equal size tensors")},
  });
}

TEST(StridedSliceGrad, Cases) {
  const std::string op = "StridedSliceGrad";
  ExpectCases({
      {op,
       {"int32 [5]", "int32 [3]", "int32 [0]", "int32 [-2]", "float32 [1 2]"},
       Gives({"float32 [0 2 0 1 0]"})},
      {op,
       {"int64 [2 2]", "int64 [1]", "int64 [2]", "int64 [1]", "int8 [1 2]"},
       Gives({"int8 [[0 0] [1 2]]"}),
       {{"shrink_axis_mask", 1}}},
      {op,
       {"int32 [2]", "int32 [0]", "int32 [2]", "int32 [1]", "string ['a' 'b']"},
       Gives({"string ['a' 'b']"})},
      {op,
       {"int32 [2]", "int32 [1]", "int32 [1]", "int32 [1]", "float32(0) []"},
       Gives({"float32 [0 0]"})},
      {op,
       {"int32 [2]", "int32 [0]", "int32 [2]", "int32 [1]", "float32 [1]"},
       Fails("shape of dy was [1] instead of [2]")},
      {op, {"int32 [-2]", "int32 [0]", "int32 [2]", "int32 [1]", "float32 [1]"}, Fails("-2")},
  });
}

}  // namespace
}  // namespace tracefn::internal
