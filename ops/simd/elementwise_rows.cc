#include <array>
#include <utility>

#include "tracefn/ops/simd/dispatch.h"
#include "tracefn/ops/simd/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/elementwise_rows.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/elementwise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace elementwise {
namespace {

using FullTag = hn::ScalableTag<float>;

// An input of a row. A repeated one reads the same vector again, so one loop serves both kinds.
template <typename T>
class Stream {
 public:
  HWY_INLINE Stream(const void* elements, bool repeated, T* splat)
      : from_(repeated ? splat : static_cast<const T*>(elements)), mask_(repeated ? 0 : SIZE_MAX) {
    const hn::Rebind<T, FullTag> d;
    if (repeated) StoreU(Set(d, *static_cast<const T*>(elements)), d, splat);
  }
  explicit Stream(const void* elements) : from_(static_cast<const T*>(elements)) {}

  HWY_INLINE const T* At(size_t i) const { return from_ + (i & mask_); }

 private:
  const T* from_;
  size_t mask_ = SIZE_MAX;
};

template <Operation kOperation, typename Out, typename... In>
HWY_INLINE void Map(void* output, size_t count, Stream<In>... inputs) {
  using Tag = std::conditional_t<kOperation == Operation::kPow,
                                 hn::Rebind<float, hn::ScalableTag<double>>, FullTag>;
  const Tag d;
  Out* const out = static_cast<Out*>(output);
  const size_t rest = count % Lanes(d);
  const size_t whole = count - rest;
  for (size_t i = 0; i < whole; i += Lanes(d)) {
    Write<false>(Apply<kOperation>(d, Read<false>(d, inputs.At(i), 0)...), d, out + i, 0);
  }
  if (rest == 0) return;
  Write<true>(Apply<kOperation>(d, Read<true>(d, inputs.At(whole), rest)...), d, out + whole, rest);
}

template <Operation kOperation, typename Out, typename First>
void Row(const void* const* inputs, void* output, size_t count,
         [[maybe_unused]] unsigned repeated) {
  if constexpr (ArityOf(kOperation) == 1) {
    Map<kOperation, Out>(output, count, Stream<First>(inputs[0]));
  } else {
    constexpr size_t kLanes = hn::MaxLanes(FullTag());
    HWY_ALIGN First first_splat[kLanes];
    HWY_ALIGN float splats[2][kLanes];
    const Stream<First> first(inputs[0], (repeated & 1) != 0, first_splat);
    const Stream<float> second(inputs[1], (repeated & 2) != 0, splats[0]);
    if constexpr (ArityOf(kOperation) == 2) {
      Map<kOperation, Out>(output, count, first, second);
    } else {
      const Stream<float> third(inputs[2], (repeated & 4) != 0, splats[1]);
      Map<kOperation, Out>(output, count, first, second, third);
    }
  }
}

template <Operation kOperation>
constexpr RowFunction* RowOf() {
  constexpr bool kTakesBool =
      kOperation == Operation::kFromBool || kOperation == Operation::kSelect;
  return Row<kOperation, std::conditional_t<GivesBool(kOperation), uint8_t, float>,
             std::conditional_t<kTakesBool, uint8_t, float>>;
}

template <size_t... kOperations>
constexpr std::array<RowFunction*, sizeof...(kOperations)> RowsOf(
    std::index_sequence<kOperations...>) {
  return {RowOf<static_cast<Operation>(kOperations)>()...};
}

}  // namespace
}  // namespace elementwise

RowFunction* FindRow(Operation operation) {
  static constexpr auto kRows =
      elementwise::RowsOf(std::make_index_sequence<static_cast<size_t>(Operation::kSelect) + 1>());
  return kRows[static_cast<size_t>(operation)];
}

// Reading and writing do the conversions, around an operation that changes nothing.
RowFunction* FromInt32Row() { return elementwise::Row<Operation::kFromBool, float, int32_t>; }
RowFunction* ToInt32Row() { return elementwise::Row<Operation::kFromBool, int32_t, float>; }

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

RowFunction* Float32Row(Operation operation) { return TRACEFN_DISPATCH(FindRow)(operation); }
RowFunction* UInt8ToFloat32Row() { return Float32Row(Operation::kFromBool); }
RowFunction* Int32ToFloat32Row() { return TRACEFN_DISPATCH(FromInt32Row)(); }
RowFunction* Float32ToInt32Row() { return TRACEFN_DISPATCH(ToInt32Row)(); }

}  // namespace tracefn::internal
#endif
