#include "tracefn/runtime/formats/convert.h"

#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

using Complex = std::complex<double>;

constexpr DTypeSet kNumbersAndBool = kNumberTypes | DTypeSet{DType::kBool};

template <typename T, typename From>
std::optional<T> Fit(From value) {
  if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
    const auto real = Fit<typename T::value_type>(std::real(value));
    const auto imag = Fit<typename T::value_type>(std::imag(value));
    if (real && imag) return T(*real, *imag);
  } else if constexpr (std::is_same_v<From, Complex>) {
    if (value.imag() == 0) return Fit<T>(value.real());
  } else if constexpr (std::is_same_v<T, bool>) {
    if (value == 0 || value == 1) return value == 1;
  } else if constexpr (!std::is_integral_v<T>) {
    const T rounded(static_cast<Widened<T>>(value));
    if (!std::isinf(Widened<T>{rounded}) || std::isinf(static_cast<double>(value))) return rounded;
  } else if constexpr (std::is_integral_v<From>) {
    if (std::in_range<T>(value)) return static_cast<T>(value);
  } else {
    const double end = std::ldexp(1.0, std::numeric_limits<T>::digits);
    const double begin = std::is_signed_v<T> ? -end : 0;
    if (value >= begin && value < end && value == std::trunc(value)) return static_cast<T>(value);
  }
  return std::nullopt;
}

Number LoadNumber(const Array& array, int64_t index) {
  return Visit<kNumbersAndBool>(array.dtype(), [&]<typename T>() -> Number {
    const T value = array.elements<T>()[index];
    if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
      return Complex(value);
    } else if constexpr (kFloatingTypes.contains(kDTypeOf<T>)) {
      return static_cast<double>(value);
    } else if constexpr (std::is_signed_v<T>) {
      return int64_t{value};
    } else {
      return uint64_t{value};
    }
  });
}

std::string NumberText(const Number& number) {
  return std::visit(
      []<typename T>(T value) {
        if constexpr (std::is_same_v<T, Complex>) {
          return fmt::format("{}{:+}j", value.real(), value.imag());
        } else {
          return fmt::format("{}", value);
        }
      },
      number);
}

}  // namespace

bool StoreNumber(const Number& number, Array& array, int64_t index) {
  if (!kNumbersAndBool.contains(array.dtype())) return false;
  return Visit<kNumbersAndBool>(array.dtype(), [&]<typename T>() {
    const std::optional<T> element = std::visit([](auto value) { return Fit<T>(value); }, number);
    if (element) array.mutable_elements<T>()[index] = *element;
    return element.has_value();
  });
}

absl::StatusOr<Array> ConvertArray(const Array& array, DType dtype) {
  if (array.dtype() == dtype) return array;
  if (array.size() > 0 && (array.dtype() == DType::kString || dtype == DType::kString)) {
    return InvalidArgument("an array of dtype {} cannot be converted to {}", NameOf(array.dtype()),
                           NameOf(dtype));
  }
  ASSIGN_OR_RETURN(Array converted, Allocate(dtype, array.shape()));
  for (int64_t i = 0; i < array.size(); ++i) {
    const Number number = LoadNumber(array, i);
    if (!StoreNumber(number, converted, i)) {
      return InvalidArgument("the {} value {} does not fit {}", NameOf(array.dtype()),
                             NumberText(number), NameOf(dtype));
    }
  }
  return converted;
}

}  // namespace tracefn::internal
