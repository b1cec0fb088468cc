#include "tracefn/tests/support/arrays.h"

#include <cmath>
#include <random>
#include <stdexcept>

#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/formats/literal.h"

namespace tracefn::internal {
namespace {

Array ParseOrThrow(std::string_view literal, DType dtype) {
  absl::StatusOr<Array> array = ParseLiteral(literal, dtype);
  if (!array.ok()) throw std::invalid_argument(array.status().ToString());
  return *std::move(array);
}

bool Close(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <=
         tolerance.absolute + tolerance.relative * std::abs(expected);
}

template <typename T>
bool ElementMatches(const T& actual, const T& expected, Tolerance tolerance) {
  if constexpr (kFloatingTypes.contains(kDTypeOf<T>)) {
    return Close(actual, expected, tolerance);
  } else if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
    return Close(actual.real(), expected.real(), tolerance) &&
           Close(actual.imag(), expected.imag(), tolerance);
  } else {
    return actual == expected;
  }
}

template <typename T>
auto Printable(const T& value) {
  if constexpr (kRealTypes.contains(kDTypeOf<T>)) {
    return +static_cast<Widened<T>>(value);
  } else {
    return value;
  }
}

}  // namespace

Array Parse(std::string_view text) {
  const size_t name_end = text.find_first_of("( ");
  const DType dtype = DTypeNamed(text.substr(0, name_end)).value();
  if (text.at(name_end) == ' ') return ParseOrThrow(text.substr(name_end + 1), dtype);
  const size_t shape_end = text.find(')');
  const std::string dims(text.substr(name_end + 1, shape_end - name_end - 1));
  const Shape shape = ReadIndices(ParseOrThrow("[" + dims + "]", DType::kInt64));
  const Array flat = ParseOrThrow(text.substr(shape_end + 1), dtype);
  if (flat.size() != shape.num_elements()) throw std::invalid_argument(std::string(text));
  return flat.View(shape);
}

Array RandomArray(DType dtype, const Shape& shape, uint32_t seed, double low, double high) {
  std::mt19937 engine(seed);
  Array array(dtype, shape);
  Visit<kRealTypes | DTypeSet{DType::kBool}>(dtype, [&]<typename T>() {
    for (T& element : array.mutable_elements<T>()) {
      const double unit = static_cast<double>(engine()) * 0x1p-32;
      const double value = low + unit * (high - low);
      if constexpr (std::is_same_v<T, bool>) {
        element = unit < 0.5;
      } else if constexpr (std::is_integral_v<T>) {
        element = static_cast<T>(static_cast<int64_t>(std::floor(value)));
      } else {
        element = static_cast<T>(static_cast<Widened<T>>(value));
      }
    }
  });
  return array;
}

testing::AssertionResult Matches(const Array& actual, const Array& expected, Tolerance tolerance) {
  if (!actual) return testing::AssertionFailure() << "there is no array";
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << fmt::format("got {} {}, expected {} {}", NameOf(actual.dtype()), actual.shape(),
                          NameOf(expected.dtype()), expected.shape());
  }
  if (Identical(actual, expected)) return testing::AssertionSuccess();
  return Visit<kAllTypes>(actual.dtype(), [&]<typename T>() -> testing::AssertionResult {
    const T* got = actual.elements<T>().data();
    const T* wanted = expected.elements<T>().data();
    for (int64_t i = 0, size = actual.size(); i < size; ++i) {
      if (ElementMatches(got[i], wanted[i], tolerance)) continue;
      return testing::AssertionFailure()
             << "element " << i << " of " << ToString(actual.shape()) << " is " << Printable(got[i])
             << ", expected " << Printable(wanted[i]);
    }
    return testing::AssertionSuccess();
  });
}

testing::AssertionResult FailsWith(const absl::Status& status, std::string_view text) {
  if (!status.ok() && MessageOf(status).find(text) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "expected an error with \"" << text << "\", got " << status;
}

}  // namespace tracefn::internal
