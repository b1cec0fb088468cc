#include "tracefn/ops/debug/summarize.h"

#include <absl/strings/charconv.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

// TensorFlow tries a short precision, and if that loses bits takes one that never does.
template <typename T>
std::string FloatText(T value) {
  std::string text = fmt::format("{:.{}g}", value, std::numeric_limits<T>::digits10);
  T parsed = 0;
  absl::from_chars(text.data(), text.data() + text.size(), parsed);
  if (parsed == value) return text;
  return fmt::format("{:.{}g}", value, std::numeric_limits<T>::max_digits10);
}

std::string ElementText(const Array& array, int64_t index) {
  if (kHandleTypes.contains(array.dtype())) return fmt::format("<{}>", NameOf(array.dtype()));
  return Visit<kAllTypes>(array.dtype(), [&]<typename T>() -> std::string {
    const T& value = array.elements<T>()[index];
    if constexpr (std::is_same_v<T, std::string>) {
      return absl::Utf8SafeCEscape(value);
    } else if constexpr (std::is_integral_v<T>) {
      return std::to_string(+value);
    } else if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
      return fmt::format("({}{}{}j)", FloatText(value.real()),
                         std::signbit(value.imag()) ? "" : "+", FloatText(value.imag()));
    } else {
      return FloatText<Widened<T>>(value);
    }
  });
}

// Appends the block of axes [axis, rank) that starts at element `first`.
void AppendEdges(const Array& array, int64_t edge, int axis, int64_t first, std::string& text) {
  const Shape& shape = array.shape();
  if (axis == shape.rank()) {
    const char* quote = array.dtype() == DType::kString ? "\"" : "";
    text += quote + ElementText(array, first) + quote;
    return;
  }
  const int inner_axes = shape.rank() - axis - 1;
  const std::string separator =
      inner_axes == 0 ? " " : std::string(inner_axes, '\n') + std::string(axis + 1, ' ');
  const int64_t length = shape[axis];
  const int64_t stride = shape.Product(axis + 1, shape.rank());
  text += '[';
  for (int64_t i = 0; i < length; ++i) {
    if (i == edge && length > 2 * edge) {
      text += separator + "...";
      i = length - edge;
      if (i == length) break;
    }
    if (i > 0) text += separator;
    CheckInterrupt();
    CheckRoom(text.size());
    AppendEdges(array, edge, axis + 1, first + i * stride, text);
  }
  text += ']';
}

// Likewise, as far as it lies before element `limit`.
void AppendStart(const Array& array, int64_t limit, int axis, int64_t first, std::string& text) {
  const Shape& shape = array.shape();
  const int64_t length = axis < shape.rank() ? shape[axis] : 1;
  if (axis + 1 >= shape.rank()) {
    for (int64_t i = first; i < std::min(first + length, limit); ++i) {
      CheckInterrupt();
      CheckRoom(text.size());
      if (i > first) text += ' ';
      text += ElementText(array, i);
    }
    if (axis > 0 && first + length > limit) text += "...";
    return;
  }
  const int64_t stride = shape.Product(axis + 1, shape.rank());
  for (int64_t i = 0; i < length && first + i * stride < limit; ++i) {
    text += '[';
    AppendStart(array, limit, axis + 1, first + i * stride, text);
    text += ']';
  }
}

int64_t AtMostAll(const Array& array, int64_t count) {
  return count < 0 ? array.size() : std::min(count, array.size());
}

}  // namespace

std::string SummarizeEdges(const Array& array, int64_t edge) {
  if (array.shape().rank() == 0 && edge == 0) return "...";
  std::string text;
  AppendEdges(array, AtMostAll(array, edge), 0, 0, text);
  return text;
}

std::string SummarizeStart(const Array& array, int64_t limit) {
  limit = AtMostAll(array, limit);
  std::string text;
  AppendStart(array, limit, 0, 0, text);
  if (limit < array.size()) text += "...";
  return text;
}

}  // namespace tracefn::internal
