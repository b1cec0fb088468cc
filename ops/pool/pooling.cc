#include "tracefn/ops/pool/pooling.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

bool TakesWindowAsInputs(const OpContext& context) { return context.op().name.ends_with("V2"); }

// Takes a window across channels out of the lists.
absl::StatusOr<int64_t> TakeChannelGroup(int axis, Dims& ksize, Dims& strides) {
  if (std::ssize(ksize) != 4 || std::ssize(strides) != 4 || ksize[axis] <= 1) return 1;
  const int64_t group = ksize[axis];
  Dims only_channels(4, 1);
  only_channels[axis] = group;
  if (ksize != only_channels || strides != only_channels) {
    return InvalidArgument(
        "Pooling across depth needs ksize and strides that are equal, and 1 on the other axes, but "
        "they are {} and {}",
        Shape(ksize), Shape(strides));
  }
  ksize[axis] = strides[axis] = 1;
  return group;
}

}  // namespace

absl::StatusOr<Pooling> MakePooling(const OpContext& context, PoolFold fold, int spatial_rank,
                                    const Shape& input) {
  const auto list = [&](std::string_view attr, int from_end) {
    if (TakesWindowAsInputs(context))
      return ReadIndices(context.value(context.num_inputs() - from_end));
    const Ints& values = context.attr<Ints>(attr);
    return Dims(values.begin(), values.end());
  };
  Dims ksize = list("ksize", 2);
  Dims strides = list("strides", 1);
  WindowAttrs attrs = WindowAttrsOf(context, spatial_rank);
  ASSIGN_OR_RETURN(const DataFormat format, ParseDataFormat(attrs.data_format, spatial_rank));
  Pooling pooling;
  if (fold == PoolFold::kMax && spatial_rank == 2) {
    ASSIGN_OR_RETURN(pooling.channel_group,
                     TakeChannelGroup(format.channel_axis(), ksize, strides));
  }
  ASSIGN_OR_RETURN(const Dims sizes, SpatialEntries(ksize, format, "ksize"));
  attrs.strides = strides;
  ASSIGN_OR_RETURN(pooling.window, MakeWindow(attrs, input, sizes));
  for (const WindowAxis& axis : pooling.window.axes) {
    if (const int64_t pad = std::max(axis.pad_before, axis.pad_after); pad >= axis.size) {
      return InvalidArgument("Padding {} needs to be smaller than the window size {}", pad,
                             axis.size);
    }
  }
  return pooling;
}

absl::StatusOr<Shape> PooledShape(const OpContext& context, PoolFold fold, int spatial_rank,
                                  const Shape& input) {
  RETURN_IF_ERROR(CheckRank(input, spatial_rank + 2, "input"));
  const int ksize = context.num_inputs() - 2;
  for (int i = ksize; i < context.num_inputs() && TakesWindowAsInputs(context); ++i) {
    RETURN_IF_ERROR(CheckRank(context.shape(i), 1, i == ksize ? "ksize" : "strides"));
    if (!context.value(i)) return Shape::OfRank(spatial_rank + 2);
  }
  ASSIGN_OR_RETURN(const Pooling pooling, MakePooling(context, fold, spatial_rank, input));
  int64_t channels = input.has_rank() ? input[pooling.window.format.channel_axis()] : kUnknown;
  if (const int64_t group = pooling.channel_group; group > 1) {
    if (IsKnown(channels) && channels % group != 0) {
      return InvalidArgument("The depth window {} must evenly divide the input depth {}", group,
                             channels);
    }
    channels = IsKnown(channels) ? channels / group : kUnknown;
  }
  return pooling.window.OutputShape(input.has_rank() ? input[0] : kUnknown, channels);
}

// A window across channels slides along the width of an image that has one channel.
PoolVolumes VolumesOf(const Pooling& pooling, const Shape& input) {
  const auto& [format, padding, axes] = pooling.window;
  const int64_t channels = input[format.channel_axis()];
  if (const int64_t group = pooling.channel_group; group > 1) {
    return {
        .batch = input.num_elements() / channels,
        .width = {.input = channels, .output = channels / group, .size = group, .stride = group}};
  }
  if (format.spatial_rank == 2) return {input[0], {}, axes[0], axes[1], channels};
  return {input[0], axes[0], axes[1], axes[2], channels};
}

}  // namespace tracefn::internal
