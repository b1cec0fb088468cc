#include "tracefn/ops/simd/softmax.h"

#include <cmath>

#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

// For a float32 matrix, in double precision.
Array Reference(const Array& logits, bool log) {
  Array result = logits.Clone();
  const int64_t length = logits.shape()[1];
  for (int64_t first = 0; first < logits.size(); first += length) {
    const std::span<float> row = result.mutable_elements<float>().subspan(first, length);
    const double largest = std::ranges::max(row);
    double sum = 0;
    for (const float x : row) sum += std::exp(x - largest);
    for (float& x : row) {
      x = static_cast<float>(log ? x - largest - std::log(sum) : std::exp(x - largest) / sum);
    }
  }
  return result;
}

void ExpectLoopsMatchReference(const Array& logits) {
  const int64_t rows = logits.shape()[0];
  const int64_t length = logits.shape()[1];
  for (const bool log : {false, true}) {
    SCOPED_TRACE(fmt::format("log = {}, shape {}", log, logits.shape()));
    const Array expected = Reference(logits, log);
    ForEachSimdTarget([&] {
      const SoftmaxRows loop = log ? ChooseLogSoftmax(length) : ChooseSoftmax(length);
      Array apart(DType::kFloat32, logits.shape());
      loop(logits.elements<float>().data(), rows, length, apart.mutable_elements<float>().data());
      EXPECT_TRUE(Matches(apart, expected, {.relative = 2e-6, .absolute = log ? 1e-6 : 0}));
      Array in_place = logits.Clone();
      float* elements = in_place.mutable_elements<float>().data();
      loop(elements, rows, length, elements);
      EXPECT_TRUE(Matches(in_place, apart));
    });
  }
}

TEST(Softmax, MatchesTheReference) {
  for (int64_t length = 1; length <= 35; ++length) {
    ExpectLoopsMatchReference(RandomArray(DType::kFloat32, {11, length}, 1, -5, 5));
  }
  ExpectLoopsMatchReference(RandomArray(DType::kFloat32, {5, 1000}, 2, 1000, 1010));
  ExpectLoopsMatchReference(RandomArray(DType::kFloat32, {1, 50'001}, 3, -1010, -1000));
}

TEST(Softmax, SpecialValuesInAnyPlaceStayInTheirRow) {
  for (const int64_t length : {1, 3, 10, 16, 37}) {
    for (const float special : {-INFINITY, INFINITY, NAN, -1e9F}) {
      Array logits = RandomArray(DType::kFloat32, {length + 1, length}, 4);
      for (int64_t i = 0; i < length; ++i)
        logits.mutable_elements<float>()[i * length + i] = special;
      ExpectLoopsMatchReference(logits);
    }
  }
}

TEST(Softmax, Cases) {
  for (const std::string dtype : {"float32", "float64", "float16", "bfloat16"}) {
    ExpectCases({
        {"Softmax",
         {dtype + " [[[7, -inf, 7], [-inf, -inf, -inf], [1, inf, 1], [1, 1, nan]]]"},
         Gives({dtype + " [[[0.5, 0, 0.5], [nan, nan, nan], [nan, nan, nan], [nan, nan, nan]]]"})},
        {"LogSoftmax", {dtype + " [-inf, 256, 0]"}, Gives({dtype + " [-inf, 0, -256]"})},
    });
  }
  ExpectCases({
      {"LogSoftmax",
       {"float64 [0, 1]"},
       Gives({"float64 [-1.3132616875182228, -0.3132616875182228]"}, {.relative = 1e-15})},
      {"Softmax", {"float32(2,0) []"}, Gives({"float32(2,0) []"})},
      {"Softmax", {"float32 1"}, Fails("logits")},
  });
}

TEST(Softmax, EnoughRowsForThreads) {
  const Array logits = RandomArray(DType::kFloat32, {3001, 10}, 5);
  ExpectOp("Softmax", {}, {logits}, {Reference(logits, false)}, {.relative = 2e-6});
}

}  // namespace
}  // namespace tracefn::internal
