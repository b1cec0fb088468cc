#include "tracefn/ops/signal/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/rounding.h"

namespace tracefn::internal {
namespace {

template <typename T>
std::complex<T> TimesMinusI(std::complex<T> a) {
  return {a.imag(), -a.real()};
}

// exp(-2 pi i k / n) for k in [0, n). It is exact at the quarter turns.
template <typename T>
std::complex<T> RootOfUnity(int64_t k, int64_t n) {
  const double rest = static_cast<double>(4 * k % n) / static_cast<double>(n);
  std::complex<T> root(std::polar(1.0, -std::numbers::pi / 2 * rest));
  for (int64_t quarter = 0; quarter < 4 * k / n; ++quarter) root = TimesMinusI(root);
  return root;
}

template <typename T>
MeteredVector<std::complex<T>> FirstRoots(int64_t count, int64_t n) {
  MeteredVector<std::complex<T>> roots(count);
  for (int64_t k = 0; k < count; ++k) roots[k] = RootOfUnity<T>(k, n);
  return roots;
}

bool IsSmooth(int64_t n) {
  for (const int prime : {2, 3, 5}) {
    while (n % prime == 0) n /= prime;
  }
  return n == 1;
}

int64_t NextSmooth(int64_t n) {
  while (!IsSmooth(n)) ++n;
  return n;
}

// The number of rows for which the matrix and its transpose have the least padding. Of equals it
// takes the squarest, whose tables of roots are the smallest.
int64_t ChooseRows(int64_t size, int64_t lanes) {
  const auto padded = [&](int64_t rows) {
    return rows * RoundUp(size / rows, lanes) + size / rows * RoundUp(rows, lanes);
  };
  int64_t best = 1;
  for (int64_t columns = 2; lanes > 1 && columns * columns <= size; ++columns) {
    if (size % columns == 0 && padded(columns) <= padded(best)) best = columns;
  }
  return size / best;
}

}  // namespace

absl::Status CheckFftLength(int64_t length) {
  constexpr int64_t kValuesPerElement = 16;  // at most, in tables and work together
  return CheckAllocatable(DType::kComplex128, {length, kValuesPerElement});
}

template <typename T>
Fft<T>::Fft(int64_t length)
    : length_(length),
      size_(IsSmooth(length) ? length : NextSmooth(2 * length - 1)),
      kernels_(&ActiveFftKernels<T>()) {
  const int64_t lanes = kernels_->lanes;
  const int64_t rows = ChooseRows(size_, lanes);
  const int64_t columns = size_ / rows;
  const int64_t width = RoundUp(columns, lanes);
  plane_ = std::max(rows * width, columns * RoundUp(rows, lanes)) + lanes;
  row_roots_ = FirstRoots<T>(rows, rows);
  column_roots_ = FirstRoots<T>(columns, columns);
  if (columns > 1) {
    twiddles_.resize(2 * plane_);
    for (int64_t i = 1; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        const Value root = RootOfUnity<T>(i * j, size_);
        twiddles_[i * width + j] = root.real();
        twiddles_[plane_ + i * width + j] = root.imag();
      }
    }
  }
  if (size_ == length) return;
  chirp_.resize(length);
  std::vector<Value> work(work_size());
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
    chirp_[k] = RootOfUnity<T>(square, 2 * length);
    work[k] = work[(size_ - k) % size_] = std::conj(chirp_[k]) / static_cast<T>(size_);
  }
  chirp_spectrum_.resize(size_);
  kernels_->scale(Smooth(work.data()), {1, -1}, size_, chirp_spectrum_.data());
}

template <typename T>
double Fft<T>::nanos() const {
  const auto steps = static_cast<double>(plane_ * std::bit_width(static_cast<uint64_t>(size_)));
  return (chirp_.empty() ? 1 : 2.4) * (30 + steps / static_cast<double>(kernels_->lanes));
}

template <typename T>
auto Fft<T>::Smooth(Value* work) const -> Value* {
  return kernels_->transform({std::ssize(row_roots_), std::ssize(column_roots_), plane_,
                              row_roots_.data(), column_roots_.data(), twiddles_.data()},
                             work, work + plane_);
}

template <typename T>
auto Fft<T>::Forward(Value* work) const -> Value* {
  if (chirp_.empty()) return Smooth(work);
  kernels_->multiply(work, /*conjugate=*/false, chirp_.data(), length_, work);
  std::fill(work + length_, work + size_, Value());
  // Conjugating before and after makes the second transform an inverse one.
  kernels_->multiply(Smooth(work), /*conjugate=*/true, chirp_spectrum_.data(), size_, work);
  kernels_->multiply(Smooth(work), /*conjugate=*/true, chirp_.data(), length_, work);
  return work;
}

template <typename T>
bool ShortFfts<T>::Suits(int64_t length) {
  constexpr int64_t kLongest = 64;
  return length <= kLongest && IsSmooth(length);
}

template <typename T>
ShortFfts<T>::ShortFfts(int64_t length)
    : kernels_(&ActiveFftKernels<T>()), roots_(FirstRoots<T>(length, length)) {}

template <typename T>
RealFft<T>::RealFft(int64_t length) : length_(length), fft_(length % 2 == 0 ? length / 2 : length) {
  if (length % 2 == 0) roots_ = FirstRoots<T>(length / 2, length);
}

template <typename T>
void RealFft<T>::Forward(const T* signal, Value* work, Value* bins) const {
  const int64_t half = length_ / 2;
  if (length_ % 2 != 0) {
    std::copy_n(signal, length_, work);
    std::copy_n(fft_.Forward(work), half + 1, bins);
    bins[0].imag(0);
    return;
  }
  std::copy_n(signal, length_, reinterpret_cast<T*>(work));
  Value* const z = fft_.Forward(work);
  // The spectra of the even and the odd numbers are the two symmetric parts of z.
  z[half] = z[0];
  fft_.kernels().untangle(z, /*conjugate=*/false, roots_.data(), 0.5, half, bins);
  bins[0] = z[0].real() + z[0].imag();
  bins[half] = z[0].real() - z[0].imag();
}

// Transforms the conjugate forward.
template <typename T>
void RealFft<T>::Inverse(const Value* bins, Value* work, T* signal) const {
  const int64_t half = length_ / 2;
  const T scale = 1 / static_cast<T>(length_);
  if (length_ % 2 != 0) {
    work[0] = bins[0].real();
    for (int64_t k = 1; k <= half; ++k) {
      work[k] = std::conj(bins[k]);
      work[length_ - k] = bins[k];
    }
    const Value* const z = fft_.Forward(work);
    for (int64_t k = 0; k < length_; ++k) signal[k] = z[k].real() * scale;
    return;
  }
  fft_.kernels().untangle(bins, /*conjugate=*/true, roots_.data(), 1, half, work);
  work[0] = {bins[0].real() + bins[half].real(), bins[half].real() - bins[0].real()};
  fft_.kernels().scale(fft_.Forward(work), {scale, -scale}, half, reinterpret_cast<Value*>(signal));
}

template class Fft<float>;
template class Fft<double>;
template class ShortFfts<float>;
template class ShortFfts<double>;
template class RealFft<float>;
template class RealFft<double>;

}  // namespace tracefn::internal
