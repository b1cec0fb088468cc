// The kernels of Fourier transforms and audio features. ops/signal makes their tables.
#pragma once

#include <complex>
#include <cstdint>
#include <span>

namespace tracefn::internal {

// A transform of `rows * columns` values, which it sees as a matrix: it transforms the columns,
// multiplies by twiddles, transposes, and transforms the columns again. So a vector always runs
// along a row. Neither size has a prime factor above 5.
template <typename T>
struct FftMatrix {
  int64_t rows;
  int64_t columns;
  // Real and imaginary parts lie in planes this far apart, with rows padded to whole vectors. A
  // plane holds the matrix or its transpose, and a vector more.
  int64_t plane;
  const std::complex<T>* row_roots;     // all of the roots of unity of order `rows`
  const std::complex<T>* column_roots;  // of order `columns`
  const T* twiddles;                    // two planes; at (i, j) the whole length's root i j
};

template <typename T>
struct FftKernels {
  using Value = std::complex<T>;

  int64_t lanes;

  // Both arguments have room for `plane` values. It overwrites both, and returns the one that holds
  // the result.
  Value* (*transform)(const FftMatrix<T>& matrix, Value* values, Value* spare);

  // Transforms a sequence in each lane. Both arguments have room for `length` vectors of real parts
  // and then as many of imaginary ones. It returns the one that holds the result.
  T* (*transform_lanes)(int64_t length, const Value* roots, T* values, T* spare);

  // out[k] = a[k] b[k], with a[k] conjugated if asked. `out` may be `a`.
  void (*multiply)(const Value* a, bool conjugate, const Value* b, int64_t count, Value* out);

  // Multiplies the real and the imaginary parts by those of `factors`.
  void (*scale)(const Value* z, Value factors, int64_t count, Value* out);

  // Between the spectrum of 2 `half` real numbers and that of the same taken as `half` values. With
  // a = z[k] and m = conj(z[half - k]), both conjugated if asked, for each k below `half`:
  //   out[k] = (a + m - i (a - m) roots[k]) factor
  void (*untangle)(const Value* z, bool conjugate, const Value* roots, T factor, int64_t half,
                   Value* out);
};

template <typename T>
const FftKernels<T>& ActiveFftKernels();

// A run of values, and the weights by which to sum it.
struct WeightedRun {
  int64_t first;
  int64_t count;
  int64_t first_weight;
};

struct SignalKernels {
  // Absolute values, as a RowFunction of complex64.
  void (*magnitudes)(const void* const* inputs, void* output, size_t count, unsigned repeated);
  // From little-endian 16-bit samples to [-1, 1).
  void (*decode_samples)(const char* bytes, int64_t count, float* out);
  void (*apply_window)(const float* samples, const double* window, int64_t count, double* out);
  // |z|^2 rounded to float32, or the root of that.
  void (*powers)(const std::complex<double>* z, bool squared, int64_t count, float* out);
  void (*square_roots)(const float* in, int64_t count, double* out);
  void (*weighted_sums)(const double* values, const double* weights,
                        std::span<const WeightedRun> runs, double* out);
  // In place: log(max(x, least)), where `least` is positive and normal.
  void (*logarithms)(double* x, double least, int64_t count);
};

const SignalKernels& ActiveSignalKernels();

}  // namespace tracefn::internal
