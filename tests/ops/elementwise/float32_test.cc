// The vector kernels against libm in double precision, on every target.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "tracefn/ops/simd/elementwise.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using enum Operation;
using Limits = std::numeric_limits<float>;

std::vector<float> SpecialValues() {
  std::vector<float> values;
  for (const float x : {0.F,
                        Limits::denorm_min(),
                        1e-40F,
                        Limits::min(),
                        1e-10F,
                        0.1F,
                        0.49999997F,
                        0.5F,
                        0.99999994F,
                        1.F,
                        1.0000001F,
                        1.5F,
                        1.5707964F,
                        2.F,
                        2.5F,
                        3.F,
                        3.1415927F,
                        6.F,
                        7.F,
                        10.F,
                        88.72F,
                        88.73F,
                        89.41F,
                        89.42F,
                        103.F,
                        12000.F,
                        8388607.5F,
                        8388609.F,
                        1e10F,
                        1e30F,
                        Limits::max(),
                        Limits::infinity(),
                        Limits::quiet_NaN()}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

// The special values, floats of every exponent, and more of those near 1.
std::vector<float> Sweep() {
  std::vector<float> values = SpecialValues();
  for (uint64_t bits = 0; bits < uint64_t{1} << 32; bits += 400009) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (int i = -4000; i <= 4000; ++i) values.push_back(static_cast<float>(i) * 0.002713F);
  return values;
}

// Zeros and infinities must be exact, signs included.
bool IsWithinUlps(float actual, double expected, double ulps) {
  const auto rounded = static_cast<float>(expected);
  if (std::isnan(expected)) return std::isnan(actual);
  if (ulps == 0 || expected == 0 || std::isinf(rounded)) {
    return std::bit_cast<uint32_t>(actual) == std::bit_cast<uint32_t>(rounded);
  }
  return std::abs(actual - expected) <=
         ulps * std::ldexp(1.0, std::max(std::ilogb(expected), -126) - 23);
}

// A bool result is returned as 0 or 1.
std::vector<float> Compute(Operation operation, const float* x, const float* y, size_t count,
                           unsigned repeated = 0) {
  const void* const inputs[] = {x, y};
  std::vector<float> floats(count);
  std::vector<uint8_t> bools(count);
  void* const output = GivesBool(operation) ? static_cast<void*>(bools.data()) : floats.data();
  Float32Row(operation)(inputs, output, count, repeated);
  return GivesBool(operation) ? std::vector<float>(bools.begin(), bools.end()) : floats;
}

struct Reference {
  const char* name;
  Operation operation;
  double ulps;
  double (*function)(double x, double y);
};

#define REFERENCE(operation, ulps, ...)                                           \
  Reference {                                                                     \
    #operation, operation, ulps,                                                  \
        [](double x, [[maybe_unused]] double y) -> double { return __VA_ARGS__; } \
  }

double Rounded(double x) { return static_cast<float>(x); }

double FloorMod(double x, double y) {
  const double r = std::fmod(x, y);
  return r != 0 && (r < 0) != (y < 0) ? r + y : r;
}

const Reference kUnary[] = {
    REFERENCE(kAbs, 0, std::abs(x)),
    REFERENCE(kAcos, 2, std::acos(x)),
    REFERENCE(kAcosh, 3, std::acosh(x)),
    REFERENCE(kAsin, 3, std::asin(x)),
    REFERENCE(kAsinh, 3, std::asinh(x)),
    REFERENCE(kAtan, 3, std::atan(x)),
    REFERENCE(kAtanh, 3, std::atanh(x)),
    REFERENCE(kCeil, 0, std::ceil(x)),
    REFERENCE(kCos, 3, std::cos(x)),
    REFERENCE(kCosh, 3, std::cosh(x)),
    REFERENCE(kElu, 2, x < 0 ? std::expm1(x) : x),
    REFERENCE(kErf, 8, std::erf(x)),
    REFERENCE(kErfc, 8, x > 20 ? 0 : std::erfc(x)),
    REFERENCE(kExp, 3, std::exp(x)),
    REFERENCE(kExpm1, 2, std::expm1(x)),
    REFERENCE(kFloor, 0, std::floor(x)),
    REFERENCE(kIsFinite, 0, std::isfinite(x)),
    REFERENCE(kIsInf, 0, std::isinf(x)),
    REFERENCE(kIsNan, 0, std::isnan(x)),
    REFERENCE(kIsNonzero, 0, x != 0),
    REFERENCE(kIsZero, 0, x == 0),
    REFERENCE(kLog, 2, std::log(x)),
    REFERENCE(kLog1p, 2, std::log1p(x)),
    REFERENCE(kNeg, 0, -x),
    REFERENCE(kReciprocal, 0, 1 / x),
    REFERENCE(kRelu, 0, x < 0 ? 0 : x),
    REFERENCE(kRelu6, 0, std::clamp(x, 0.0, 6.0)),
    REFERENCE(kRound, 0, std::nearbyint(x)),
    REFERENCE(kRsqrt, 0, 1 / Rounded(std::sqrt(x))),
    REFERENCE(kSelu, 3, x < 0 ? kSeluScaledAlpha * std::expm1(x) : kSeluScale * x),
    REFERENCE(kSigmoid, 3, x < -88.376 ? 0 : 1 / (1 + std::exp(-x))),
    REFERENCE(kSign, 0, std::isnan(x) ? x : (x > 0) - (x < 0)),
    REFERENCE(kSin, 3, std::sin(x)),
    REFERENCE(kSinh, 4, std::sinh(x)),
    REFERENCE(kSoftplus, 4, x > 50 ? x : std::log1p(std::exp(x))),
    REFERENCE(kSoftsign, 2, x / (1 + std::abs(x))),
    REFERENCE(kSqrt, 0, std::sqrt(x)),
    REFERENCE(kSquare, 0, (x * x)),
    REFERENCE(kTan, 4, std::tan(x)),
    REFERENCE(kTanh, 7, std::tanh(x)),
};

const Reference kBinary[] = {
    REFERENCE(kAdd, 0, x + y),
    REFERENCE(kAtan2, 3, std::atan2(x, y)),
    REFERENCE(kDiv, 0, x / y),
    REFERENCE(kDivNoNan, 0, y == 0 ? 0 : x / y),
    REFERENCE(kEqual, 0, x == y),
    REFERENCE(kFloorDiv, 0, std::floor(Rounded(x / y))),
    REFERENCE(kFloorMod, 0, FloorMod(x, y)),
    REFERENCE(kGreater, 0, x > y),
    REFERENCE(kGreaterEqual, 0, x >= y),
    REFERENCE(kLeakyRelu, 0, x > 0 ? x : x * y),
    REFERENCE(kLess, 0, x < y),
    REFERENCE(kLessEqual, 0, x <= y),
    REFERENCE(kMaximum, 0, std::isnan(y) ? y : std::max(x, y)),
    REFERENCE(kMinimum, 0, std::isnan(y) ? y : std::min(x, y)),
    REFERENCE(kMod, 0, std::fmod(x, y)),
    REFERENCE(kMul, 0, (x * y)),
    REFERENCE(kMulNoNan, 0, y == 0 ? 0 : x * y),
    REFERENCE(kNotEqual, 0, x != y),
    REFERENCE(kPow, 3, std::pow(x, y)),
    REFERENCE(kSquaredDifference, 0, Rounded(x - y) * Rounded(x - y)),
    REFERENCE(kSub, 0, x - y),
    REFERENCE(kTruncateDiv, 0, std::trunc(Rounded(x / y))),
};

void ExpectAccurate(const Reference& reference, const std::vector<float>& x,
                    const std::vector<float>& y) {
  const std::vector<float> actual = Compute(reference.operation, x.data(), y.data(), x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    const double expected = reference.function(x[i], y[i]);
    if (IsWithinUlps(actual[i], expected, reference.ulps)) continue;
    FAIL() << fmt::format("{}({}, {}) is {}, expected {}", reference.name, x[i], y[i], actual[i],
                          expected);
  }
}

TEST(Float32Rows, UnaryOperationsAreAccurateOverAllFloats) {
  const std::vector<float> x = Sweep();
  ForEachSimdTarget([&] {
    for (const Reference& reference : kUnary) ExpectAccurate(reference, x, x);
  });
}

TEST(Float32Rows, BinaryOperationsAreAccurate) {
  const std::vector<float> sweep = Sweep();
  std::vector<float> x = sweep;
  std::vector<float> y;
  for (size_t i = 0; i < x.size(); ++i) y.push_back(sweep[i * 7919 % sweep.size()]);
  for (const float a : SpecialValues()) {
    for (const float b : SpecialValues()) {
      x.push_back(a);
      y.push_back(b);
    }
  }
  // Large powers of numbers near 1 magnify any error of the logarithm.
  for (int i = 1; i < 2000; ++i) {
    x.push_back(1 + static_cast<float>(i - 1000) * 4.1e-4F);
    y.push_back(static_cast<float>(i % 2 == 0 ? 160 : -160) + 0.37F);
  }
  ForEachSimdTarget([&] {
    for (const Reference& reference : kBinary) ExpectAccurate(reference, x, y);
  });
}

TEST(Float32Rows, SaturatingFunctionsReachTheirLimitsAndStayWithin) {
  const std::vector<float> x = Sweep();
  ForEachSimdTarget([&] {
    for (const Operation operation : {kTanh, kErf, kSigmoid}) {
      const std::vector<float> y = Compute(operation, x.data(), nullptr, x.size());
      for (size_t i = 0; i < x.size(); ++i) {
        ASSERT_FALSE(std::abs(y[i]) > 1) << x[i];
        ASSERT_TRUE(y[i] == 1 || !(x[i] > 20)) << x[i];
      }
    }
  });
}

TEST(Float32Rows, TailsEqualWholeVectorsAndWriteNothingBeyond) {
  constexpr size_t kLongest = 35;
  constexpr float kUntouched = 12345;
  const Array array = RandomArray(DType::kFloat32, {2, 48}, 1, 0.1, 0.9);
  const float* const x = array.elements<float>().data();
  const void* const inputs[] = {x, x + 48};
  ForEachSimdTarget([&] {
    for (const Operation operation : {kTanh, kLog, kSin, kAdd, kPow, kMod}) {
      const std::vector<float> whole = Compute(operation, x, x + 48, 48);
      for (size_t count = 1; count <= kLongest; ++count) {
        std::vector<float> expected(whole.begin(), whole.begin() + static_cast<int>(count));
        expected.resize(48, kUntouched);
        std::vector<float> actual(48, kUntouched);
        Float32Row(operation)(inputs, actual.data(), count, 0);
        ASSERT_EQ(actual, expected) << count;
      }
    }
  });
}

TEST(Float32Rows, NeitherTheyNorProgramsTouchThePageAfterAnOperand) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* const pages =
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  const size_t floats_in_page = page / sizeof(float);
  float* const end = static_cast<float*>(pages) + floats_in_page;
  ASSERT_EQ(mprotect(end, page, PROT_NONE), 0);
  ForEachSimdTarget([&] {
    const InstructionOperand row = {InstructionOperand::Kind::kRow, 0};
    const Instruction program[] = {Instruction(kLoad, row), Instruction(kAdd, row),
                                   Instruction(kPow, row), Instruction(kStore)};
    for (size_t count = 1; count < 2 * kMaxBlockElements; ++count) {
      float* const x = end - count;
      std::fill(x, end, 1.F);
      const void* const inputs[] = {x, x};
      Float32Row(kAdd)(inputs, x, count, 0);
      alignas(kAlignment) float temporary[kMaxBlockElements];
      ActiveInterpreter()(program, inputs, x, count, temporary);
      ASSERT_EQ(std::vector(x, end), std::vector(count, 16.F));
    }
  });
  munmap(pages, 2 * page);
}

TEST(Float32Rows, ARepeatedOperandActsLikeARowOfIt) {
  constexpr size_t kCount = 37;
  const Array array = RandomArray(DType::kFloat32, {kCount}, 2, 0.1, 4);
  const float* const row = array.elements<float>().data();
  const std::vector<float> same(kCount, 1.5F);
  ForEachSimdTarget([&] {
    for (const Reference& reference : kBinary) {
      const Operation operation = reference.operation;
      const float one = same[0];
      EXPECT_EQ(Compute(operation, &one, row, kCount, 1),
                Compute(operation, same.data(), row, kCount))
          << reference.name;
      EXPECT_EQ(Compute(operation, row, &one, kCount, 2),
                Compute(operation, row, same.data(), kCount))
          << reference.name;
    }
  });
}

}  // namespace
}  // namespace tracefn::internal
