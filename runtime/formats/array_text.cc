#include "tracefn/runtime/formats/array_text.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/formats/float_text.h"

namespace tracefn::internal {
namespace {

// NumPy's default print options.
constexpr int64_t kSummaryThreshold = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr int kLineWidth = 75;

using Words = std::vector<std::string>;

bool IsElided(const Array& array, int axis) {
  return array.size() > kSummaryThreshold && array.shape()[axis] > 2 * kEdgeItems;
}

// The elements that are printed, in order.
std::vector<int64_t> ShownIndices(const Array& array) {
  std::vector<int64_t> indices = {0};
  for (int axis = 0; axis < array.shape().rank(); ++axis) {
    const int64_t dim = array.shape()[axis];
    std::vector<int64_t> longer;
    for (int64_t outer : indices) {
      for (int64_t i = 0; i < dim; ++i) {
        if (i == kEdgeItems && IsElided(array, axis)) i = dim - kEdgeItems;
        longer.push_back(outer * dim + i);
      }
    }
    indices = std::move(longer);
  }
  return indices;
}

// Python's repr() of a bytes object.
std::string BytesText(std::string_view bytes) {
  const auto has = [&](char c) { return bytes.find(c) != std::string_view::npos; };
  const char quote = has('\'') && !has('"') ? '"' : '\'';
  std::string text = {'b', quote};
  for (char c : bytes) {
    if (c == quote || c == '\\') {
      text += {'\\', c};
    } else if (c == '\t' || c == '\n' || c == '\r') {
      text += c == '\t' ? "\\t" : c == '\n' ? "\\n" : "\\r";
    } else if (c < ' ' || c > '~') {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      text += c;
    }
  }
  return text + quote;
}

std::string ComplexText(std::complex<double> value, DType part) {
  std::string imag = FloatText(value.imag(), part, false) + 'j';
  if (value.real() == 0 && !std::signbit(value.real())) return imag;
  return fmt::format("({}{}{})", FloatText(value.real(), part, false),
                     imag.front() == '-' ? "" : "+", imag);
}

template <typename T>
std::string ScalarText(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return BytesText(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "True" : "False";
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    // NumPy lacks this dtype, and the package that adds it prints as C does.
    return std::isnan(float{value}) ? "nan" : fmt::format("{:g}", float{value});
  } else if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
    return ComplexText(value, kDTypeOf<typename T::value_type>);
  } else {
    return FloatText(value, kDTypeOf<T>);
  }
}

Words FloatWords(const std::vector<double>& values, DType dtype, bool plus = false) {
  const FloatColumn column(values, dtype, plus);
  Words words;
  for (double value : values) words.push_back(column(value));
  return words;
}

Words ComplexWords(const std::vector<double>& reals, const std::vector<double>& imags, DType part) {
  Words words = FloatWords(reals, part);
  Words imag_words = FloatWords(imags, part, true);
  for (size_t i = 0; i < words.size(); ++i) {
    words[i] += imag_words[i].insert(imag_words[i].find_last_not_of(' ') + 1, "j");
  }
  return words;
}

void AlignRight(Words& words, size_t width) {
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
}

Words ElementWords(const Array& array) {
  const DType dtype = array.dtype();
  Words words;
  std::vector<double> reals;
  std::vector<double> imags;
  for (int64_t index : ShownIndices(array)) {
    Visit<kAllTypes>(dtype, [&]<typename T>() {
      const T& element = array.elements<T>()[index];
      if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
        reals.push_back(element.real());
        imags.push_back(element.imag());
      } else if constexpr (kFloatingTypes.contains(kDTypeOf<T>) && !std::is_same_v<T, BFloat16>) {
        reals.push_back(element);
      } else {
        words.push_back(ScalarText(element));
      }
    });
  }
  if (dtype == DType::kComplex64) return ComplexWords(reals, imags, DType::kFloat32);
  if (dtype == DType::kComplex128) return ComplexWords(reals, imags, DType::kFloat64);
  if (!reals.empty()) return FloatWords(reals, dtype);
  if (dtype == DType::kBool) AlignRight(words, std::string_view("False").size());
  if (kIntegerTypes.contains(dtype)) AlignRight(words, 0);
  return words;
}

