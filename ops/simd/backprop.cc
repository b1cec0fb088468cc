#include "tracefn/ops/simd/backprop.h"

#include <algorithm>
#include <limits>

#include "tracefn/ops/simd/dispatch.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/backprop.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace {

// Up to a vector of neighbouring channels.
template <typename T>
struct Channels {
  using Tag = hn::ScalableTag<T>;
  using Vector = hn::Vec<Tag>;

  static int64_t Step() { return static_cast<int64_t>(hn::Lanes(Tag())); }
  static HWY_INLINE Vector All(T value) { return hn::Set(Tag(), value); }

  HWY_INLINE Vector Load(const void* pixels, int64_t offset = 0) const {
    const T* const from = static_cast<const T*>(pixels) + offset + first;
    return left >= Step() ? hn::LoadU(Tag(), from) : LoadPartial(Tag(), from, left);
  }
  HWY_INLINE void Store(Vector value, void* pixels, int64_t offset = 0) const {
    T* const to = static_cast<T*>(pixels) + offset + first;
    if (left >= Step()) return hn::StoreU(value, Tag(), to);
    StorePartial(value, Tag(), to, left);
  }
  HWY_INLINE void AddTo(Vector value, void* pixels, int64_t offset = 0) const {
    Store(hn::Add(Load(pixels, offset), value), pixels, offset);
  }
  HWY_INLINE void Next() {
    first += Step();
    left -= Step();
  }

  int64_t left;
  int64_t first = 0;
};

// Walks the pixels of a window in row-major order.
class Walk {
 public:
  HWY_INLINE explicit Walk(const PoolWindow& window) : w_(window) {}

  HWY_INLINE int64_t offset() const { return offset_; }
  HWY_INLINE bool Next() {
    offset_ += w_.channels;
    if (++column_ < w_.columns) return true;
    column_ = 0;
    if (++row_ == w_.rows) {
      row_ = 0;
      ++plane_;
    }
    offset_ = plane_ * w_.plane_size + row_ * w_.row_size;
    return plane_ < w_.planes;
  }

 private:
  PoolWindow w_;
  int64_t plane_ = 0;
  int64_t row_ = 0;
  int64_t column_ = 0;
  int64_t offset_ = 0;
};

// NaN counts as less than any number, as in the forward pass.
template <typename T>
HWY_INLINE auto Ranked(const Channels<T>& c, const void* input, int64_t offset) {
  const auto x = c.Load(input, offset);
  return hn::IfThenElse(hn::IsNaN(x), c.All(-std::numeric_limits<T>::infinity()), x);
}

template <typename T>
void AddToFirstMaximum(const PoolWindow& window, const PoolWindowOperands& o) {
  for (Channels<T> c = {window.channels}; c.left > 0; c.Next()) {
    auto largest = Ranked(c, o.input, 0);
    for (Walk walk(window); walk.Next();) {
      largest = AtLeast(largest, Ranked(c, o.input, walk.offset()));
    }
    auto unspent = c.Load(o.gradient);
    Walk walk(window);
    do {
      const auto is_largest = hn::Eq(Ranked(c, o.input, walk.offset()), largest);
      c.AddTo(hn::IfThenElseZero(is_largest, unspent), o.result, walk.offset());
      unspent = hn::IfThenZeroElse(is_largest, unspent);
    } while (walk.Next());
  }
}

template <typename T>
void AddToEveryMaximum(const PoolWindow& window, const PoolWindowOperands& o) {
  for (Channels<T> c = {window.channels}; c.left > 0; c.Next()) {
    const auto largest = c.Load(o.output);
    const auto gradient = c.Load(o.gradient);
    Walk walk(window);
    do {
      const auto distance = hn::Abs(hn::Sub(c.Load(o.input, walk.offset()), largest));
      c.AddTo(hn::IfThenElseZero(hn::Lt(distance, c.All(T(1e-5))), gradient), o.result,
              walk.offset());
    } while (walk.Next());
  }
}

template <typename T>
void AddShares(const PoolWindow& window, const PoolWindowOperands& o) {
  const T share = 1 / static_cast<T>(window.planes * window.rows * window.columns);
  for (Channels<T> c = {window.channels}; c.left > 0; c.Next()) {
    const auto each = hn::Mul(c.Load(o.gradient), c.All(share));
    Walk walk(window);
    do {
      c.AddTo(each, o.result, walk.offset());
    } while (walk.Next());
  }
}

template <typename T>
void TakeFirstMaximum(const PoolWindow& window, const PoolWindowOperands& o) {
  for (Channels<T> c = {window.channels}; c.left > 0; c.Next()) {
    auto largest = Ranked(c, o.input, 0);
    auto taken = c.Load(o.gradient);
    for (Walk walk(window); walk.Next();) {
      const auto x = Ranked(c, o.input, walk.offset());
      taken = hn::IfThenElse(hn::Gt(x, largest), c.Load(o.gradient, walk.offset()), taken);
      largest = AtLeast(largest, x);
    }
    c.Store(taken, o.result);
  }
}

template <typename T>
void AddProducts(const void* x, int64_t x_stride, const void* y, int64_t count, int64_t channels,
                 void* sums) {
  for (Channels<T> c = {channels}; c.left > 0; c.Next()) {
    const auto plus = [&](auto sum, int64_t i) HWY_ATTR {
      return hn::MulAdd(c.Load(x, i * x_stride), c.Load(y, i * channels), sum);
    };
    // Four sums, so that none waits for the one before.
    auto sum0 = c.All(0);
    auto sum1 = sum0;
    auto sum2 = sum0;
    auto sum3 = sum0;
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
      sum0 = plus(sum0, i);
      sum1 = plus(sum1, i + 1);
      sum2 = plus(sum2, i + 2);
      sum3 = plus(sum3, i + 3);
    }
    for (; i < count; ++i) sum0 = plus(sum0, i);
    c.AddTo(hn::Add(hn::Add(sum0, sum1), hn::Add(sum2, sum3)), sums);
  }
}

template <typename T>
constexpr BackpropKernels kKernels = {AddToFirstMaximum<T>, AddToEveryMaximum<T>, AddShares<T>,
                                      TakeFirstMaximum<T>, AddProducts<T>};

const BackpropKernels& Float32Kernels() { return kKernels<float>; }
[[maybe_unused]] const BackpropKernels& Float64Kernels() { return kKernels<double>; }

}  // namespace
}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

// float64 is rare in networks, so only the baseline target is linked for it.
const BackpropKernels& ActiveBackpropKernels(DType dtype) {
  if (dtype == DType::kFloat64) return HWY_STATIC_DISPATCH(Float64Kernels)();
  return TRACEFN_DISPATCH(Float32Kernels)();
}

}  // namespace tracefn::internal
#endif
