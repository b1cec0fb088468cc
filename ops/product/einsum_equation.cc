#include "tracefn/ops/product/einsum_equation.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr auto kAbsent = std::string_view::npos;

// "ab...c" has the letters "abc", and an ellipsis at 2. As in TensorFlow, any byte is a letter.
struct Subscript {
  std::string letters;
  std::optional<int> ellipsis;

  int size() const { return static_cast<int>(letters.size()); }
};

struct Equation {
  absl::InlinedVector<Subscript, 2> inputs;
  Subscript output;
};

absl::StatusOr<Subscript> ParseSubscript(std::string_view text) {
  constexpr std::string_view kEllipsis = "...";
  if (text.size() > kMaxRank + kEllipsis.size()) {
    return InvalidArgument("a subscript has {} characters, but the rank is at most {}", text.size(),
                           kMaxRank);
  }
  Subscript subscript = {std::string(text), std::nullopt};
  if (const size_t at = text.find(kEllipsis); at != kAbsent) {
    subscript.letters.erase(at, kEllipsis.size());
    subscript.ellipsis = static_cast<int>(at);
  }
  if (subscript.letters.find('.') != kAbsent) {
    return InvalidArgument("Expected at most one ellipsis (...) and no other period, but got '{}'",
                           text);
  }
  return subscript;
}

absl::StatusOr<Equation> ParseEquation(std::string_view text, size_t num_inputs) {
  const size_t arrow = text.find("->");
  if (arrow == kAbsent || arrow != text.rfind("->")) {
    return InvalidArgument("Expecting exactly one '->'");
  }
  std::string_view left = text.substr(0, arrow);
  const size_t count = std::ranges::count(left, ',') + 1;
  if (count > 2) return InvalidArgument("Expecting 1 or 2 input subscripts but got {}", count);
  if (count != num_inputs) {
    return InvalidArgument("Expected {} inputs but got {}", count, num_inputs);
  }
  Equation equation;
  for (size_t i = 0; i < count; ++i) {
    const size_t comma = left.find(',');
    ASSIGN_OR_RETURN(equation.inputs.emplace_back(), ParseSubscript(left.substr(0, comma)));
    if (comma != kAbsent) left.remove_prefix(comma + 1);
  }
  ASSIGN_OR_RETURN(equation.output, ParseSubscript(text.substr(arrow + 2)));
  return equation;
}

// Gives letters the first labels, in the order of their appearance, and the ellipsis the rest.
class Labeler {
 public:
  absl::Status AddInput(int input, const Subscript& subscript, const Shape& shape) {
    const int spare = shape.rank() - subscript.size();
    if (shape.has_rank() && (subscript.ellipsis ? spare < 0 : spare != 0)) {
      return InvalidArgument("Expected input {} to have rank {}{} but its shape is {}", input,
                             subscript.ellipsis ? "at least " : "", subscript.size(), shape);
    }
    for (int i = 0; i < subscript.size(); ++i) {
      const int axis = subscript.ellipsis && i >= *subscript.ellipsis ? i + spare : i;
      const int64_t size = shape.has_rank() ? shape[axis] : kUnknown;
      int64_t& known = SizeOfLetter(subscript.letters[i]);
      if (SurelyDifferent(known, size)) {
        return InvalidArgument(
            "Expected dimension {} at axis {} of the input shaped {} but got dimension {}", known,
            axis, shape, size);
      }
      ASSIGN_OR_RETURN(known, MergeDims(known, size));
    }
    if (subscript.ellipsis) {
      const Shape part = shape.has_rank()
                             ? Shape(std::span(shape.dims()).subspan(*subscript.ellipsis, spare))
                             : shape;
      ASSIGN_OR_RETURN(ellipsis_, BroadcastShapes(ellipsis_, part));
    }
    return absl::OkStatus();
  }

  absl::Status CheckOutput(const Subscript& output) const {
    for (const char letter : output.letters) {
      if (letters_.find(letter) == kAbsent) {
        return InvalidArgument("the output has the label '{}', which no input has", letter);
      }
    }
    if (ellipsis_.rank() > 0 && !output.ellipsis) {
      return InvalidArgument(
          "Output contains {} broadcasting dimension(s) but no ellipsis (...) was found in the "
          "output subscripts",
          ellipsis_.rank());
    }
    return absl::OkStatus();
  }

  const Shape& ellipsis() const { return ellipsis_; }

  Dims Sizes() const {
    Dims sizes = sizes_;
    sizes.insert(sizes.end(), ellipsis_.dims().begin(), ellipsis_.dims().end());
    return sizes;
  }

  // A short ellipsis stands for the last axes of the longest.
  AxisLabels LabelsOf(const Subscript& subscript, int ellipsis_rank) const {
    AxisLabels labels;
    for (char letter : subscript.letters) labels.push_back(static_cast<int>(letters_.find(letter)));
    if (!subscript.ellipsis) return labels;
    const int end = static_cast<int>(letters_.size()) + ellipsis_.rank();
    for (int i = 1; i <= ellipsis_rank; ++i) {
      labels.insert(labels.begin() + *subscript.ellipsis, end - i);
    }
    return labels;
  }

 private:
  int64_t& SizeOfLetter(char letter) {
    if (const size_t label = letters_.find(letter); label != kAbsent) return sizes_[label];
    letters_.push_back(letter);
    return sizes_.emplace_back(kUnknown);
  }

  std::string letters_;
  Dims sizes_;  // by letter
  Shape ellipsis_;
};

absl::Status Label(std::string_view text, std::span<const Shape> inputs, EinsumLabels& labels) {
  ASSIGN_OR_RETURN(const Equation equation, ParseEquation(text, inputs.size()));
  Labeler labeler;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    RETURN_IF_ERROR(labeler.AddInput(i, equation.inputs[i], inputs[i]));
  }
  RETURN_IF_ERROR(labeler.CheckOutput(equation.output));
  if (!labeler.ellipsis().has_rank()) return absl::OkStatus();

  labels.has_ranks = true;
  labels.sizes = labeler.Sizes();
  labels.output = labeler.LabelsOf(equation.output, labeler.ellipsis().rank());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Subscript& subscript = equation.inputs[i];
    labels.inputs.push_back(labeler.LabelsOf(subscript, inputs[i].rank() - subscript.size()));
  }
  return absl::OkStatus();
}

}  // namespace

Shape EinsumLabels::ShapeOf(const AxisLabels& labels) const {
  Dims dims;
  for (const int label : labels) dims.push_back(sizes[label]);
  return dims;
}

absl::StatusOr<EinsumLabels> LabelAxes(std::string_view equation, std::span<const Shape> inputs) {
  EinsumLabels labels;
  const absl::Status status = Label(equation, inputs, labels);
  if (status.ok()) return labels;
  return InvalidArgument("{}, in the equation '{}'", MessageOf(status), equation);
}

}  // namespace tracefn::internal