// Puts the words of an array of rank 1 or more into brackets and lines.
class Layout {
 public:
  // With a `prefix`, as in repr(), entries are parted by commas.
  explicit Layout(const Array& array, std::string_view prefix = {})
      : array_(array),
        words_(ElementWords(array)),
        margin_(static_cast<int>(prefix.size())),
        text_(prefix) {}

  std::string Text() && {
    AppendBlock(0);
    return std::move(text_);
  }

 private:
  void AppendBlock(int axis) {
    const int rank = array_.shape().rank();
    const bool elided = IsElided(array_, axis);
    const int64_t entries = elided ? 2 * kEdgeItems + 1 : array_.shape()[axis];
    text_ += '[';
    for (int64_t i = 0; i < entries; ++i) {
      const bool is_gap = elided && i == kEdgeItems;
      if (i > 0 && margin_ > 0) text_ += ',';
      if (axis == rank - 1) {
        AppendWord(is_gap ? "..." : words_[next_word_++], i == 0);
        continue;
      }
      if (i > 0) StartLine(rank - axis - 1, axis + 1);
      if (is_gap) {
        text_ += "...";
      } else {
        AppendBlock(axis + 1);
      }
    }
    text_ += ']';
  }

  void AppendWord(const std::string& word, bool is_first) {
    const int rank = array_.shape().rank();
    if (!is_first) {
      text_ += ' ';
      // Every line leaves room for all the closing brackets.
      if (std::ssize(text_) - line_start_ + std::ssize(word) > kLineWidth - rank - (margin_ > 0)) {
        text_.erase(text_.find_last_not_of(' ') + 1);
        StartLine(1, rank);
      }
    }
    text_ += word;
  }

  void StartLine(int breaks, int indent) {
    text_.append(breaks, '\n');
    line_start_ = std::ssize(text_);
    text_.append(margin_ + indent, ' ');
  }

  const Array& array_;
  const Words words_;
  const int margin_;
  size_t next_word_ = 0;
  std::string text_;
  ptrdiff_t line_start_ = 0;
};

}  // namespace

std::string ArrayText(const Array& array) {
  if (array.size() == 0) return "[]";
  if (array.shape().rank() > 0) return Layout(array).Text();
  return Visit<kAllTypes>(array.dtype(),
                          [&]<typename T>() { return ScalarText(array.elements<T>()[0]); });
}

std::string ArrayRepr(const Array& array) {
  const DType dtype = array.dtype();
  std::string text = "array(";
  if (array.size() == 0) {
    text += array.shape().rank() == 1 ? "[]" : "[], shape=" + ShapeTuple(array.shape());
  } else if (array.shape().rank() == 0) {
    return ArrayText(array);
  } else {
    text = Layout(array, text).Text();
  }
  constexpr DTypeSet kImplied = {DType::kBool, DType::kInt64, DType::kFloat64, DType::kComplex128};
  if (array.size() > 0 && kImplied.contains(dtype)) return text + ')';
  const std::string suffix =
      fmt::format("dtype={})", dtype == DType::kString ? "object" : NameOf(dtype));
  const size_t last_line = text.size() - (text.rfind('\n') + 1);
  return text + (last_line + 2 + suffix.size() > kLineWidth ? ",\n      " : ", ") + suffix;
}

std::string TensorText(const Array& array) {
  const std::string text = ArrayText(array);
  return fmt::format("tf.Tensor({}{}, shape={}, dtype={})",
                     text.find('\n') == std::string::npos ? "" : "\n", text,
                     ShapeTuple(array.shape()), NameOf(array.dtype()));
}

std::string ShapeTuple(const Shape& shape) {
  if (!shape.has_rank()) return "<unknown>";
  std::string text = "(";
  for (int64_t dim : shape.dims()) {
    if (text.size() > 1) text += ", ";
    text += IsKnown(dim) ? std::to_string(dim) : "None";
  }
  return text + (shape.rank() == 1 ? ",)" : ")");
}

}  // namespace tracefn::internal
