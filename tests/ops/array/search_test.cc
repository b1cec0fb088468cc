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

}  // namespace
}  // namespace tracefn::internal
