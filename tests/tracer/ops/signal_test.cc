#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::math::imag;
using tf::math::real;
using tf::test::Inputs;

TEST(Complex, Parts) {
  const Inputs in = {"float64 [3 -1]", "float64 [4 0]"};
  EXPECT_GIVES(in, real(tf::complex(x, y)), "float64 [3 -1]");
  EXPECT_GIVES(in, imag(tf::math::conj(tf::complex(x, 2))), "float64 [-2 -2]");
  EXPECT_GIVES(in, tf::abs(tf::complex(x, y)), "float64 [5 1]");
  EXPECT_GIVES(in, tf::math::angle(tf::complex({0, 1}, 1)), "float32 [1.570796 0.7853982]");
  EXPECT_GIVES(in, real(tf::math::conj(x)), "float64 [3 -1]");
  EXPECT_GIVES(in, imag(x), "float64 [0 0]");
  EXPECT_GIVES(in, tf::math::angle(x), "float64 [0 3.141592653589793]");
}

TEST(Signal, ComplexTransforms) {
  const Inputs in = {"float32(2,2,2) [1 2 3 4 5 6 7 8]"};
  EXPECT_GIVES(in, real(tf::signal::fft(tf::complex(x, 0))),
               "float32(2,2,2) [3 -1 7 -1 11 -1 15 -1]");
  EXPECT_GIVES(in, real(tf::signal::fft2d(tf::complex(x, 0))),
               "float32(2,2,2) [10 -2 -4 0 26 -2 -4 0]");
  EXPECT_GIVES(in, real(tf::signal::fft3d(tf::complex(x, 0))),
               "float32(2,2,2) [36 -4 -8 0 -16 0 0 0]");
  EXPECT_GIVES(in, real(tf::signal::ifft(tf::complex(x * 2, 0))),
               "float32(2,2,2) [3 -1 7 -1 11 -1 15 -1]");
  EXPECT_GIVES(in, real(tf::signal::ifft2d(tf::complex(x * 4, 0))),
               "float32(2,2,2) [10 -2 -4 0 26 -2 -4 0]");
  EXPECT_GIVES(in, real(tf::signal::ifft3d(tf::complex(x * 8, 0))),
               "float32(2,2,2) [36 -4 -8 0 -16 0 0 0]");
}

TEST(Signal, RealTransforms) {
  const Inputs in = {"float64 [[1 2 3 4]]", "float32(2,1,2) [1 2 3 4]"};
  EXPECT_GIVES(in, imag(tf::signal::rfft(x)), "float64 [[0 2 0]]");
  EXPECT_GIVES(in, tf::signal::irfft(tf::signal::rfft(x)), "float64 [[1 2 3 4]]");
  EXPECT_GIVES(in, tf::signal::irfft2d(tf::signal::rfft2d(x)), "float64 [[1 2 3 4]]");
  EXPECT_GIVES(in, real(tf::signal::rfft3d(y)), "float32(2,1,2) [10 -2 -4 0]");
  EXPECT_GIVES(in, tf::signal::irfft3d(tf::signal::rfft3d(y)), "float32(2,1,2) [1 2 3 4]");
}

TEST(Signal, TheLengthCutsOrPads) {
  const Inputs in = Inputs{"float32 [[1 2 3]]", "int32 [4]"}.WithRank();
  EXPECT_GIVES(in, real(tf::signal::rfft(x, {.fft_length = 2})), "float32 [[3 -1]]");
  EXPECT_GIVES(in, real(tf::signal::rfft(x, {.fft_length = y})), "float32 [[6 -2 2]]");
  EXPECT_GIVES(in, real(tf::signal::rfft2d(x, {.fft_length = {2, 2}})), "float32 [[3 -1] [3 -1]]");
  EXPECT_GIVES(in, tf::signal::irfft(tf::complex({4}, 0), {.fft_length = y}), "float32 [1 1 1 1]");
  EXPECT_GIVES(in, tf::signal::irfft(tf::complex({3}, 0), {.fft_length = 3}), "float32 [1 1 1]");
  EXPECT_FAILS(in, tf::signal::rfft2d(x, {.fft_length = y}), "fft_length must have shape [2]");
}

}  // namespace
