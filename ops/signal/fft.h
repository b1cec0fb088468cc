// Discrete Fourier transforms of one sequence, of any length, in O(n log n). They are immutable,
// and allocate only when they are made. T is float or double.
//
// KISS FFT, the small library that distributions have, is packaged for one precision, takes
// quadratic time for a prime length, and allocates while it runs.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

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
  int64_t work_size() const { return 2 * std::ssize(roots_); }
  // A rough time on one core.
  double nanos() const;

  // Transforms the first length() values of `work`, and returns where in `work` the result is.
  Value* Forward(Value* work) const;

 private:
  // The transform of roots_.size() values, which overwrites both arguments and ends in either.
  Value* Smooth(Value* values, Value* spare) const;

  int64_t length_;
  // The roots of unity of a length with no prime factor above 5. If that is not length_, the
  // transform is Bluestein's convolution with a chirp.
  std::vector<Value> roots_;
  std::vector<Value> chirp_;
  std::vector<Value> chirp_spectrum_;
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
  std::vector<Value> roots_;
};

}  // namespace tracefn::internal
