#include "tracefn/ops/product/generic_gemm.h"

#include <algorithm>
#include <array>
#include <complex>
#include <cstring>
#include <type_traits>

#include "tracefn/ops/simd/gemm_doubles.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/rounding.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

// The product is made in strips of this many columns, from a copy of B's that stays in the cache.
constexpr int64_t kStripColumns = 8;
constexpr int64_t kRowsPerTask = 128;

template <typename T>
using SumOf = std::conditional_t<std::is_integral_v<T>, uint64_t, Widened<T>>;

// The dtypes whose elements may be converted to and from a Sum.
template <typename Sum>
constexpr DTypeSet kSummedAs = [] {
  using enum DType;
  if (std::is_same_v<Sum, float>) return DTypeSet{kFloat16, kBFloat16, kInt8, kUInt8};
  return std::is_integral_v<Sum> ? kIntegerTypes : DTypeSet{kDTypeOf<Sum>};
}();

decltype(auto) VisitSumType(DType dtype, auto&& visitor) {
  return Visit<kNumberTypes>(dtype,
                             [&]<typename T>() { return visitor.template operator()<SumOf<T>>(); });
}

struct Operand {
  DType dtype;
  const void* elements;
  MatrixStrides strides;
  bool conjugate;
};

template <typename Sum>
void Widen(const Operand& from, int64_t rows, int64_t columns, Sum* to, int64_t to_stride) {
  Visit<kSummedAs<Sum>>(from.dtype, [&]<typename T>() {
    if constexpr (std::is_same_v<T, Sum>) {
      if (columns == kStripColumns && from.strides.column == 1 && !from.conjugate) {
        for (int64_t i = 0; i < rows; ++i) {
          std::memcpy(to + i * to_stride,
                      static_cast<const T*>(from.elements) + i * from.strides.row,
                      kStripColumns * sizeof(T));
        }
        return;
      }
    }
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        T element = static_cast<const T*>(from.elements)[from.strides.Offset(i, j)];
        if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
          if (from.conjugate) element = std::conj(element);
        }
        to[i * to_stride + j] = static_cast<Sum>(element);
      }
    }
  });
}

template <typename Sum>
void Narrow(const Sum* from, int64_t count, DType dtype, void* to) {
  Visit<kSummedAs<Sum>>(dtype, [&]<typename T>() {
    for (int64_t j = 0; j < count; ++j) static_cast<T*>(to)[j] = static_cast<T>(from[j]);
  });
}

template <typename T>
T Times(T a, T b) {
  return a * b;
}

// The plain formula, as TensorFlow has it. The operator calls a library to recover infinities.
template <typename T>
std::complex<T> Times(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

template <typename Sum>
std::array<Sum, kStripColumns> MultiplyStrip(const Sum* row, const Sum* strip, int64_t depth) {
  std::array<Sum, kStripColumns> sums = {};
  for (int64_t k = 0; k < depth; ++k, strip += kStripColumns) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < kStripColumns; ++j) sums[j] += Times(row[k], strip[j]);
  }
  return sums;
}

bool HasDoubleKernel(const GemmProblem& p, const ProductTypes& types) {
  return types.c == DType::kFloat64 && p.b.column == 1 && p.columns > 1;
}

void RunDoubles(const GemmProblem& p, const double* a, const double* b, double* c,
                Parallel parallel) {
  const MultiplyDoubles multiply = ActiveMultiplyDoubles();
  const int64_t strips = DivideUp(p.columns, kDoubleStripColumns);
  parallel.For(DivideUp(p.rows, kRowsPerTask) * strips, [&](int64_t task, int) {
    const int64_t row = task / strips * kRowsPerTask;
    const int64_t column = task % strips * kDoubleStripColumns;
    multiply({.rows = std::min(kRowsPerTask, p.rows - row),
              .depth = p.depth,
              .columns = std::min(kDoubleStripColumns, p.columns - column),
              .a = a + row * p.a.row,
              .a_row_stride = p.a.row,
              .a_column_stride = p.a.column,
              .b = b + column,
              .b_row_stride = p.b.row,
              .c = c + row * p.c_row_stride + column,
              .c_row_stride = p.c_row_stride});
  });
}

}  // namespace

GenericGemm::GenericGemm(const GemmProblem& problem, const ProductTypes& types, int threads)
    : p_(problem), types_(types), threads_(Parallel(threads).ThreadsFor(Nanos(problem))) {
  if (p_.depth == 0) p_.b = {};  // there is nothing to point into
}

double GenericGemm::Nanos(const GemmProblem& p) {
  return 20 + 0.25 * static_cast<double>(p.rows) * static_cast<double>(p.depth + 2) *
                  static_cast<double>(std::max(p.columns, kStripColumns));
}

size_t GenericGemm::scratch_bytes() const {
  if (HasDoubleKernel(p_, types_)) return 0;
  const size_t bytes = VisitSumType(types_.c, []<typename Sum>() { return sizeof(Sum); }) *
                       static_cast<size_t>(p_.depth * (p_.rows + threads_ * kStripColumns));
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

template <typename Sum>
void GenericGemm::RunAs(const void* a, const void* b, void* c, Sum* scratch,
                        Parallel parallel) const {
  const int64_t depth = p_.depth;
  Widen({types_.a, a, p_.a, types_.conjugate_a}, p_.rows, depth, scratch, depth);

  const int64_t strips = (p_.columns + kStripColumns - 1) / kStripColumns;
  const int64_t bands = (p_.rows + kRowsPerTask - 1) / kRowsPerTask;
  parallel.For(bands * strips, [&](int64_t task, int worker) {
    const int64_t row = task / strips * kRowsPerTask;
    const int64_t column = task % strips * kStripColumns;
    const int64_t columns = std::min(kStripColumns, p_.columns - column);
    Sum* const strip = scratch + depth * (p_.rows + worker * kStripColumns);
    if (columns < kStripColumns) std::fill_n(strip, depth * kStripColumns, Sum{});
    Widen({types_.b, Advance(types_.b, b, column * p_.b.column), p_.b, types_.conjugate_b}, depth,
          columns, strip, kStripColumns);
    for (int64_t i = row; i < std::min(row + kRowsPerTask, p_.rows); ++i) {
      Narrow(MultiplyStrip(scratch + i * depth, strip, depth).data(), columns, types_.c,
             Advance(types_.c, c, i * p_.c_row_stride + column));
    }
  });
}

void GenericGemm::Run(const void* a, const void* b, void* c, std::byte* scratch,
                      Parallel parallel) const {
  parallel = Parallel(std::min(threads_, parallel.threads()));
  if (HasDoubleKernel(p_, types_)) {
    return RunDoubles(p_, static_cast<const double*>(a), static_cast<const double*>(b),
                      static_cast<double*>(c), parallel);
  }
  VisitSumType(types_.c,
               [&]<typename Sum>() { RunAs(a, b, c, reinterpret_cast<Sum*>(scratch), parallel); });
}

}  // namespace tracefn::internal
