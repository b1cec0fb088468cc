#include "tracefn/runtime/formats/float_text.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "tracefn/runtime/core/format.h"

namespace tracefn::internal {
namespace {

// NumPy's default: the most digits after the point in an array.
constexpr size_t kPrecision = 8;

double RoundTo(DType dtype, double value) {
  if (dtype == DType::kFloat64) return value;
  const auto single = static_cast<float>(value);
  return dtype == DType::kFloat32 ? single : static_cast<float>(Half(single));
}

// The standard library has no shortest form for float16, so this tries each number of digits.
std::string ShortestHalf(double magnitude) {
  for (int decimals = 0;; ++decimals) {
    // Above a power of two the gap is wider, so a farther candidate may be the one that reads back.
    for (double nudge : {1.0, 1 + 0x1p-12}) {
      std::string text = fmt::format("{:.{}e}", magnitude * nudge, decimals);
      double read = 0;
      if (absl::SimpleAtod(text, &read) && RoundTo(DType::kFloat16, read) == magnitude) return text;
    }
  }
}

// "1.25e+02", in the fewest digits that read back as the same value.
std::string Shortest(double magnitude, DType dtype) {
  if (dtype == DType::kFloat16) return ShortestHalf(magnitude);
  char buffer[32];
  const auto print = [&](auto value) {
    return std::to_chars(buffer, std::end(buffer), value, std::chars_format::scientific).ptr;
  };
  return {buffer,
          dtype == DType::kFloat32 ? print(static_cast<float>(magnitude)) : print(magnitude)};
}

struct Decimal {
  std::string whole;
  std::string fraction;
  int exponent = 0;
};

// Reads "12.50" or "1.25e+01", and drops the zeros at the end of the fraction.
Decimal ReadDecimal(std::string_view text) {
  Decimal decimal;
  if (const size_t e = text.find('e'); e != std::string_view::npos) {
    decimal.exponent = std::stoi(std::string(text.substr(e + 1)));
    text = text.substr(0, e);
  }
  const size_t point = text.find('.');
  decimal.whole = text.substr(0, point);
  if (point != std::string_view::npos) decimal.fraction = text.substr(point + 1);
  decimal.fraction.erase(decimal.fraction.find_last_not_of('0') + 1);
  return decimal;
}

Decimal WithoutExponent(const Decimal& decimal) {
  std::string digits = decimal.whole + decimal.fraction;
  if (decimal.exponent < 0) return {"0", std::string(-decimal.exponent - 1, '0') + digits};
  const size_t whole_digits = decimal.exponent + 1;
  digits.resize(std::max(digits.size(), whole_digits), '0');
  return {digits.substr(0, whole_digits), digits.substr(whole_digits)};
}

std::string Sign(double value, bool plus) {
  return std::signbit(value) && !std::isnan(value) ? "-" : plus ? "+" : "";
}

std::string NotFinite(double value, bool plus) {
  return Sign(value, plus) + (std::isnan(value) ? "nan" : "inf");
}

// The magnitude from which a value has an exponent. For float64 it depends on the context.
double LargeFrom(DType dtype, double for_float64) {
  return dtype == DType::kFloat16 ? 1e3 : dtype == DType::kFloat32 ? 1e6 : for_float64;
}

bool NeedsExponents(std::span<const double> values, DType dtype) {
  double lowest = std::numeric_limits<double>::infinity();
  double highest = 0;
  for (double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    lowest = std::min(lowest, std::abs(value));
    highest = std::max(highest, std::abs(value));
  }
  return highest >= LargeFrom(dtype, 1e8) || lowest < RoundTo(dtype, 1e-4) ||
         RoundTo(dtype, highest / lowest) > 1000;
}

}  // namespace

std::string FloatText(double value, DType dtype, bool point) {
  if (!std::isfinite(value)) return NotFinite(value, false);
  const double magnitude = std::abs(value);
  const std::string shortest = Shortest(magnitude, dtype);
  if (magnitude != 0 && (magnitude < 1e-4 || magnitude >= LargeFrom(dtype, 1e16))) {
    return Sign(value, false) + shortest;
  }
  Decimal decimal = WithoutExponent(ReadDecimal(shortest));
  if (point && decimal.fraction.empty()) decimal.fraction = "0";
  return Sign(value, false) + decimal.whole + (decimal.fraction.empty() ? "" : ".") +
         decimal.fraction;
}

struct FloatColumn::Parts : Decimal {};

FloatColumn::Parts FloatColumn::Split(double value) const {
  const double magnitude = std::abs(value);
  Decimal decimal = ReadDecimal(Shortest(magnitude, dtype_));
  if (!scientific_) decimal = WithoutExponent(decimal);
  if (decimal.fraction.size() > kPrecision) {
    decimal = ReadDecimal(scientific_ ? fmt::format("{:.{}e}", magnitude, kPrecision)
                                      : fmt::format("{:.{}f}", magnitude, kPrecision));
  }
  decimal.whole.insert(0, Sign(value, plus_));
  return {decimal};
}

FloatColumn::FloatColumn(std::span<const double> values, DType dtype, bool plus)
    : dtype_(dtype), plus_(plus), scientific_(NeedsExponents(values, dtype)) {
  size_t word_width = 0;
  for (double value : values) {
    if (!std::isfinite(value)) {
      word_width = std::max(word_width, NotFinite(value, plus).size());
      continue;
    }
    const Parts parts = Split(value);
    whole_width_ = std::max(whole_width_, parts.whole.size());
    fraction_width_ = std::max(fraction_width_, parts.fraction.size());
    if (scientific_) {
      exponent_width_ = std::max<size_t>(exponent_width_, std::abs(parts.exponent) < 100 ? 4 : 5);
    }
  }
  const size_t tail_width = 1 + fraction_width_ + exponent_width_;
  whole_width_ = std::max(whole_width_ + tail_width, word_width) - tail_width;
}

std::string FloatColumn::operator()(double value) const {
  if (!std::isfinite(value)) {
    return fmt::format("{:>{}}", NotFinite(value, plus_),
                       whole_width_ + 1 + fraction_width_ + exponent_width_);
  }
  Parts parts = Split(value);
  if (scientific_ && parts.fraction.size() < fraction_width_) {
    // The added digits are the value's own, not zeros.
    parts = {ReadDecimal(fmt::format("{:.{}e}", std::abs(value), fraction_width_))};
    parts.whole.insert(0, Sign(value, plus_));
  }
  parts.fraction.resize(fraction_width_, scientific_ ? '0' : ' ');
  std::string text = fmt::format("{:>{}}.{}", parts.whole, whole_width_, parts.fraction);
  if (scientific_) text += fmt::format("e{:+0{}}", parts.exponent, exponent_width_ - 1);
  return text;
}

}  // namespace tracefn::internal
