#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

TEST(Scan, Cases) {
  const std::string x = "int32 [[1, 2, 3], [4, 5, -6]]";
  const Attrs both = {{"exclusive", true}, {"reverse", true}};
  ExpectCases({
      {"Cumsum", {x, "int32 -1"}, Gives({"int32 [[1, 3, 6], [4, 9, 3]]"})},
      {"Cumsum", {x, "int64 0"}, Gives({"int32 [[0, 0, 0], [1, 2, 3]]"}), {{"exclusive", true}}},
      {"Cumsum", {x, "int32 0"}, Gives({"int32 [[5, 7, -3], [4, 5, -6]]"}), {{"reverse", true}}},
      {"Cumprod", {x, "int32 1"}, Gives({"int32 [[6, 3, 1], [-30, -6, 1]]"}), both},
      {"Cumsum", {"float32 [1, inf, 2]", "int32 0"}, Gives({"float32 [inf, 2, 0]"}), both},
      {"Cumsum", {"float16 [2048, 1, 1]", "int32 0"}, Gives({"float16 [2048, 2048, 2050]"})},
      {"Cumsum", {"float32(2,0) []", "int32 1"}, Gives({"float32(2,0) []"})},
      {"Cumsum", {x, "int32 17"}, Fails("17")},
      {"Cumsum", {x, "int32 [0]"}, Fails("axis")},
  });
}

TEST(Scan, AlongTheMiddleOfAWideTensor) {
  constexpr int64_t kLength = 30;
  constexpr int64_t kInner = 300;
  const Array input = RandomArray(DType::kFloat32, {3, kLength, kInner}, 1);
  Array expected = input.Clone();
  const std::span<float> sums = expected.mutable_elements<float>();
  for (int64_t i = 0; i < input.size(); ++i) {
    if (i / kInner % kLength > 0) sums[i] += sums[i - kInner];
  }
  ExpectOp("Cumsum", {}, {input, Parse("int32 1")}, {expected});
}

}  // namespace
}  // namespace tracefn::internal
