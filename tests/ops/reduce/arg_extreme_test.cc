#include <cmath>

#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

Array Search(const OpDef& op, const Array& input, int32_t axis, int threads = 1) {
  const Array inputs[] = {input, MakeScalar(axis)};
  return RunEager(op, {}, inputs, {.threads = threads}).value()[0];
}

// Along the middle one of three axes.
template <typename T>
Array Reference(const OpDef& op, const Array& input) {
  const int64_t length = input.shape()[1];
  const int64_t inner = input.shape()[2];
  Array result(DType::kInt64, {input.shape()[0], inner});
  for (int64_t i = 0; i < result.size(); ++i) {
    const T* column = input.elements<T>().data() + i / inner * length * inner + i % inner;
    double best = -INFINITY;
    for (int64_t r = 0; r < length; ++r) {
      const double x = &op == &kArgMax ? column[r * inner] : -column[r * inner];
      if (r == 0 || x > best) result.mutable_elements<int64_t>()[i] = r;
      if (x > best) best = x;
    }
  }
  return result;
}

TEST(ArgExtreme, Cases) {
  ExpectCases({
      {"ArgMax", {"float32 [[1, 5, 5], [7, 2, 7]]", "int32 -1"}, Gives({"int64 [1, 0]"})},
      {"ArgMin",
       {"int32 [[1, 5, 7], [7, 2, 7]]", "int64 0"},
       Gives({"int32 [0, 1, 0]"}),
       {{"output_type", DType::kInt32}}},
      {"ArgMax",
       {"bool [false, true, true]", "int32 0"},
       Gives({"int16 1"}),
       {{"output_type", DType::kInt16}}},
      {"ArgMax",
       {"float32 [[nan, 1, 3], [nan, nan, nan], [nan, -inf, -inf], [-1, -0.0, 0]]", "int32 1"},
       Gives({"int64 [2, 0, 0, 1]"})},
      {"ArgMin", {"float16 [nan, 1, 3]", "int32 0"}, Gives({"int64 1"})},
      {"ArgMax", {"float32(0,2) []", "int32 1"}, Gives({"int64(0) []"})},
      {"ArgMax", {"float32(2,0) []", "int32 1"}, Fails("Reduction axis 1 is empty in shape [2,0]")},
      {"ArgMax", {"float32 [1]", "int32 7"}, Fails("7")},
      {"ArgMax", {"float32 [1]", "int32 [0]"}, Fails("dimension")},
  });
}

TEST(ArgExtreme, RefusesAnOutputTypeThatIsTooNarrow) {
  ExpectOpFails("ArgMax", {{"output_type", DType::kInt16}},
                {RandomArray(DType::kInt8, {32769}, 1), Parse("int32 0")}, "int16 cannot index");
}

TEST(ArgExtreme, MatchesTheReferenceAmongTiesAndNaN) {
  const Shape shapes[] = {{300, 1, 1},  {9, 10, 1}, {9, 16, 1},  {9, 37, 1},
                          {9, 1100, 1}, {2, 20, 3}, {2, 20, 16}, {2, 9, 275}};
  for (const Shape& shape : shapes) {
    const auto spread = static_cast<double>(shape[1]);
    const Array ints = RandomArray(DType::kInt32, shape, 1, -spread / 3, spread / 3);
    Array floats(DType::kFloat32, shape);
    std::ranges::transform(ints.elements<int32_t>(), floats.mutable_elements<float>().begin(),
                           [](int32_t x) { return x % 5 == 1 ? NAN : static_cast<float>(x); });
    for (const OpDef* op : {&kArgMax, &kArgMin}) {
      SCOPED_TRACE(fmt::format("{} of {}", op->name, shape));
      EXPECT_TRUE(Matches(Search(*op, ints, 1), Reference<int32_t>(*op, ints)));
      const Array expected = Reference<float>(*op, floats);
      ForEachSimdTarget([&] { EXPECT_TRUE(Matches(Search(*op, floats, 1), expected)); });
    }
  }
}

TEST(ArgExtreme, ThreadsFindTheFirstOfEqualsInOneLongRow) {
  Array input = RandomArray(DType::kFloat32, {400'003}, 2);
  const std::span<float> elements = input.mutable_elements<float>();
  std::fill_n(elements.begin(), 10'000, NAN);
  elements[123'457] = elements[300'000] = 2;
  elements.back() = -2;
  EXPECT_TRUE(Matches(Search(kArgMax, input, 0, 2), Parse("int64 123457")));
  EXPECT_TRUE(Matches(Search(kArgMin, input, 0, 2), Parse("int64 400002")));
}

}  // namespace
}  // namespace tracefn::internal
