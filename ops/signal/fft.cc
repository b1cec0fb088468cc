#include "tracefn/ops/signal/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>

#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

// Without the standard operator's care for infinities, which costs a call.
template <typename T>
std::complex<T> Times(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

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
std::vector<std::complex<T>> FirstRoots(int64_t count, int64_t n) {
  std::vector<std::complex<T>> roots(count);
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

// The transform of kRadix values.
template <typename T, int kRadix>
inline void Butterfly(std::complex<T> (&v)[kRadix]) {
  if constexpr (kRadix == 2) {
    const auto sum = v[0] + v[1];
    v[1] = v[0] - v[1];
    v[0] = sum;
  } else if constexpr (kRadix == 3) {
    const auto sum = v[1] + v[2];
    const auto middle = v[0] - sum * T(0.5);
    const auto turn = TimesMinusI(v[1] - v[2]) * (std::numbers::sqrt3_v<T> / 2);
    v[0] += sum;
    v[1] = middle + turn;
    v[2] = middle - turn;
  } else if constexpr (kRadix == 4) {
    const auto even = v[0] + v[2], odd = v[1] + v[3];
    const auto middle = v[0] - v[2], turn = TimesMinusI(v[1] - v[3]);
    v[0] = even + odd;
    v[1] = middle + turn;
    v[2] = even - odd;
    v[3] = middle - turn;
  } else {
    // Of one fifth of a turn, and of two.
    constexpr T kCos1 = 0.30901699437494742410, kSin1 = 0.95105651629515357212;
    constexpr T kCos2 = -0.80901699437494742410, kSin2 = 0.58778525229247312917;
    const auto sum1 = v[1] + v[4], difference1 = TimesMinusI(v[1] - v[4]);
    const auto sum2 = v[2] + v[3], difference2 = TimesMinusI(v[2] - v[3]);
    const auto middle1 = v[0] + sum1 * kCos1 + sum2 * kCos2;
    const auto middle2 = v[0] + sum1 * kCos2 + sum2 * kCos1;
    const auto turn1 = difference1 * kSin1 + difference2 * kSin2;
    const auto turn2 = difference1 * kSin2 - difference2 * kSin1;
    v[0] += sum1 + sum2;
    v[1] = middle1 + turn1;
    v[2] = middle2 + turn2;
    v[3] = middle2 - turn2;
    v[4] = middle1 - turn1;
  }
}

// A step of Stockham's algorithm, which needs no reordering at the end. It splits each of `count`
// interleaved sequences into kRadix shorter ones, and returns their new number.
template <int kRadix, typename T>
int64_t Split(const std::vector<std::complex<T>>& roots, int64_t count,
              const std::complex<T>* __restrict from, std::complex<T>* __restrict to) {
  const int64_t part = std::ssize(roots) / kRadix;
  for (int64_t first = 0; first < part; first += count) {
    std::complex<T> twiddles[kRadix];
#pragma GCC unroll 5
    for (int j = 1; j < kRadix; ++j) twiddles[j] = roots[j * first];
    for (int64_t i = 0; i < count; ++i) {
      std::complex<T> v[kRadix];
#pragma GCC unroll 5
      for (int j = 0; j < kRadix; ++j) v[j] = from[j * part + first + i];
      Butterfly(v);
#pragma GCC unroll 5
      for (int j = 0; j < kRadix; ++j) {
        to[kRadix * first + j * count + i] = j == 0 ? v[j] : Times(v[j], twiddles[j]);
      }
    }
  }
  return count * kRadix;
}

}  // namespace

absl::Status CheckFftLength(int64_t length) {
  constexpr int64_t kValuesPerElement = 12;  // at most, in tables and work together
  return CheckAllocatable(DType::kComplex128, {length, kValuesPerElement});
}

template <typename T>
Fft<T>::Fft(int64_t length) : length_(length) {
  const int64_t size = IsSmooth(length) ? length : NextSmooth(2 * length - 1);
  roots_ = FirstRoots<T>(size, size);
  if (size == length) return;
  chirp_.resize(length);
  std::vector<Value> work(work_size());
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
    chirp_[k] = RootOfUnity<T>(square, 2 * length);
    work[k] = work[(size - k) % size] = std::conj(chirp_[k]) / static_cast<T>(size);
  }
  const Value* const spectrum = Smooth(work.data(), work.data() + size);
  chirp_spectrum_.assign(spectrum, spectrum + size);
}

template <typename T>
double Fft<T>::nanos() const {
  return (chirp_.empty() ? 0.5 : 1.2) *
         static_cast<double>(roots_.size() * std::bit_width(roots_.size()));
}

template <typename T>
auto Fft<T>::Smooth(Value* values, Value* spare) const -> Value* {
  for (int64_t count = 1; count < std::ssize(roots_); std::swap(values, spare)) {
    const int64_t rest = std::ssize(roots_) / count;
    const auto split = rest % 4 == 0   ? Split<4, T>
                       : rest % 2 == 0 ? Split<2, T>
                       : rest % 3 == 0 ? Split<3, T>
                                       : Split<5, T>;
    count = split(roots_, count, values, spare);
  }
  return values;
}

template <typename T>
auto Fft<T>::Forward(Value* work) const -> Value* {
  const int64_t size = std::ssize(roots_);
  if (chirp_.empty()) return Smooth(work, work + size);
  for (int64_t k = 0; k < length_; ++k) work[k] = Times(work[k], chirp_[k]);
  std::fill(work + length_, work + size, Value());
  // Conjugating before and after makes the second transform an inverse one.
  const Value* const spectrum = Smooth(work, work + size);
  for (int64_t k = 0; k < size; ++k) work[k] = std::conj(Times(spectrum[k], chirp_spectrum_[k]));
  Value* const result = Smooth(work, work + size);
  for (int64_t k = 0; k < length_; ++k) result[k] = Times(std::conj(result[k]), chirp_[k]);
  return result;
}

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
  for (int64_t k = 0; k < half; ++k) work[k] = {signal[2 * k], signal[2 * k + 1]};
  const Value* const z = fft_.Forward(work);
  bins[0] = z[0].real() + z[0].imag();
  bins[half] = z[0].real() - z[0].imag();
  for (int64_t k = 1; k < half; ++k) {
    // The spectra of the even and the odd numbers are the two symmetric parts of z.
    const Value mirror = std::conj(z[half - k]);
    bins[k] = (z[k] + mirror + Times(TimesMinusI(z[k] - mirror), roots_[k])) * T(0.5);
  }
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
  work[0] = {bins[0].real() + bins[half].real(), bins[half].real() - bins[0].real()};
  for (int64_t k = 1; k < half; ++k) {
    const Value bin = std::conj(bins[k]);
    work[k] = bin + bins[half - k] + Times(TimesMinusI(bin - bins[half - k]), roots_[k]);
  }
  const Value* const z = fft_.Forward(work);
  for (int64_t k = 0; k < half; ++k) {
    signal[2 * k] = z[k].real() * scale;
    signal[2 * k + 1] = -z[k].imag() * scale;
  }
}

template class Fft<float>;
template class Fft<double>;
template class RealFft<float>;
template class RealFft<double>;

}  // namespace tracefn::internal
