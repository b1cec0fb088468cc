#include "tracefn/ops/simd/optimizer_steps.h"

#include <limits>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/optimizer_steps.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace {

// A whole vector at `offset`, or with kPartial its first `count` lanes.
template <typename T, bool kPartial>
struct Lanes {
  using D = hn::ScalableTag<T>;

  HWY_INLINE hn::Vec<D> Load(const T* array) const {
    return kPartial ? LoadPartial(D(), array + offset, count) : hn::LoadU(D(), array + offset);
  }
  HWY_INLINE void Store(hn::Vec<D> value, T* array) const {
    if constexpr (kPartial) return StorePartial(value, D(), array + offset, count);
    hn::StoreU(value, D(), array + offset);
  }
  HWY_INLINE hn::Vec<D> StoreSlot(hn::Vec<D> value, T* array) const {
    const auto least = hn::Set(D(), std::numeric_limits<T>::min());
    value = hn::IfThenZeroElse(hn::Lt(hn::Abs(value), least), value);
    Store(value, array);
    return value;
  }

  int64_t offset;
  size_t count;
};

// No product is fused with a sum, so every target gives the same bits.
template <typename T, bool kPartial>
HWY_INLINE void StepLanes(const StepFactors<T>& f, const StepArrays<T>& arrays, const T* gradient,
                          Lanes<T, kPartial> at) {
  const hn::ScalableTag<T> d;
  const auto g = at.Load(gradient);
  const auto rate = hn::Set(d, f.rate);
  const auto momentum = hn::Set(d, f.momentum);
  auto m = at.Load(arrays[1]);
  if (f.rule == StepRule::kMomentum) {
    const auto descent = hn::Mul(g, rate);
    m = at.StoreSlot(hn::Sub(hn::Mul(m, momentum), descent), arrays[1]);
    if (f.nesterov) m = hn::Sub(hn::Mul(m, momentum), descent);
    return at.Store(hn::Add(at.Load(arrays[0]), m), arrays[0]);
  }
  const auto share = hn::Set(d, 1 - f.momentum);
  const auto second_share = hn::Set(d, 1 - f.second_momentum);
  auto v = at.Load(arrays[2]);
  m = at.StoreSlot(hn::Add(m, hn::Mul(hn::Sub(g, m), share)), arrays[1]);
  v = at.StoreSlot(hn::Add(v, hn::Mul(hn::Sub(hn::Mul(g, g), v), second_share)), arrays[2]);
  if (f.nesterov) m = hn::Add(hn::Mul(g, share), hn::Mul(m, momentum));
  const auto descent = hn::Div(hn::Mul(m, rate), hn::Add(hn::Sqrt(v), hn::Set(d, f.epsilon)));
  at.Store(hn::Sub(at.Load(arrays[0]), descent), arrays[0]);
}

template <typename T>
void Step(const StepFactors<T>& given, StepArrays<T> arrays, const T* gradient, int64_t count) {
  const StepFactors<T> factors = given;  // a copy that no store can reach stays in registers
  const auto lanes = static_cast<int64_t>(hn::Lanes(hn::ScalableTag<T>()));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) StepLanes<T, false>(factors, arrays, gradient, {i, 0});
  if (const size_t rest = count - i; rest > 0) {
    StepLanes<T, true>(factors, arrays, gradient, {i, rest});
  }
}

StepLoop<float> FloatLoop() { return Step<float>; }
StepLoop<double> DoubleLoop() { return Step<double>; }

}  // namespace
}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

template <>
StepLoop<float> ActiveStepLoop() {
  return TRACEFN_DISPATCH(FloatLoop)();
}

template <>
StepLoop<double> ActiveStepLoop() {
  return TRACEFN_DISPATCH(DoubleLoop)();
}

}  // namespace tracefn::internal
#endif
