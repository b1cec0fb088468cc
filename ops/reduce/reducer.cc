#include "tracefn/ops/reduce/reducer.h"

#include <algorithm>

#include "tracefn/ops/reduce/arithmetic.h"

namespace tracefn::internal {
namespace {

template <typename Op, typename Total>
void Start(int64_t count, void* totals) {
  std::fill_n(static_cast<Total*>(totals), count, Op::template kStart<Total>);
}

template <typename Op, typename T, typename Total>
void Rows(const void* in, int64_t rows, int64_t length, void* totals) {
  const auto* row = static_cast<const T*>(in);
  for (int64_t r = 0; r < rows; ++r, row += length) {
    Total total = Op::template kStart<Total>;
    for (int64_t i = 0; i < length; ++i) total = Op::Apply(total, static_cast<Total>(row[i]));
    static_cast<Total*>(totals)[r] = total;
  }
}

template <typename Op, typename T, typename Total>
void Columns(const void* in, int64_t rows, int64_t stride, int64_t width, void* totals) {
  auto* out = static_cast<Total*>(totals);
  for (int64_t r = 0; r < rows; ++r) {
    const T* row = static_cast<const T*>(in) + r * stride;
    for (int64_t c = 0; c < width; ++c) out[c] = Op::Apply(out[c], static_cast<Total>(row[c]));
  }
}

template <typename Op, typename T, typename Total>
ReduceLoops LoopsFor(Reduction reduction) {
  if constexpr (std::is_same_v<T, float>) {
    return FloatReduceLoops(reduction);
  } else {
    return {Start<Op, Total>, Rows<Op, T, Total>, Columns<Op, T, Total>};
  }
}

template <typename T>
void Narrow(const void* totals, int64_t count, int64_t /*terms*/, void* out) {
  std::transform(static_cast<const float*>(totals), static_cast<const float*>(totals) + count,
                 static_cast<T*>(out), [](float total) { return T(total); });
}

// The mean of nothing is NaN for floats. For integers and complex numbers it is 0.
template <typename T, typename Total>
void Divide(const void* totals, int64_t count, int64_t terms, void* out) {
  for (int64_t i = 0; i < count; ++i) {
    const Total total = static_cast<const Total*>(totals)[i];
    T& mean = static_cast<T*>(out)[i];
    if constexpr (kFloatingTypes.contains(kDTypeOf<T>)) {
      mean = T(total / static_cast<Total>(terms));
    } else if constexpr (std::is_integral_v<T>) {
      mean = static_cast<T>(total / std::max<int64_t>(terms, 1));
    } else {
      mean = total / static_cast<typename T::value_type>(std::max<int64_t>(terms, 1));
    }
  }
}

template <typename Op, typename T, typename Total = Widened<T>>
Reducer MakeReducer(Reduction reduction) {
  Reducer reducer = {.element_bytes = sizeof(T),
                     .total_bytes = sizeof(Total),
                     .nanos_per_element = std::is_same_v<T, float> ? 0.06 : 0.6,
                     .of_elements = LoopsFor<Op, T, Total>(reduction),
                     .of_totals = LoopsFor<Op, Total, Total>(reduction)};
  if constexpr (!std::is_same_v<T, Widened<T>>) reducer.finish = Narrow<T>;
  return reducer;
}

Reducer MeanReducer(DType dtype) {
  return Visit<kNumberTypes>(dtype, []<typename T>() {
    using Total = std::conditional_t<std::is_integral_v<T>, __int128_t, Widened<T>>;
    Reducer reducer = MakeReducer<Adding, T, Total>(Reduction::kMean);
    if constexpr (std::is_same_v<T, float>) {
      reducer.finish = FloatMeanFinish();
    } else {
      reducer.finish = Divide<T, Total>;
    }
    return reducer;
  });
}

template <typename Op>
Reducer WrappingReducer(Reduction reduction, DType dtype) {
  return Visit<kWrappingTypes>(WrappingTypeOf(dtype),
                               [&]<typename T>() { return MakeReducer<Op, T>(reduction); });
}

template <bool kLargest, bool kKeepsNaN>
Reducer SelectingReducer(Reduction reduction, DType dtype) {
  return Visit < kRealTypes | DTypeSet{DType::kBool} > (dtype, [&]<typename T>() {
                                constexpr bool kMindsNaN = kKeepsNaN && !std::is_integral_v<T>;
                                return MakeReducer<Selecting<kLargest, kMindsNaN>, T>(reduction);
                              });
}

}  // namespace

Reducer ChooseReducer(Reduction reduction, DType dtype) {
  switch (reduction) {
    case Reduction::kSum:
      break;
    case Reduction::kMean:
      return MeanReducer(dtype);
    case Reduction::kProd:
      return WrappingReducer<Multiplying>(reduction, dtype);
    case Reduction::kMax:
      return SelectingReducer<true, true>(reduction, dtype);
    case Reduction::kMin:
      return SelectingReducer<false, true>(reduction, dtype);
    case Reduction::kMaxSkippingNaN:
      return SelectingReducer<true, false>(reduction, dtype);
    case Reduction::kMinSkippingNaN:
      return SelectingReducer<false, false>(reduction, dtype);
  }
  return WrappingReducer<Adding>(reduction, dtype);
}

}  // namespace tracefn::internal
