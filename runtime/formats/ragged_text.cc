// TensorFlow prints the NumPy array of a ragged tensor. Rows of one length make an axis of that
// array. Any others make a vector of arrays, each of which is laid out by itself, as one word.
#include "tracefn/runtime/formats/ragged_text.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <vector>

#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/formats/array_text.h"

namespace tracefn::internal {
namespace {

// NumPy's default print options.
constexpr int64_t kSummaryThreshold = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr int64_t kLineWidth = 75;
// NumPy never shortens an array without elements, but its axes may be of any size.
constexpr int64_t kMaxEmptyLists = 100'000;

// Stands for the items that a summary leaves out.
constexpr int64_t kGap = -1;

std::vector<int64_t> ShownItems(int64_t count, bool summarize) {
  std::vector<int64_t> items;
  for (int64_t i = 0; i < count; ++i) {
    if (summarize && i == kEdgeItems && count > 2 * kEdgeItems) {
      items.push_back(kGap);
      i = count - kEdgeItems;
    }
    items.push_back(i);
  }
  return items;
}

std::string EmptyText(std::span<const int64_t> dims, int64_t lists) {
  if (dims[0] == 0) return "[]";
  lists = MultiplyDims(lists, dims[0]);
  if (lists > kMaxEmptyLists) return "[...]";
  const std::string item = EmptyText(dims.subspan(1), lists);
  std::string text = '[' + item;
  for (int64_t i = 1; i < dims[0]; ++i) text += ", " + item;
  return text + ']';
}

// The words of an innermost axis, wrapped. Its first line starts at `indent` as well.
class Lines {
 public:
  Lines(int64_t indent, int64_t width) : indent_(indent), width_(width), column_(indent) {}

  void Add(const std::string& word) {
    if (!text_.empty()) Write(", ");
    const std::vector<std::string> lines = absl::StrSplit(word, '\n');
    const int64_t widest = std::ssize(std::ranges::max(lines, {}, &std::string::size));
    if (column_ > indent_ && column_ + widest > width_) Break(indent_);
    const int64_t left = column_;
    for (const std::string& line : lines) {
      if (&line != lines.data()) Break(left);
      Write(line);
    }
    Write(std::string(left + widest - column_, ' '));
  }

  const std::string& text() const { return text_; }

 private:
  void Write(std::string_view piece) {
    text_ += piece;
    column_ += std::ssize(piece);
  }

  void Break(int64_t column) {
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_ += '\n' + std::string(column, ' ');
    column_ = column;
  }

  int64_t indent_;
  int64_t width_;
  int64_t column_;
  std::string text_;
};

class Printer {
 public:
  Printer(const Array& values, std::span<const Array> nested_splits) : values_(values) {
    levels_.push_back({.dims = values.shape().dims()});
    for (size_t i = nested_splits.size(); i-- > 0;) AddLevel(nested_splits[i].elements<int64_t>());
  }

  std::string Text() const { return Rows(levels_.back(), 0, levels_.back().dims[0]); }

 private:
  // An array whose elements are numbers, or else the rows that `splits` cuts from another level.
  struct Level {
    Dims dims;
    std::span<const int64_t> splits = {};
    size_t source = 0;
  };

  void AddLevel(std::span<const int64_t> splits) {
    const int64_t rows = std::ssize(splits) - 1;
    const int64_t length = rows > 0 ? splits[1] : 0;
    for (int64_t row = 1; row < rows; ++row) {
      if (splits[row + 1] - splits[row] == length) continue;
      levels_.push_back({{rows}, splits, levels_.size() - 1});
      return;
    }
    Dims& dims = levels_.back().dims;
    dims[0] = length;
    dims.insert(dims.begin(), rows);
  }

  std::string Rows(const Level& level, int64_t begin, int64_t end) const {
    Shape shape = level.dims;
    shape[0] = end - begin;
    if (shape.num_elements() == 0) return EmptyText(shape.dims(), 1);
    return Block(level, shape, 0, begin * shape.Product(1, shape.rank()));
  }

  std::string Block(const Level& level, const Shape& shape, int axis, int64_t first) const {
    const std::vector<int64_t> items =
        ShownItems(shape[axis], shape.num_elements() > kSummaryThreshold);
    if (axis == shape.rank() - 1) {
      Lines lines(shape.rank(), kLineWidth - shape.rank());
      for (const int64_t i : items) lines.Add(i == kGap ? "..." : Word(level, first + i));
      return '[' + lines.text() + ']';
    }
    const int64_t stride = shape.Product(axis + 1, shape.rank());
    std::string text = "[";
    for (const int64_t i : items) {
      if (i != 0) text += ',' + std::string(shape.rank() - axis - 1, '\n').append(axis + 1, ' ');
      text += i == kGap ? "..." : Block(level, shape, axis + 1, first + i * stride);
    }
    return text + ']';
  }

  std::string Word(const Level& level, int64_t element) const {
    if (level.splits.empty()) return ArrayText(values_.View({}, element));
    return Rows(levels_[level.source], level.splits[element], level.splits[element + 1]);
  }

  const Array& values_;
  std::vector<Level> levels_;  // innermost first
};

}  // namespace

std::string RaggedText(const Array& values, std::span<const Array> nested_splits) {
  return Printer(values, nested_splits).Text();
}

}  // namespace tracefn::internal
