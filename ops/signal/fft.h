// Discrete Fourier transforms of any length, in O(n log n). They are immutable,
// and allocate only when they are made. T is float or double.
//
// KISS FFT, the small library that distributions have, is packaged for one precision, takes
// quadratic time for a prime length, and allocates while it runs.
#pragma once

#include <complex>
#include <cstdint>

#include "tracefn/ops/simd/signal.h"
#include "tracefn/runtime/core/metered.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// Refuses a length whose tables would not fit in memory.
absl::Status CheckFftLength(int64_t length);

template <typename T>
class Fft {
 public:
  using Value = std::complex<T>;

  explicit Fft(int64_t length);  // at least 1

  int64_t length() const { return length_; }
  // In values.
  int64_t work_size() const { return 2 * plane_; }
  const FftKernels<T>& kernels() const { return *kernels_; }
  // A rough time on one core.
  double nanos() const;

  // Transforms the first length() values of `work`, and returns where in `work` the result is.
  // There is room for one more value behind it.
  Value* Forward(Value* work) const;

 private:
  // The transform of size_ values, which overwrites all of `work`.
  Value* Smooth(Value* work) const;

  int64_t length_;
  // A length with no prime factor above 5. If that is not length_, the transform is Bluestein's
  // convolution with a chirp.
  int64_t size_;
  const FftKernels<T>* kernels_;
  // As in FftMatrix.
  int64_t plane_;
  MeteredVector<Value> row_roots_;
  MeteredVector<Value> column_roots_;
  MeteredVector<T> twiddles_;
  MeteredVector<Value> chirp_;
  MeteredVector<Value> chirp_spectrum_;  // conjugated
};

// Transforms as many sequences at once as a vector has lanes: a short one alone would not fill it.
template <typename T>
class ShortFfts {
 public:
  static bool Suits(int64_t length);
  explicit ShortFfts(int64_t length);

  int64_t length() const { return std::ssize(roots_); }
  int64_t lanes() const { return kernels_->lanes; }
  int64_t work_size() const { return 2 * length() * lanes(); }              // in complex values
  double nanos() const { return 5 + 1.5 * static_cast<double>(length()); }  // for one sequence

  // Element k of a lane's sequence has its real part at `work[k * lanes() + lane]`, and its
  // imaginary part `length() * lanes()` further on. Returns where in `work` the result is.
  const T* Forward(T* work) const {
    return kernels_->transform_lanes(length(), roots_.data(), work, work + work_size());
  }

 private:
  const FftKernels<T>* kernels_;
  MeteredVector<std::complex<T>> roots_;
};

// Between `length` real numbers and the first length / 2 + 1 bins of their spectrum.
template <typename T>
class RealFft {
 public:
  using Value = std::complex<T>;

  explicit RealFft(int64_t length);  // at least 1

  int64_t work_size() const { return fft_.work_size(); }
  double nanos() const { return fft_.nanos(); }

  void Forward(const T* signal, Value* work, Value* bins) const;
  // Ignores the imaginary parts that the spectrum of a real signal cannot have.
  void Inverse(const Value* bins, Value* work, T* signal) const;

 private:
  int64_t length_;
  // For an even length this has half of it, and takes two numbers as one value.
  Fft<T> fft_;
  MeteredVector<Value> roots_;
};

}  // namespace tracefn::internal
