#include <cmath>
#include <numeric>

#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

TEST(TopK, Cases) {
  ExpectCases({
      {"TopKV2",
       {"float32 [[1, 5, 5, -2], [-0.0, -1, 0, 3]]", "int32 3"},
       Gives({"float32 [[5, 5, 1], [3, -0.0, 0]]", "int32 [[1, 2, 0], [3, 0, 2]]"})},
      {"TopKV2",
       {"float16 [1, nan, inf, nan]", "int32 3"},
       Gives({"float16 [nan, nan, inf]", "int32 [1, 3, 2]"})},
      {"TopKV2",
       {"uint64 [1, 18446744073709551615]", "int32 1"},
       Gives({"uint64 [18446744073709551615]", "int32 [1]"})},
      {"TopKV2", {"int32 [[1, 2]]", "int32 0"}, Gives({"int32(1,0) []", "int32(1,0) []"})},
      {"TopKV2", {"int32 [1, 2]", "int32 3"}, Fails("Had 2, needed 3")},
      {"TopKV2", {"int32 [1, 2]", "int32 -1"}, Fails("Need k >= 0, got -1")},
      {"TopK", {"int8 [1, 3, 2]"}, Gives({"int8 [3, 2]", "int32 [1, 2]"}), {{"k", 2}}},
      {"TopKV2",
       {"int8 [[1, 3], [4, 2]]", "int16 1"},
       Gives({"int8 [[3], [4]]", "int64 [[1], [0]]"}),
       {{"index_type", DType::kInt64}}},
      {"TopKV2",
       {"int8 [1, 3]", "int64 2"},
       Gives({"int8 [3, 1]", "int16 [1, 0]"}),
       {{"index_type", DType::kInt16}}},
      {"TopKV2",
       {"int8(0,40000) []", "int32 1"},
       Fails("int16 cannot index"),
       {{"index_type", DType::kInt16}}},
      {"TopKV2", {"int32 1", "int32 1"}, Fails("input")},
  });
}

TEST(TopK, MatchesAStableSort) {
  constexpr int32_t kRows = 24;
  constexpr int32_t kLength = 700;
  Array input = RandomArray(DType::kInt32, {kRows, kLength}, 1, -100, 100);
  std::ranges::sort(input.mutable_elements<int32_t>().first(kLength));  // each beats the bar
  for (const int32_t k : {1, 5, 100, kLength}) {
    std::vector<int32_t> values;
    std::vector<int32_t> indices;
    for (int64_t r = 0; r < kRows; ++r) {
      const int32_t* row = &input.elements<int32_t>()[r * kLength];
      std::vector<int32_t> order(kLength);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](int32_t a, int32_t b) { return row[a] > row[b]; });
      for (const int32_t index : std::span(order).first(k)) {
        indices.push_back(index);
        values.push_back(row[index]);
      }
    }
    ExpectOp("TopKV2", {}, {input, MakeScalar(k)},
             {MakeArray<int32_t>({kRows, k}, values), MakeArray<int32_t>({kRows, k}, indices)});
  }
}

TEST(TopK, FindsAWinnerAnywhereAmongLosingFloats) {
  constexpr int32_t kLength = 150;
  for (const float winner : {2.0F, NAN}) {
    std::vector<float> input(size_t{kLength} * kLength, 1);
    std::vector<int32_t> indices(kLength);
    std::iota(indices.begin(), indices.end(), 0);
    for (const int32_t row : indices) input[row * kLength + row] = winner;
    ExpectOp("TopKV2", {}, {MakeArray<float>({kLength, kLength}, input), MakeScalar(int32_t{1})},
             {MakeArray<float>({kLength, 1}, std::vector(kLength, winner)),
              MakeArray<int32_t>({kLength, 1}, indices)});
  }
}

}  // namespace
}  // namespace tracefn::internal
