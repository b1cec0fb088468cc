#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/elementwise/map_kernel.h"
#include "tracefn/ops/fusion/elementwise_chains.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {
namespace {

constexpr DTypeSet kCastTypes = kNumberTypes | DTypeSet{DType::kBool};
constexpr double kNanosPerVectorElement = 0.1;
constexpr double kNanosPerScalarElement = 0.8;

// C++ leaves values out of range undefined. These are x86's results, which TensorFlow shows: a
// value goes through int32 or int64, whose lowest value stands for all that it cannot hold.
template <typename To, typename From>
To FloatToInteger(From x) {
  if (std::is_same_v<To, uint64_t> && x >= 0x1p63 && x < 0x1p64) return static_cast<To>(x);
  using Via =
      std::conditional_t<std::in_range<int32_t>(std::numeric_limits<To>::max()), int32_t, int64_t>;
  constexpr Via kLowest = std::numeric_limits<Via>::min();
  return static_cast<To>(std::abs(x) < -static_cast<From>(kLowest) ? static_cast<Via>(x) : kLowest);
}

template <typename To, typename From>
To Convert(From x) {
  if constexpr (kComplexTypes.contains(kDTypeOf<To>)) {
    using Part = typename To::value_type;
    if constexpr (kComplexTypes.contains(kDTypeOf<From>)) {
      return To(x);
    } else {
      return To(Convert<Part>(x));
    }
  } else if constexpr (kComplexTypes.contains(kDTypeOf<From>)) {
    return Convert<To>(x.real());
  } else if constexpr (kFloatingTypes.contains(kDTypeOf<From>) &&
                       kIntegerTypes.contains(kDTypeOf<To>)) {
    return FloatToInteger<To, Widened<From>>(x);
  } else {
    return static_cast<To>(static_cast<Widened<To>>(static_cast<Widened<From>>(x)));
  }
}

// The bits of the significand, the implied one included. Zero for an integer.
template <typename T>
constexpr int kDigits = std::is_floating_point_v<T> ? std::numeric_limits<T>::digits : 0;
template <>
constexpr int kDigits<Half> = 11;
template <>
constexpr int kDigits<BFloat16> = 8;
template <typename T>
constexpr int kDigits<std::complex<T>> = kDigits<T>;

template <int kDropped, typename T>
T DropDigits(T x) {
  if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
    return {DropDigits<kDropped>(x.real()), DropDigits<kDropped>(x.imag())};
  } else {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    return std::isnan(x) ? x : std::bit_cast<T>(std::bit_cast<Bits>(x) >> kDropped << kDropped);
  }
}

template <typename From, typename To, bool kTruncate>
void CastElements(const void* const* inputs, void* output, size_t count, unsigned) {
  // Through memcpy, since the output may lie where the input of another type does.
  const auto* const from = static_cast<const std::byte*>(inputs[0]);
  for (size_t i = 0; i < count; ++i) {
    From x;
    std::memcpy(&x, from + i * sizeof(From), sizeof(From));
    if constexpr (kTruncate) x = DropDigits<kDigits<From> - kDigits<To>>(x);
    static_cast<To*>(output)[i] = Convert<To>(x);
  }
}

template <typename From, typename To>
RowFunction* ScalarCast(bool truncate) {
  if constexpr (sizeof(From) >= 4 && kDigits<To> > 0 && kDigits<To> < kDigits<From>) {
    if (truncate) return CastElements<From, To, true>;
  }
  return CastElements<From, To, false>;
}

RowFunction* VectorCast(DType from, DType to) {
  using enum DType;
  if (from == kFloat32 && to == kBool) return Float32Row(Operation::kIsNonzero);
  if (from == kFloat32 && to == kInt32) return Float32ToInt32Row();
  if (to != kFloat32) return nullptr;
  if (from == kBool || from == kUInt8) return UInt8ToFloat32Row();
  return from == kInt32 ? Int32ToFloat32Row() : nullptr;
}

// A dimension is still the same symbol in the other index type.
void PassSymbols(InferContext& context) {
  if (!kIndexTypes.contains(context.dtype(0)) || !kIndexTypes.contains(context.output_dtype())) {
    return;
  }
  const Shape& shape = context.shape(0);
  if (context.value(0) || !shape.is_static() || shape.num_elements() > kMaxRank) return;
  const std::optional<Dims> elements = context.partial_ints(0);
  const auto survives = [](int64_t x) { return !IsKnown(x) || std::in_range<int32_t>(x); };
  if (elements && std::ranges::all_of(*elements, survives)) context.set_ints(0, *elements);
}

absl::Status InferCast(InferContext& context) {
  const DType from = context.dtype(0);
  const DType to = context.output_dtype();
  if (from != to && (from == DType::kString || to == DType::kString)) {
    return Unimplemented("Cast {} to {} is not supported", NameOf(from), NameOf(to));
  }
  context.set_shape(context.shape(0));
  PassSymbols(context);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareCast(PrepareContext& context) {
  if (context.dtype(0) == context.output_dtype()) return MakeViews({{}});
  return MakeMapKernel(
      context, CastRow(context.dtype(0), context.output_dtype(), context.attr<bool>("Truncate")));
}

bool DropCastToSameDType(Graph& graph, Node& cast) {
  if (cast.input(0).dtype() != cast.output().dtype() || cast.output().uses().empty()) return false;
  graph.ReplaceUses(cast.output(), cast.input(0));
  return true;
}

constexpr Rule kDropCast = {.name = "drop-cast-to-same-dtype", .apply = DropCastToSameDType};
constexpr const Rule* kCastRules[] = {&kDropCast, &kFuseElementwise};

}  // namespace

Row CastRow(DType from, DType to, bool truncate) {
  if (RowFunction* const row = VectorCast(from, to)) return {row, kNanosPerVectorElement};
  RowFunction* const row = Visit<kCastTypes>(from, [&]<typename From>() {
    return Visit<kCastTypes>(to, [&]<typename To>() { return ScalarCast<From, To>(truncate); });
  });
  return {row, kNanosPerScalarElement};
}

constinit const OpDef kCast = {.name = "Cast",
                               .inputs = "x: SrcT",
                               .outputs = "y: DstT",
                               .attrs = "SrcT: any, DstT: any, Truncate: bool = false",
                               .traits = kElementwise,
                               .infer = InferCast,
                               .prepare = PrepareCast,
                               .rules = kCastRules};

}  // namespace tracefn::internal
