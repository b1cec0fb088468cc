// The FftKernels of signal.h. Include this after <hwy/foreach_target.h> and <hwy/highway.h>: it is
// compiled once per target.
#if defined(TRACEFN_OPS_SIMD_FFT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRACEFN_OPS_SIMD_FFT_INL_H_
#undef TRACEFN_OPS_SIMD_FFT_INL_H_
#else
#define TRACEFN_OPS_SIMD_FFT_INL_H_
#endif

#include <hwy/highway.h>

#include <numbers>
#include <utility>

#include "tracefn/ops/simd/signal.h"
#include "tracefn/ops/simd/vector-inl.h"
#include "tracefn/runtime/core/rounding.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE::fft {

template <typename T>
inline constexpr int kLanes = hn::MaxLanes(hn::ScalableTag<T>());

// Calls body(tag, index) for whole vectors, and then for single elements.
template <typename T, class Body>
HWY_INLINE void ForVectors(int64_t count, Body body) {
  int64_t i = 0;
  if constexpr (kLanes<T> > 1) {
    for (; i + kLanes<T> <= count; i += kLanes<T>) body(hn::ScalableTag<T>(), i);
  }
  for (; i < count; ++i) body(hn::CappedTag<T, 1>(), i);
}

// A complex number in each lane.
template <class D>
struct Values {
  hn::Vec<D> re;
  hn::Vec<D> im;

  HWY_INLINE Values operator+(const Values& b) const { return {re + b.re, im + b.im}; }
  HWY_INLINE Values operator-(const Values& b) const { return {re - b.re, im - b.im}; }
  HWY_INLINE Values operator*(const Values& b) const {
    return {hn::NegMulAdd(im, b.im, re * b.re), hn::MulAdd(im, b.re, re * b.im)};
  }
  HWY_INLINE Values operator*(hn::TFromD<D> factor) const {
    return {re * hn::Set(D(), factor), im * hn::Set(D(), factor)};
  }
  HWY_INLINE Values TimesMinusI() const { return {im, hn::Neg(re)}; }
  HWY_INLINE Values ConjugateIf(bool wanted) const { return {re, wanted ? hn::Neg(im) : im}; }
};

// One lane needs no interleaving, and g++ 12 never finishes compiling that of a double for NEON.
template <class D, typename T>
HWY_INLINE Values<D> LoadValues(D d, const std::complex<T>* from) {
  const T* const parts = reinterpret_cast<const T*>(from);
  if constexpr (hn::MaxLanes(D()) == 1) {
    return {hn::LoadU(d, parts), hn::LoadU(d, parts + 1)};
  } else {
    Values<D> values;
    hn::LoadInterleaved2(d, parts, values.re, values.im);
    return values;
  }
}

template <class D, typename T>
HWY_INLINE void StoreValues(const Values<D>& values, std::complex<T>* to) {
  T* const parts = reinterpret_cast<T*>(to);
  if constexpr (hn::MaxLanes(D()) == 1) {
    hn::StoreU(values.re, D(), parts);
    hn::StoreU(values.im, D(), parts + 1);
  } else {
    hn::StoreInterleaved2(values.re, values.im, D(), parts);
  }
}

template <class D, typename T>
HWY_INLINE Values<D> LoadPlanes(D d, const T* from, int64_t plane) {
  return {hn::LoadU(d, from), hn::LoadU(d, from + plane)};
}

template <class D, typename T>
HWY_INLINE void StorePlanes(const Values<D>& values, T* to, int64_t plane) {
  hn::StoreU(values.re, D(), to);
  hn::StoreU(values.im, D(), to + plane);
}

