#include "tracefn/ops/random/distributions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "tracefn/ops/simd/philox.h"
#include "tracefn/runtime/core/rounding.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

constexpr DTypeSet kWideIntegerTypes = kIndexTypes | DTypeSet{DType::kUInt32, DType::kUInt64};

// The 32-bit words that one element takes, and the elements that one block gives.
template <typename T>
constexpr int kWords = sizeof(T) == 8 ? 2 : 1;
template <typename T>
constexpr int kGroupSize = 4 / kWords<T>;

// In [0, 1), from as many low bits as T's mantissa has.
template <typename T>
T Fraction(const uint32_t* words) {
  if constexpr (std::is_same_v<T, double>) {
    const uint64_t mantissa = Philox::Join(words[1], words[0] & 0xfffffU);
    return static_cast<double>(static_cast<int64_t>(mantissa)) * 0x1p-52;
  } else {
    constexpr int kBits = std::is_same_v<T, float> ? 23 : std::is_same_v<T, Half> ? 10 : 7;
    return T(static_cast<float>(words[0] & ((1U << kBits) - 1)) / (1U << kBits));
  }
}

// Two independent normal numbers, by the Box-Muller transform. It calls libm as TensorFlow does,
// since vector code would round differently.
template <typename T>
std::array<T, 2> NormalPair(const uint32_t* words) {
  const T radius = std::sqrt(-2 * std::log(std::max(Fraction<T>(words), T(1e-7))));
  const T angle = static_cast<T>(2 * std::numbers::pi * Fraction<T>(words + kWords<T>));
  return {radius * std::sin(angle), radius * std::cos(angle)};
}

// The first block of each of some groups of elements.
struct Batch {
  Philox stream;  // at the first of them
  const uint32_t* words;
  int64_t count;  // of elements
  IntRange range;
};

template <typename T>
void Uniforms(const Batch& batch, T* out) {
  if constexpr (std::is_same_v<T, float>) {
    ActivePhiloxKernels().fractions(batch.words, batch.count, out);
  } else {
    for (int64_t i = 0; i < batch.count; ++i) out[i] = Fraction<T>(batch.words + i * kWords<T>);
  }
}

template <typename Unsigned>
void UniformInts(const Batch& batch, Unsigned* out) {
  const uint32_t* const words = batch.words;
  const auto lowest = static_cast<Unsigned>(batch.range.lowest);
  const auto choices = static_cast<Unsigned>(batch.range.count);
  for (int64_t i = 0; i < batch.count; ++i) {
    Unsigned bits = words[i];
    if constexpr (kWords<Unsigned> == 2) bits = Philox::Join(words[2 * i], words[2 * i + 1]);
    out[i] = lowest + bits % choices;
  }
}

template <typename T>
void Normals(const Batch& batch, T* out) {
  for (int64_t i = 0; i < batch.count; i += 2) {
    const auto [first, second] = NormalPair<Widened<T>>(batch.words + i * kWords<T>);
    out[i] = T(first);
    if (i + 1 < batch.count) out[i + 1] = T(second);
  }
}

// Rejections make a group's appetite vary, so each has a long stretch of the stream to itself.
template <typename T>
constexpr uint64_t kBlocksPerTruncatedGroup = kGroupSize<T> * kBlocksReservedPerElement / 4;

template <typename T>
void TruncatedNormals(const Batch& batch, T* out) {
  for (int64_t group = 0, filled = 0; filled < batch.count; ++group) {
    const int64_t end = std::min(filled + kGroupSize<T>, batch.count);
    Philox::Block block;
    std::copy_n(batch.words + 4 * group, 4, block.begin());
    for (uint64_t used = 0; filled < end; ++used) {
      if (used > 0)
        block = batch.stream.Skipped(group * kBlocksPerTruncatedGroup<T> + used).Generate();
      for (int word = 0; word < 4 && filled < end; word += 2 * kWords<T>) {
        for (const Widened<T> value : NormalPair<Widened<T>>(&block[word])) {
          if (std::abs(value) < 2 && filled < end) out[filled++] = T(value);
        }
      }
    }
  }
}

template <typename T, void (*kDraw)(const Batch&, T*), uint64_t kBlocksPerGroup = 1>
void FillBatches(Philox stream, IntRange range, int64_t begin, int64_t end, void* out) {
  constexpr int64_t kGroups = 256;
  uint32_t words[4 * kGroups];
  for (int64_t at = begin; at < end; at += kGroups * kGroupSize<T>) {
    const Batch batch = {stream.Skipped(at / kGroupSize<T> * kBlocksPerGroup), words,
                         std::min(kGroups * kGroupSize<T>, end - at), range};
    ActivePhiloxKernels().generate(batch.stream, kBlocksPerGroup,
                                   DivideUp(batch.count, kGroupSize<T>), words);
    kDraw(batch, static_cast<T*>(out) + at);
  }
}

}  // namespace

absl::StatusOr<IntRange> ReadIntRange(DType dtype, const void* minval, const void* maxval) {
  return Visit<kWideIntegerTypes>(dtype, [&]<typename T>() -> absl::StatusOr<IntRange> {
    const T low = *static_cast<const T*>(minval);
    const T high = *static_cast<const T*>(maxval);
    if (low >= high) return InvalidArgument("Need minval < maxval, got {} >= {}", low, high);
    return IntRange{static_cast<uint64_t>(low),
                    static_cast<uint64_t>(high) - static_cast<uint64_t>(low)};
  });
}

void AccumulateOdds(DType dtype, const void* logits, int64_t row, std::span<double> sums) {
  Visit<kFloatingTypes>(dtype, [&]<typename T>() {
    const T* in = static_cast<const T*>(logits) + row * std::ssize(sums);
    for (double& sum : sums) sum = static_cast<Widened<T>>(*in++);
  });
  double largest = std::numeric_limits<double>::lowest();
  for (const double logit : sums) {
    if (std::isfinite(logit)) largest = std::max(largest, logit);
  }
  double total = 0;
  for (double& sum : sums) {
    if (std::isfinite(sum)) total += std::exp(sum - largest);
    sum = total;
  }
}

Sampler::Sampler(Distribution distribution, DType dtype) {
  if (distribution == Distribution::kUniformInt) {
    fill_ = SizeOf(dtype) == 4 ? &FillBatches<uint32_t, UniformInts<uint32_t>>
                               : &FillBatches<uint64_t, UniformInts<uint64_t>>;
    nanos_per_element_ = 1.5;
    return;
  }
  fill_ = Visit<kFloatingTypes>(dtype, [&]<typename T>() {
    if (distribution == Distribution::kUniform) return &FillBatches<T, Uniforms<T>>;
    if (distribution == Distribution::kNormal) return &FillBatches<T, Normals<T>>;
    return &FillBatches<T, TruncatedNormals<T>, kBlocksPerTruncatedGroup<T>>;
  });
  nanos_per_element_ = distribution == Distribution::kUniform ? 0.5 : 8;
}

void Sampler::Fill(const Philox& stream, IntRange range, int64_t count, void* out,
                   const Parallel& parallel) const {
  parallel.ForRanges((count + 3) / 4, 4 * nanos_per_element_, [&](int64_t begin, int64_t end, int) {
    fill_(stream, range, 4 * begin, std::min(4 * end, count), out);
  });
}

}  // namespace tracefn::internal
