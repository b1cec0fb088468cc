#include "tracefn/ops/conv/window.h"

#include <algorithm>
#include <limits>
#include <string>

#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Keeps every product of two of a window's numbers from overflowing.
constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();

absl::StatusOr<Padding> ParsePadding(std::string_view name) {
  if (name == "VALID") return Padding::kValid;
  if (name == "SAME") return Padding::kSame;
  if (name == "EXPLICIT") return Padding::kExplicit;
  return InvalidArgument("padding must be SAME, VALID or EXPLICIT, but is '{}'", name);
}

absl::Status ReadExplicitPaddings(std::span<const int64_t> list, Window& window) {
  const DataFormat format = window.format;
  if (window.padding != Padding::kExplicit) {
    if (list.empty()) return absl::OkStatus();
    return InvalidArgument("explicit_paddings must be empty unless padding is EXPLICIT, but is {}",
                           Shape(list));
  }
  if (std::ssize(list) != 2 * int64_t{format.rank()}) {
    return InvalidArgument("explicit_paddings must contain {} values, but got {}",
                           2 * format.rank(), list.size());
  }
  for (int i = 0; i < std::ssize(list); ++i) {
    if (list[i] < 0 || list[i] > kLargest) {
      return InvalidArgument("explicit_paddings[{}] = {} must be nonnegative and fit in 32 bits", i,
                             list[i]);
    }
    if (list[i] != 0 && (i / 2 == 0 || i / 2 == format.channel_axis())) {
      return InvalidArgument("explicit_paddings[{}] = {} pads the batch or depth dimension", i,
                             list[i]);
    }
  }
  for (int i = 0; i < format.spatial_rank; ++i) {
    const size_t first = 2 * static_cast<size_t>(format.spatial_axis(i));
    window.axes[i].pad_before = list[first];
    window.axes[i].pad_after = list[first + 1];
  }
  return absl::OkStatus();
}

absl::Status Slide(Padding padding, WindowAxis& axis) {
  const bool has_size = IsKnown(axis.size);
  if (has_size && (axis.size <= 0 || axis.size > kLargest)) {
    return InvalidArgument("The size of a window must be positive and fit in 32 bits, but is {}",
                           axis.size);
  }
  if (!IsKnown(axis.input) || (!has_size && padding != Padding::kSame)) {
    const bool keeps_size =
        axis.stride == 1 && (padding == Padding::kSame ||
                             (has_size && axis.pad_before + axis.pad_after == axis.extent() - 1));
    axis.output = keeps_size ? axis.input : kUnknown;
    return absl::OkStatus();
  }
  if (padding == Padding::kSame) {
    axis.output = (axis.input + axis.stride - 1) / axis.stride;
    if (!has_size) return absl::OkStatus();
    const int64_t total =
        std::max<int64_t>(0, (axis.output - 1) * axis.stride + axis.extent() - axis.input);
    axis.pad_before = total / 2;
    axis.pad_after = total - axis.pad_before;
    return absl::OkStatus();
  }
  // As in TensorFlow's kernels, a window that is only a little too large gives an empty output.
  const int64_t padded = axis.input + axis.pad_before + axis.pad_after;
  axis.output = (padded - axis.extent() + axis.stride) / axis.stride;
  if (axis.output >= 0) return absl::OkStatus();
  return InvalidArgument(
      "Computed output size would be negative: {} [input_size: {}, effective_filter_size: {}, "
      "stride: {}]",
      axis.output, padded, axis.extent(), axis.stride);
}

Shape ShapeOf(const Window& window, int64_t WindowAxis::* side, int64_t batch, int64_t channels) {
  Shape shape = Shape::OfRank(window.format.rank());
  shape[0] = batch;
  shape[window.format.channel_axis()] = channels;
  for (int i = 0; i < window.format.spatial_rank; ++i) {
    shape[window.format.spatial_axis(i)] = window.axes[i].*side;
  }
  return shape;
}

}  // namespace

absl::StatusOr<DataFormat> ParseDataFormat(std::string_view name, int spatial_rank) {
  const std::string_view last = spatial_rank == 2 ? "NHWC" : "NDHWC";
  const std::string_view first = spatial_rank == 2 ? "NCHW" : "NCDHW";
  if (name == last || name == first) return DataFormat{spatial_rank, name == first};
  return InvalidArgument("data_format must be {} or {}, but is '{}'", last, first, name);
}

WindowAttrs WindowAttrsOf(const OpContext& context, int spatial_rank) {
  const bool dilates = context.op().attrs.find("dilations:") != std::string_view::npos;
  return {.spatial_rank = spatial_rank,
          .data_format = context.attr<std::string>("data_format"),
          .padding = context.attr<std::string>("padding"),
          .strides = context.attr<Ints>("strides"),
          .dilations = dilates ? &context.attr<Ints>("dilations") : nullptr,
          .explicit_paddings = context.attr<Ints>("explicit_paddings")};
}

Shape Window::InputShape(int64_t batch, int64_t channels) const {
  return ShapeOf(*this, &WindowAxis::input, batch, channels);
}

Shape Window::OutputShape(int64_t batch, int64_t channels) const {
  return ShapeOf(*this, &WindowAxis::output, batch, channels);
}

absl::StatusOr<Window> MakeWindow(const WindowAttrs& attrs, const Shape& input,
                                  std::span<const int64_t> sizes) {
  Window window;
  ASSIGN_OR_RETURN(window.format, ParseDataFormat(attrs.data_format, attrs.spatial_rank));
  ASSIGN_OR_RETURN(window.padding, ParsePadding(attrs.padding));
  RETURN_IF_ERROR(CheckRank(input, window.format.rank(), "input"));
  RETURN_IF_ERROR(ReadExplicitPaddings(attrs.explicit_paddings, window));
  ASSIGN_OR_RETURN(const Dims strides, SpatialEntries(attrs.strides, window.format, "strides"));
  Dims dilations(attrs.spatial_rank, 1);
  if (attrs.dilations != nullptr) {
    ASSIGN_OR_RETURN(dilations, SpatialEntries(*attrs.dilations, window.format, "dilations"));
  }
  for (int i = 0; i < attrs.spatial_rank; ++i) {
    WindowAxis& axis = window.axes[i];
    axis.input = input.has_rank() ? input[window.format.spatial_axis(i)] : kUnknown;
    axis.size = sizes[i];
    axis.stride = strides[i];
    axis.dilation = dilations[i];
    RETURN_IF_ERROR(Slide(window.padding, axis));
  }
  return window;
}

absl::StatusOr<Dims> SpatialEntries(std::span<const int64_t> list, DataFormat format,
                                    std::string_view what) {
  if (std::ssize(list) != format.rank()) {
    return InvalidArgument("Sliding window {} must specify {} dimensions, but got {}", what,
                           format.rank(), list.size());
  }
  for (int i = 0; i < format.rank(); ++i) {
    if (list[i] <= 0 || list[i] > kLargest) {
      return InvalidArgument("{}[{}] = {} must be positive and fit in 32 bits", what, i, list[i]);
    }
  }
  if (list[0] != 1 || list[format.channel_axis()] != 1) {
    return InvalidArgument("{} must be 1 in the batch and depth dimensions, but is {}", what,
                           Shape(list));
  }
  const auto first = list.begin() + format.spatial_axis(0);
  return Dims(first, first + format.spatial_rank);
}

}  // namespace tracefn::internal