// The transform of kRadix values.
template <int kRadix, class D, typename T = hn::TFromD<D>>
HWY_INLINE void Butterfly(Values<D> (&v)[kRadix]) {
  if constexpr (kRadix == 2) {
    const auto sum = v[0] + v[1];
    v[1] = v[0] - v[1];
    v[0] = sum;
  } else if constexpr (kRadix == 3) {
    const auto sum = v[1] + v[2];
    const auto middle = v[0] - sum * T(0.5);
    const auto turn = (v[1] - v[2]).TimesMinusI() * (std::numbers::sqrt3_v<T> / 2);
    v[0] = v[0] + sum;
    v[1] = middle + turn;
    v[2] = middle - turn;
  } else if constexpr (kRadix == 4) {
    const auto even = v[0] + v[2], odd = v[1] + v[3];
    const auto middle = v[0] - v[2], turn = (v[1] - v[3]).TimesMinusI();
    v[0] = even + odd;
    v[1] = middle + turn;
    v[2] = even - odd;
    v[3] = middle - turn;
  } else {
    // Of one fifth of a turn, and of two.
    constexpr T kCos1 = 0.30901699437494742410, kSin1 = 0.95105651629515357212;
    constexpr T kCos2 = -0.80901699437494742410, kSin2 = 0.58778525229247312917;
    const auto sum1 = v[1] + v[4], difference1 = (v[1] - v[4]).TimesMinusI();
    const auto sum2 = v[2] + v[3], difference2 = (v[2] - v[3]).TimesMinusI();
    const auto middle1 = v[0] + sum1 * kCos1 + sum2 * kCos2;
    const auto middle2 = v[0] + sum1 * kCos2 + sum2 * kCos1;
    const auto turn1 = difference1 * kSin1 + difference2 * kSin2;
    const auto turn2 = difference1 * kSin2 - difference2 * kSin1;
    v[0] = v[0] + (sum1 + sum2);
    v[1] = middle1 + turn1;
    v[2] = middle2 + turn2;
    v[3] = middle2 - turn2;
    v[4] = middle1 - turn1;
  }
}

template <typename T>
struct Columns {
  int64_t length;
  int64_t width;  // a whole number of vectors
  int64_t plane;
  const std::complex<T>* roots;
};

// A step of Stockham's algorithm, which needs no reordering at the end. In each column it splits
// `count` interleaved sequences into kRadix shorter ones each, and returns their new number.
template <int kRadix, typename T>
int64_t Split(const Columns<T>& columns, int64_t count, const T* from, T* to) {
  using D = hn::ScalableTag<T>;
  const D d;
  const auto [length, width, plane, roots] = columns;
  const int64_t part = length / kRadix;
  const int64_t run = count * width;
  for (int64_t first = 0; first < part; first += count, from += run, to += kRadix * run) {
    Values<D> twiddles[kRadix];
#pragma GCC unroll 5
    for (int j = 0; j < kRadix; ++j) {
      twiddles[j] = {hn::Set(d, roots[j * first].real()), hn::Set(d, roots[j * first].imag())};
    }
    for (int64_t i = 0; i < run; i += kLanes<T>) {
      Values<D> v[kRadix];
#pragma GCC unroll 5
      for (int j = 0; j < kRadix; ++j) v[j] = LoadPlanes(d, from + j * part * width + i, plane);
      Butterfly(v);
#pragma GCC unroll 5
      for (int j = 0; j < kRadix; ++j) {
        StorePlanes(j == 0 || first == 0 ? v[j] : v[j] * twiddles[j], to + j * run + i, plane);
      }
    }
  }
  return count * kRadix;
}

// The result is in `values`, which may have traded places with `spare`.
template <typename T>
HWY_NOINLINE void TransformColumns(const Columns<T>& columns, T*& values, T*& spare) {
  for (int64_t count = 1; count < columns.length; std::swap(values, spare)) {
    const int64_t rest = columns.length / count;
    const auto split = rest % 4 == 0   ? Split<4, T>
                       : rest % 2 == 0 ? Split<2, T>
                       : rest % 3 == 0 ? Split<3, T>
                                       : Split<5, T>;
    count = split(columns, count, values, spare);
  }
}

