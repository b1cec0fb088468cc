#include <algorithm>

#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

TEST(Where, Cases) {
  ExpectCases({
      {"Where",
       {"bool [[false true true] [true false false]]"},
       Gives({"int64 [[0 1] [0 2] [1 0]]"})},
      {"Where", {"float32 [-0.0 nan 0 2]"}, Gives({"int64 [[1] [3]]"})},
      {"Where", {"float16 [-0.0]"}, Gives({"int64(0,1) []"})},
      {"Where", {"bool true"}, Gives({"int64(1,0) []"})},
      {"Where", {"int32(2,0) []"}, Gives({"int64(0,2) []"})},
  });
}

TEST(Unique, Cases) {
  ExpectCases({
      {"Unique", {"string ['b' '' 'b']"}, Gives({"string ['b' '']", "int32 [0 1 0]"})},
      {"Unique", {"float32 [0 nan -0.0 nan]"}, Gives({"float32 [0 nan nan]", "int32 [0 1 0 2]"})},
      {"Unique", {"int32(0) []"}, Gives({"int32(0) []", "int32(0) []"})},
      {"UniqueWithCounts",
       {"bool [true false true]"},
       Gives({"bool [true false]", "int64 [0 1 0]", "int64 [2 1]"}),
       {{"out_idx", DType::kInt64}}},
      {"Unique", {"int32 [[1]]"}, Fails("must have rank 1")},
  });
}

TEST(Unique, MatchesALinearSearch) {
  ForSeeds(8, [](Dice& dice) {
    Dims values(dice.Roll(1, 256));
    Dims distinct;
    Dims numbers;
    Dims counts;
    for (int64_t& value : values) {
      value = dice.Roll(-100, 100);
      numbers.push_back(std::ranges::find(distinct, value) - distinct.begin());
      if (numbers.back() == std::ssize(distinct)) distinct.push_back(value);
      counts.resize(distinct.size());
      ++counts[numbers.back()];
    }
    ExpectOp("UniqueWithCounts", {}, {Int32s(values)},
             {Int32s(distinct), Int32s(numbers), Int32s(counts)});
  });
}

TEST(ListDiff, Cases) {
  ExpectCases({
      {"ListDiff",
       {"string ['a' 'b' 'a' 'c']", "string ['c' 'b' 'b']"},
       Gives({"string ['a' 'a']", "int32 [0 2]"})},
      {"ListDiff",
       {"float32 [0 nan]", "float32 [nan -0.0]"},
       Gives({"float32 [nan]", "int64 [1]"}),
       {{"out_idx", DType::kInt64}}},
      {"ListDiff", {"int32 [4]", "int32(0) []"}, Gives({"int32 [4]", "int32 [0]"})},
      {"ListDiff", {"int32 [4]", "int32 4"}, Fails("must have rank 1")},
  });
}

TEST(InvertPermutation, Cases) {
  ExpectCases({
      {"InvertPermutation", {"int64 [2 0 1]"}, Gives({"int64 [1 2 0]"})},
      {"InvertPermutation", {"int32 [0 2]"}, Fails("x[1] = 2 is not in [0, 2)")},
      {"InvertPermutation", {"int32 [1 0 1]"}, Fails("1 is duplicated in the input, at 0 and 2")},
  });
}

TEST(SortedSearch, Cases) {
  const std::string sorted = "float32 [[1 3 3 9] [0 0 0 0]]";
  const std::string values = "float32 [[3 10 nan] [-1 0 1]]";
  const Attrs boundaries = {{"boundaries", std::vector<float>{0, 1.5, 1.5}}};
  ExpectCases({
      {"LowerBound", {sorted, values}, Gives({"int32 [[1 4 0] [0 0 4]]"})},
      {"UpperBound",
       {sorted, values},
       Gives({"int64 [[3 4 4] [0 4 4]]"}),
       {{"out_type", DType::kInt64}}},
      {"UpperBound", {"int8(1,0) []", "int8 [[1]]"}, Gives({"int32 [[0]]"})},
      {"LowerBound", {sorted, "float32 [[1]]"}, Fails("same number of rows")},
      {"Bucketize", {"float64 [[-1 0] [1.5 nan]]"}, Gives({"int32 [[0 1] [3 3]]"}), boundaries},
      {"Bucketize", {"int64 [1 2]"}, Gives({"int32 [1 3]"}), boundaries},
      {"Bucketize",
       {"int32 1"},
       Fails("boundaries[1] = 1 follows 2"),
       {{"boundaries", std::vector<float>{2, 1}}}},
  });
}

}  // namespace
}  // namespace tracefn::internal
