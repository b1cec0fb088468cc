#include "tracefn/ops/random/distributions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

constexpr DTypeSet kWideIntegerTypes = kIndexTypes | DTypeSet{DType::kUInt32, DType::kUInt64};

// The 32-bit words that one element takes, and the elements that one block gives.
template <typename T>
constexpr int kWords = sizeof(T) == 8 ? 2 : 1;
template <typename T>
constexpr int kGroupSize = 4 / kWords<T>;
template <typename T>
using Group = std::array<T, kGroupSize<T>>;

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

// Two independent normal numbers, by the Box-Muller transform.
template <typename T>
std::array<T, 2> NormalPair(const uint32_t* words) {
  const T radius = std::sqrt(-2 * std::log(std::max(Fraction<T>(words), T(1e-7))));
  const T angle = static_cast<T>(2 * std::numbers::pi * Fraction<T>(words + kWords<T>));
  return {radius * std::sin(angle), radius * std::cos(angle)};
}

template <typename T>
Group<T> UniformGroup(const Philox& stream, IntRange /*range*/, uint64_t index) {
  const Philox::Block block = stream.Skipped(index).Generate();
  Group<T> group;
  for (int i = 0; i < kGroupSize<T>; ++i) group[i] = Fraction<T>(&block[i * kWords<T>]);
  return group;
}

template <typename Unsigned>
Group<Unsigned> UniformIntGroup(const Philox& stream, IntRange range, uint64_t index) {
  const Philox::Block block = stream.Skipped(index).Generate();
  Group<Unsigned> group;
  for (int i = 0; i < kGroupSize<Unsigned>; ++i) {
    Unsigned bits = block[i];
    if constexpr (kWords<Unsigned> == 2) bits = Philox::Join(block[2 * i], block[2 * i + 1]);
    group[i] = static_cast<Unsigned>(range.lowest) + bits % static_cast<Unsigned>(range.count);
  }
  return group;
}

template <typename T>
Group<T> NormalGroup(const Philox& stream, IntRange /*range*/, uint64_t index) {
  const Philox::Block block = stream.Skipped(index).Generate();
  Group<T> group;
  for (int i = 0; i < kGroupSize<T>; i += 2) {
    const auto [first, second] = NormalPair<Widened<T>>(&block[i * kWords<T>]);
    group[i] = T(first);
    group[i + 1] = T(second);
  }
  return group;
}

// Rejections make a group's appetite vary, so each has a long stretch of the stream to itself.
template <typename T>
Group<T> TruncatedNormalGroup(const Philox& stream, IntRange /*range*/, uint64_t index) {
  constexpr uint64_t kBlocksPerGroup = kGroupSize<T> * kBlocksReservedPerElement / 4;
  Group<T> group;
  int filled = 0;
  for (Philox next = stream.Skipped(index * kBlocksPerGroup);; next = next.Skipped(1)) {
    const Philox::Block block = next.Generate();
    for (int word = 0; word < 4; word += 2 * kWords<T>) {
      for (const Widened<T> value : NormalPair<Widened<T>>(&block[word])) {
        if (std::abs(value) < 2) group[filled++] = T(value);
        if (filled == kGroupSize<T>) return group;
      }
    }
  }
}

template <typename T, Group<T> (*kDraw)(const Philox&, IntRange, uint64_t)>
void FillGroups(Philox stream, IntRange range, int64_t begin, int64_t end, void* out) {
  for (int64_t at = begin; at < end; at += kGroupSize<T>) {
    const Group<T> group = kDraw(stream, range, at / kGroupSize<T>);
    if (end - at >= kGroupSize<T>) [[likely]] {
      std::copy_n(group.begin(), kGroupSize<T>, static_cast<T*>(out) + at);
    } else {
      std::copy_n(group.begin(), end - at, static_cast<T*>(out) + at);
    }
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
    fill_ = SizeOf(dtype) == 4 ? &FillGroups<uint32_t, UniformIntGroup<uint32_t>>
                               : &FillGroups<uint64_t, UniformIntGroup<uint64_t>>;
    nanos_per_element_ = 3;
    return;
  }
  fill_ = Visit<kFloatingTypes>(dtype, [&]<typename T>() {
    if (distribution == Distribution::kUniform) return &FillGroups<T, UniformGroup<T>>;
    if (distribution == Distribution::kNormal) return &FillGroups<T, NormalGroup<T>>;
    return &FillGroups<T, TruncatedNormalGroup<T>>;
  });
  nanos_per_element_ = distribution == Distribution::kUniform ? 2 : 10;
}

void Sampler::Fill(const Philox& stream, IntRange range, int64_t count, void* out,
                   const Parallel& parallel) const {
  parallel.ForRanges((count + 3) / 4, 4 * nanos_per_element_, [&](int64_t begin, int64_t end, int) {
    fill_(stream, range, 4 * begin, std::min(4 * end, count), out);
  });
}

}  // namespace tracefn::internal