// Sorting the even elements ahead of the odd ones rotates the bits of their index by one.
template <class D, int kSize>
HWY_INLINE void TransposeSquare(D d, hn::Vec<D> (&rows)[kSize]) {
  if constexpr (kSize > 1) {
#pragma GCC unroll 4
    for (int rotated = 1; rotated < kSize; rotated *= 2) {
      hn::Vec<D> sorted[kSize];
#pragma GCC unroll 8
      for (int i = 0; i < kSize / 2; ++i) {
        sorted[i] = ConcatEven(d, rows[2 * i + 1], rows[2 * i]);
        sorted[kSize / 2 + i] = ConcatOdd(d, rows[2 * i + 1], rows[2 * i]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kSize; ++i) rows[i] = sorted[i];
    }
  }
}

// One plane. The padding of the result is zeros.
template <typename T>
HWY_NOINLINE void Transpose(const T* from, int64_t rows, int64_t columns, T* to) {
  const hn::ScalableTag<T> d;
  const int64_t from_stride = RoundUp(columns, kLanes<T>);
  const int64_t to_stride = RoundUp(rows, kLanes<T>);
  for (int64_t i = 0; i < rows; i += kLanes<T>) {
    for (int64_t j = 0; j < columns; j += kLanes<T>) {
      hn::Vec<decltype(d)> square[kLanes<T>];
#pragma GCC unroll 16
      for (int r = 0; r < kLanes<T>; ++r) {
        square[r] = i + r < rows ? hn::LoadU(d, from + (i + r) * from_stride + j) : hn::Zero(d);
      }
      TransposeSquare(d, square);
#pragma GCC unroll 16
      for (int r = 0; r < kLanes<T>; ++r) {
        if (j + r < columns) hn::StoreU(square[r], d, to + (j + r) * to_stride + i);
      }
    }
  }
}

template <typename T>
std::complex<T>* Transform(const FftMatrix<T>& matrix, std::complex<T>* input,
                           std::complex<T>* other) {
  const hn::ScalableTag<T> d;
  const int64_t plane = matrix.plane;
  T* values = reinterpret_cast<T*>(other);
  T* spare = reinterpret_cast<T*>(input);
  // A row's padding gets what follows the row, and never mixes with the other lanes.
  int64_t rows = matrix.rows;
  int64_t columns = matrix.columns;
  int64_t width = RoundUp(columns, kLanes<T>);
  StoreValues(Values<hn::ScalableTag<T>>{hn::Zero(d), hn::Zero(d)}, input + rows * columns);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < width; j += kLanes<T>) {
      StorePlanes(LoadValues(d, input + i * columns + j), values + i * width + j, plane);
    }
  }
  TransformColumns<T>({rows, width, plane, matrix.row_roots}, values, spare);
  if (columns > 1) {
    for (int64_t i = width; i < rows * width; i += kLanes<T>) {
      StorePlanes(LoadPlanes(d, values + i, plane) * LoadPlanes(d, matrix.twiddles + i, plane),
                  values + i, plane);
    }
    for (const int64_t at : {int64_t{0}, plane}) Transpose(values + at, rows, columns, spare + at);
    std::swap(values, spare);
    std::swap(rows, columns);
    width = RoundUp(columns, kLanes<T>);
    TransformColumns<T>({rows, width, plane, matrix.column_roots}, values, spare);
  }
  // Each row overwrites the padding of the one before.
  auto* const result = reinterpret_cast<std::complex<T>*>(spare);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < width; j += kLanes<T>) {
      StoreValues(LoadPlanes(d, values + i * width + j, plane), result + i * columns + j);
    }
  }
  return result;
}

template <typename T>
T* TransformLanes(int64_t length, const std::complex<T>* roots, T* values, T* spare) {
  TransformColumns<T>({length, kLanes<T>, length * kLanes<T>, roots}, values, spare);
  return values;
}

template <typename T>
void Multiply(const std::complex<T>* a, bool conjugate, const std::complex<T>* b, int64_t count,
              std::complex<T>* out) {
  ForVectors<T>(count, [&](auto d, int64_t k) HWY_ATTR {
    StoreValues(LoadValues(d, a + k).ConjugateIf(conjugate) * LoadValues(d, b + k), out + k);
  });
}

template <typename T>
void Scale(const std::complex<T>* z, std::complex<T> factors, int64_t count, std::complex<T>* out) {
  ForVectors<T>(count, [&](auto d, int64_t k) HWY_ATTR {
    auto values = LoadValues(d, z + k);
    values = {values.re * hn::Set(d, factors.real()), values.im * hn::Set(d, factors.imag())};
    StoreValues(values, out + k);
  });
}

template <typename T>
void Untangle(const std::complex<T>* z, bool conjugate, const std::complex<T>* roots, T factor,
              int64_t half, std::complex<T>* out) {
  ForVectors<T>(half, [&](auto d, int64_t k) HWY_ATTR {
    const auto a = LoadValues(d, z + k).ConjugateIf(conjugate);
    auto m = LoadValues(d, z + half - k - (hn::Lanes(d) - 1)).ConjugateIf(!conjugate);
    if constexpr (hn::MaxLanes(decltype(d)()) > 1) m = {Reverse(d, m.re), Reverse(d, m.im)};
    StoreValues((a + m + (a - m).TimesMinusI() * LoadValues(d, roots + k)) * factor, out + k);
  });
}

}  // namespace tracefn::internal::HWY_NAMESPACE::fft
HWY_AFTER_NAMESPACE();

#endif
