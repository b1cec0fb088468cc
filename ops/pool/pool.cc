// Maximum and average pooling of images and volumes.
#include "tracefn/ops/simd/pool.h"

#include <limits>

#include "tracefn/ops/pool/pool_ops.h"
#include "tracefn/ops/pool/staging.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

enum class Fold { kMax, kAverage };

struct Pooling {
  Window window;
  // How many neighbouring channels become one. If more than 1, the window is one pixel.
  int64_t channel_group = 1;
};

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

absl::StatusOr<Pooling> MakePooling(const OpContext& context, Fold fold, int spatial_rank) {
  const auto list = [&](std::string_view attr, int input) {
    if (context.num_inputs() > 1) return ReadIndices(context.value(input));
    const Ints& values = context.attr<Ints>(attr);
    return Dims(values.begin(), values.end());
  };
  Dims ksize = list("ksize", 1);
  Dims strides = list("strides", 2);
  WindowAttrs attrs = WindowAttrsOf(context, spatial_rank);
  ASSIGN_OR_RETURN(const DataFormat format, ParseDataFormat(attrs.data_format, spatial_rank));
  Pooling pooling;
  if (fold == Fold::kMax && spatial_rank == 2) {
    ASSIGN_OR_RETURN(pooling.channel_group,
                     TakeChannelGroup(format.channel_axis(), ksize, strides));
  }
  ASSIGN_OR_RETURN(const Dims sizes, SpatialEntries(ksize, format, "ksize"));
  attrs.strides = strides;
  ASSIGN_OR_RETURN(pooling.window, MakeWindow(attrs, context.shape(0), sizes));
  for (const WindowAxis& axis : pooling.window.axes) {
    if (const int64_t pad = std::max(axis.pad_before, axis.pad_after); pad >= axis.size) {
      return InvalidArgument("Padding {} needs to be smaller than the window size {}", pad,
                             axis.size);
    }
  }
  return pooling;
}

template <Fold kFold, int kSpatialRank>
absl::Status InferPool(InferContext& context) {
  const Shape& input = context.shape(0);
  RETURN_IF_ERROR(CheckRank(input, kSpatialRank + 2, "input"));
  for (int i = 1; i < context.num_inputs(); ++i) {
    RETURN_IF_ERROR(CheckRank(context.shape(i), 1, i == 1 ? "ksize" : "strides"));
    if (context.value(i)) continue;
    context.set_shape(Shape::OfRank(kSpatialRank + 2));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Pooling pooling, MakePooling(context, kFold, kSpatialRank));
  int64_t channels = input.has_rank() ? input[pooling.window.format.channel_axis()] : kUnknown;
  if (const int64_t group = pooling.channel_group; group > 1) {
    if (IsKnown(channels) && channels % group != 0) {
      return InvalidArgument("The depth window {} must evenly divide the input depth {}", group,
                             channels);
    }
    channels = IsKnown(channels) ? channels / group : kUnknown;
  }
  context.set_shape(pooling.window.OutputShape(input.has_rank() ? input[0] : kUnknown, channels));
  return absl::OkStatus();
}

// As the float32 loops, for the dtypes that float32 cannot hold.
template <Fold kFold, typename T>
void PlainRow(const PoolRow& row) {
  const int64_t channels = row.channels;
  T* out = static_cast<T*>(row.output);
  for (int64_t x = 0; x < row.width.output; ++x, out += channels) {
    const Taps taps = Taps::Of(row.width, x);
    std::fill_n(out, channels, kFold == Fold::kMax ? std::numeric_limits<T>::lowest() : 0);
    for (int64_t line = 0; line < row.planes * row.rows; ++line) {
      const T* in = static_cast<const T*>(row.input) + line / row.rows * row.plane_size +
                    (line % row.rows * row.width.input + taps.first) * channels;
      for (int64_t tap = 0; tap < taps.count; ++tap, in += channels) {
        for (int64_t c = 0; c < channels; ++c) {
          out[c] = kFold == Fold::kMax ? std::max(out[c], in[c]) : out[c] + in[c];
        }
      }
    }
    if constexpr (kFold == Fold::kAverage) {
      const auto count = static_cast<T>(row.planes * row.rows * taps.count);
      for (int64_t c = 0; c < channels; ++c) out[c] /= count;
    }
  }
}

