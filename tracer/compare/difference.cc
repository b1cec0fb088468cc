#include "tracefn/tracer/compare/difference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/formats/array_text.h"

namespace tracefn::internal {
namespace {

using Verdict = Comparison::Verdict;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kDefaultShareOfLargest = 1e-5;
constexpr DTypeSet kInexactTypes = kFloatingTypes | kComplexTypes;

// A complex element is two of them.
template <typename T>
auto RealsOf(const Array& array) {
  if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
    return std::span(static_cast<const typename T::value_type*>(array.data()), 2 * array.size());
  } else {
    return array.elements<T>();
  }
}

// Counts the numbers of T's own precision from zero to `value`.
template <typename T>
int64_t Ordinal(T value) {
  using Bits = std::conditional_t<sizeof(T) == 2, int16_t,
                                  std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>;
  const auto bits = std::bit_cast<Bits>(value);
  const int64_t magnitude = bits & std::numeric_limits<Bits>::max();
  return bits < 0 ? -magnitude : magnitude;
}

template <typename T>
uint64_t Distance(T a, T b) {
  return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
}

class Tally {
 public:
  // For an element that is not identical. `excess` is how far it is past the tolerance.
  void Add(int64_t position, double eager, double error, uint64_t ulps, double excess) {
    output.absolute_error = std::max(output.absolute_error, error);
    if (error > 0) {
      const double relative = std::isinf(error) ? kInfinity : error / std::abs(eager);
      output.relative_error = std::max(output.relative_error, relative);
    }
    output.ulp_error = std::max(output.ulp_error, ulps);
    output.verdict =
        std::max(output.verdict, excess > 0 ? Verdict::kDifferent : Verdict::kRounding);
    if (excess > worst_excess_) {
      worst_excess_ = excess;
      worst = position;
    }
  }

  Comparison::Output output;
  int64_t worst = 0;

 private:
  double worst_excess_ = 0;
};

template <typename T>
Tally TallyReals(std::span<const T> eager, std::span<const T> traced, int64_t parts,
                 const CompareOptions& options) {
  double largest = 0;
  for (const double value : eager) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const double atol = options.atol.value_or(kDefaultShareOfLargest * largest);
  Tally tally;
  for (int64_t i = 0; i < std::ssize(eager); ++i) {
    const double a = eager[i];
    const double b = traced[i];
    if ((a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b)))
      continue;
    const uint64_t ulps = Distance(Ordinal(eager[i]), Ordinal(traced[i]));
    if (std::isfinite(a) && std::isfinite(b)) {
      const double error = std::abs(a - b);
      tally.Add(i / parts, a, error, ulps, error - atol - options.rtol * std::abs(a));
    } else {
      tally.Add(i / parts, a, kInfinity, ulps, kInfinity);
    }
  }
  return tally;
}

template <typename T>
Tally TallyExactly(std::span<const T> eager, std::span<const T> traced) {
  Tally tally;
  for (int64_t i = 0; i < std::ssize(eager); ++i) {
    if (eager[i] == traced[i]) continue;
    if constexpr (std::is_integral_v<T>) {
      const uint64_t distance = Distance(eager[i], traced[i]);
      const auto error = static_cast<double>(distance);
      tally.Add(i, static_cast<double>(eager[i]), error, distance, error);
    } else {
      tally.Add(i, 0, kInfinity, 0, kInfinity);
    }
  }
  return tally;
}

std::string ElementsAt(int64_t position, const Array& eager, const Array& traced) {
  std::string values = fmt::format("eager {}, traced {}", ArrayText(eager.View({}, position)),
                                   ArrayText(traced.View({}, position)));
  if (eager.shape().rank() == 0) return values;
  Shape index = eager.shape();
  for (int axis = index.rank() - 1; axis >= 0; --axis) {
    index[axis] = position % eager.shape()[axis];
    position /= eager.shape()[axis];
  }
  return fmt::format("at {}: {}", index, values);
}

std::string KindText(const Array& array) {
  return array ? fmt::format("{} {}", NameOf(array.dtype()), array.shape()) : "nothing";
}

}  // namespace

Comparison::Output Difference(const Array& eager, const Array& traced,
                              const CompareOptions& options) {
  if (KindText(eager) != KindText(traced)) {
    return {.verdict = Verdict::kDifferent,
            .absolute_error = kInfinity,
            .relative_error = kInfinity,
            .detail = fmt::format("eager {}, traced {}", KindText(eager), KindText(traced))};
  }
  if (!eager || !kAllTypes.contains(eager.dtype()) || Identical(eager, traced)) return {};
  Tally tally = Visit<kAllTypes>(eager.dtype(), [&]<typename T>() {
    if constexpr (kInexactTypes.contains(kDTypeOf<T>)) {
      return TallyReals(RealsOf<T>(eager), RealsOf<T>(traced),
                        kComplexTypes.contains(kDTypeOf<T>) ? 2 : 1, options);
    } else {
      return TallyExactly(eager.elements<T>(), traced.elements<T>());
    }
  });
  if (tally.output.verdict == Verdict::kDifferent) {
    tally.output.detail = ElementsAt(tally.worst, eager, traced);
  }
  return tally.output;
}

bool HasNanOrInfinity(const Array& array) {
  return kInexactTypes.contains(array.dtype()) &&
         Visit<kInexactTypes>(array.dtype(), [&]<typename T>() {
           return !std::ranges::all_of(RealsOf<T>(array),
                                       [](double x) { return std::isfinite(x); });
         });
}

}  // namespace tracefn::internal
