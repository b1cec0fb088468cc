// The sliding windows of convolutions and pooling: their attributes, padding and output sizes.
#pragma once

#include <array>
#include <string_view>

#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

inline constexpr int kMaxSpatialRank = 3;

// Where the axes of a batch of images or volumes lie. The batch comes first.
struct DataFormat {
  int spatial_rank = 2;
  bool channels_first = false;

  int rank() const { return spatial_rank + 2; }
  int channel_axis() const { return channels_first ? 1 : spatial_rank + 1; }
  int spatial_axis(int i) const { return i + (channels_first ? 2 : 1); }
};

// "NHWC" or "NCHW" for two spatial axes, "NDHWC" or "NCDHW" for three.
absl::StatusOr<DataFormat> ParseDataFormat(std::string_view name, int spatial_rank);

// A window along one axis. The default is that of an axis that is not there.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  // The input position of element `tap` of window `at`. Padding lies outside [0, input).
  int64_t Position(int64_t at, int64_t tap) const {
    return at * stride + tap * dilation - pad_before;
  }
  // From the window's first element to its last.
  int64_t extent() const { return (size - 1) * dilation + 1; }
};

enum class Padding { kValid, kSame, kExplicit };

// An op's attributes as they came. The lists have an entry for each axis of the input, and
// `explicit_paddings` two. An op without dilations leaves them out.
struct WindowAttrs {
  int spatial_rank = 2;
  std::string_view data_format;
  std::string_view padding;
  std::span<const int64_t> strides;
  const Ints* dilations = nullptr;
  std::span<const int64_t> explicit_paddings = {};
};

// Reads the attributes of these names, of which the op need not declare the last two.
WindowAttrs WindowAttrsOf(const OpContext& context, int spatial_rank);

struct Window {
  DataFormat format;
  Padding padding = Padding::kValid;
  std::array<WindowAxis, kMaxSpatialRank> axes = {};  // the first format.spatial_rank count

  // The shapes with this batch size and number of channels, in the window's format.
  Shape InputShape(int64_t batch, int64_t channels) const;
  Shape OutputShape(int64_t batch, int64_t channels) const;
};

// Checks the attributes, and slides a window of `sizes`, one for each spatial axis, over `input`.
// Dimensions and sizes may be unknown, and so may the rank. Then so are the outputs that depend on
// them, and SAME padding is left at 0. Sizes, strides, dilations and paddings fit in 32 bits.
absl::StatusOr<Window> MakeWindow(const WindowAttrs& attrs, const Shape& input,
                                  std::span<const int64_t> sizes);

// The spatial entries of a list such as `ksize` or `strides`, named `what`. They must be positive,
// and those for the batch and the channels 1.
absl::StatusOr<Dims> SpatialEntries(std::span<const int64_t> list, DataFormat format,
                                    std::string_view what);

}  // namespace tracefn::internal