PoolRowFunction ChooseRow(Fold fold, DType dtype) {
  if (fold == Fold::kAverage) {
    return dtype == DType::kFloat32 ? ChooseAveragePoolRow() : PlainRow<Fold::kAverage, double>;
  }
  if (dtype == DType::kFloat64) return PlainRow<Fold::kMax, double>;
  if (dtype == DType::kInt32) return PlainRow<Fold::kMax, int32_t>;
  return dtype == DType::kInt64 ? PlainRow<Fold::kMax, int64_t> : ChooseMaxPoolRow();
}

// The input is [batch, depth, height, width, channels].
struct Volumes {
  int64_t batch = 1;
  WindowAxis depth = {};
  WindowAxis height = {};
  WindowAxis width = {};
  int64_t channels = 1;
};

// A window across channels slides along the width of an image that has one channel.
Volumes VolumesOf(const Pooling& pooling, const Shape& input) {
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

KernelPtr MakePoolKernel(Fold fold, DType dtype, const Volumes& v) {
  const PoolRowFunction pool_row = ChooseRow(fold, dtype);
  const int64_t rows = v.batch * v.depth.output * v.height.output;
  double row_nanos =
      static_cast<double>(v.width.output) *
      (0.5 + (dtype == DType::kFloat32 ? 0.04 : 0.5) * static_cast<double>(v.channels));
  for (const WindowAxis& axis : {v.depth, v.height, v.width}) {
    row_nanos *= static_cast<double>(std::min(axis.size, axis.input));
  }
  return MakeKernel({.nanos = row_nanos * static_cast<double>(rows)}, [=](const RunArgs& args) {
    const int64_t row_size = v.width.input * v.channels;
    const int64_t plane_size = v.height.input * row_size;
    args.parallel.ForRanges(rows, row_nanos, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t plane = row / v.height.output;
        const Taps y = Taps::Of(v.height, row % v.height.output);
        const Taps z = Taps::Of(v.depth, plane % v.depth.output);
        const int64_t first =
            (plane / v.depth.output * v.depth.input + z.first) * plane_size + y.first * row_size;
        pool_row({Advance(dtype, args.inputs[0], first), z.count, y.count, plane_size, v.width,
                  v.channels, Advance(dtype, args.outputs[0], row * v.width.output * v.channels)});
      }
    });
  });
}

template <Fold kFold, int kSpatialRank>
absl::StatusOr<KernelPtr> PreparePool(PrepareContext& context) {
  ASSIGN_OR_RETURN(const Pooling pooling, MakePooling(context, kFold, kSpatialRank));
  const bool is_narrow = SizeOf(context.dtype(0)) < sizeof(float);
  const DType dtype = is_narrow ? DType::kFloat32 : context.dtype(0);
  KernelPtr kernel = MakePoolKernel(kFold, dtype, VolumesOf(pooling, context.shape(0)));
  if (pooling.window.format.channels_first) {
    kernel = WithChannelsMovedLast(context, dtype, std::move(kernel));
  }
  return is_narrow ? InFloat32(context, std::move(kernel)) : std::move(kernel);
}

template <Fold kFold, int kSpatialRank>
constexpr OpDef Pool(std::string_view name, std::string_view inputs, std::string_view attrs) {
  return {.name = name,
          .inputs = inputs,
          .outputs = "output: T",
          .attrs = attrs,
          .infer = InferPool<kFold, kSpatialRank>,
          .prepare = PreparePool<kFold, kSpatialRank>};
}

constexpr std::string_view kVolumeAttrs =
    "ksize: ints, strides: ints, padding: bytes, data_format: bytes = 'NDHWC', T: floating";

}  // namespace

constinit const OpDef kMaxPool = Pool<Fold::kMax, 2>(
    "MaxPool", "input: T",
    "T: floating|signed|uint8|uint16 = float32, ksize: ints, strides: ints, padding: bytes, "
    "explicit_paddings: ints = [], data_format: bytes = 'NHWC'");

constinit const OpDef kMaxPoolV2 = Pool<Fold::kMax, 2>(
    "MaxPoolV2", "input: T, ksize: known int32, strides: known int32",
    "T: floating|signed|uint8|uint16 = float32, padding: bytes, data_format: bytes = 'NHWC'");

constinit const OpDef kAvgPool = Pool<Fold::kAverage, 2>(
    "AvgPool", "value: T",
    "ksize: ints, strides: ints, padding: bytes, data_format: bytes = 'NHWC', T: floating");

constinit const OpDef kMaxPool3D = Pool<Fold::kMax, 3>("MaxPool3D", "input: T", kVolumeAttrs);
constinit const OpDef kAvgPool3D = Pool<Fold::kAverage, 3>("AvgPool3D", "input: T", kVolumeAttrs);

}  // namespace tracefn::internal
