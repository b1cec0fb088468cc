#include "tracefn/ops/simd/philox.h"

#include <algorithm>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/philox.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace philox {
namespace {

// A lane holds one word of a block in its low half. The high half is never looked at.
void Generate(Philox stream, uint64_t stride, int64_t count, uint32_t* out) {
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<uint64_t> d;
  const hn::ScalableTag<uint32_t> words;
  using Vector = hn::Vec<decltype(d)>;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto high = [](Vector x) HWY_ATTR { return hn::ShiftRight<32>(x); };
  const auto times = [&](Vector x, uint32_t factor) HWY_ATTR {
    return hn::MulEven(hn::BitCast(words, x), hn::Set(words, factor));
  };
  const auto join = [&](Vector first, Vector second) HWY_ATTR {
    return hn::Or(hn::And(first, hn::Set(d, 0xffffffffU)), hn::ShiftLeft<32>(second));
  };
  uint64_t offsets[kLanes];
  for (int64_t lane = 0; lane < kLanes; ++lane) offsets[lane] = lane * stride;
  // The scalar loop takes over where the counter's low half would carry.
  for (; i + kLanes <= count && stream.counter_low <= ~(kLanes * stride);
       i += kLanes, stream.counter_low += kLanes * stride) {
    Vector x0 = hn::Set(d, stream.counter_low) + hn::LoadU(d, offsets);
    Vector x1 = high(x0);
    Vector x2 = hn::Set(d, stream.counter_high);
    Vector x3 = high(x2);
#pragma GCC unroll 10
    for (uint32_t round = 0; round < Philox::kRounds; ++round) {
      const Vector product0 = times(x0, Philox::kFactors[0]);
      const Vector product1 = times(x2, Philox::kFactors[1]);
      const auto key = [&](int half) HWY_ATTR {
        const uint32_t word =
            Philox::Low(stream.key >> 32 * half) + round * Philox::kKeySteps[half];
        return hn::BitCast(d, hn::Set(words, word));
      };
      x0 = hn::Xor(high(product1), hn::Xor(x1, key(0)));
      x2 = hn::Xor(high(product0), hn::Xor(x3, key(1)));
      x1 = product1;
      x3 = product0;
    }
    uint64_t halves[2 * kLanes];
    hn::StoreInterleaved2(join(x0, x1), join(x2, x3), d, halves);
    hwy::CopyBytes<sizeof(halves)>(halves, out + 4 * i);
  }
#endif
  for (; i < count; ++i, stream = stream.Skipped(stride)) {
    std::ranges::copy(stream.Generate(), out + 4 * i);
  }
}

void Fractions(const uint32_t* words, int64_t count, float* out) {
  const hn::ScalableTag<float> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto one = hn::Set(d, 1.F);
  const auto fraction = [&](auto bits) HWY_ATTR {
    return hn::Or(hn::BitCast(d, hn::And(bits, hn::Set(du, 0x7fffffU))), one) - one;
  };
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::StoreU(fraction(hn::LoadU(du, words + i)), d, out + i);
  if (const auto rest = static_cast<size_t>(count - i); rest > 0) {
    StorePartial(fraction(LoadPartial(du, words + i, rest)), d, out + i, rest);
  }
}

}  // namespace
}  // namespace philox

const PhiloxKernels& PhiloxTable() {
  static constexpr PhiloxKernels kTable = {philox::Generate, philox::Fractions};
  return kTable;
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

const PhiloxKernels& ActivePhiloxKernels() { return TRACEFN_DISPATCH(PhiloxTable)(); }

}  // namespace tracefn::internal
#endif
