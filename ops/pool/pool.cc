// Maximum and average pooling of images and volumes.
#include "tracefn/ops/simd/pool.h"

#include <cmath>
#include <limits>

#include "tracefn/ops/pool/pool_ops.h"
#include "tracefn/ops/pool/pooling.h"
#include "tracefn/ops/pool/staging.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

template <PoolFold kFold, int kSpatialRank>
absl::Status InferPool(InferContext& context) {
  ASSIGN_OR_RETURN(Shape shape, PooledShape(context, kFold, kSpatialRank, context.shape(0)));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

// As the float32 loops, for the dtypes that float32 cannot hold.
template <PoolFold kFold, typename T>
void PlainRow(const PoolRow& row) {
  const int64_t channels = row.channels;
  T* out = static_cast<T*>(row.output);
  for (int64_t x = 0; x < row.width.output; ++x, out += channels) {
    const Taps taps = Taps::Of(row.width, x);
    std::fill_n(out, channels, kFold == PoolFold::kMax ? std::numeric_limits<T>::lowest() : 0);
    for (int64_t line = 0; line < row.planes * row.rows; ++line) {
      const T* in = static_cast<const T*>(row.input) + line / row.rows * row.plane_size +
                    (line % row.rows * row.width.input + taps.first) * channels;
      for (int64_t tap = 0; tap < taps.count; ++tap, in += channels) {
        for (int64_t c = 0; c < channels; ++c) {
          out[c] = kFold == PoolFold::kMax ? std::max(out[c], in[c]) : out[c] + in[c];
        }
      }
    }
    if constexpr (kFold == PoolFold::kAverage) {
      const auto count = static_cast<T>(row.planes * row.rows * taps.count);
      for (int64_t c = 0; c < channels; ++c) out[c] /= count;
    }
  }
}

PoolRowFunction ChooseRow(PoolFold fold, DType dtype) {
  if (fold == PoolFold::kAverage) {
    return dtype == DType::kFloat32 ? ChooseAveragePoolRow() : PlainRow<PoolFold::kAverage, double>;
  }
  if (dtype == DType::kFloat64) return PlainRow<PoolFold::kMax, double>;
  if (dtype == DType::kInt32) return PlainRow<PoolFold::kMax, int32_t>;
  return dtype == DType::kInt64 ? PlainRow<PoolFold::kMax, int64_t> : ChooseMaxPoolRow();
}

KernelPtr MakePoolKernel(PoolFold fold, DType dtype, const PoolVolumes& v) {
  const PoolRowFunction pool_row = ChooseRow(fold, dtype);
  const int64_t rows = v.batch * v.depth.output * v.height.output;
  double row_nanos =
      static_cast<double>(v.width.output) *
      (0.5 + (dtype == DType::kFloat32 ? 0.04 : 0.5) * static_cast<double>(v.channels));
  for (const WindowAxis& axis : {v.depth, v.height, v.width}) {
    row_nanos *= static_cast<double>(std::min(axis.size, axis.input));
  }
  // A long row is cut up, so that an interrupt is seen between its pieces.
  constexpr double kMostNanosAtOnce = 1e6;
  const auto piece = static_cast<int64_t>(
      std::ceil(static_cast<double>(v.width.output) / std::max(1.0, row_nanos / kMostNanosAtOnce)));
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
        WindowAxis width = v.width;
        for (int64_t x = 0; x < v.width.output; x += piece) {
          if (x > 0) CheckInterrupt();
          width.output = std::min(piece, v.width.output - x);
          width.pad_before = v.width.pad_before - x * width.stride;
          pool_row({Advance(dtype, args.inputs[0], first), z.count, y.count, plane_size, width,
                    v.channels,
                    Advance(dtype, args.outputs[0], (row * v.width.output + x) * v.channels)});
        }
      }
    });
  });
}

template <PoolFold kFold, int kSpatialRank>
absl::StatusOr<KernelPtr> PreparePool(PrepareContext& context) {
  ASSIGN_OR_RETURN(const Pooling pooling,
                   MakePooling(context, kFold, kSpatialRank, context.shape(0)));
  const bool is_narrow = SizeOf(context.dtype(0)) < sizeof(float);
  const DType dtype = is_narrow ? DType::kFloat32 : context.dtype(0);
  KernelPtr kernel = MakePoolKernel(kFold, dtype, VolumesOf(pooling, context.shape(0)));
  if (pooling.window.format.channels_first) {
    kernel = WithChannelsMovedLast(context, dtype, std::move(kernel));
  }
  return is_narrow ? InFloat32(context, std::move(kernel)) : std::move(kernel);
}

template <PoolFold kFold, int kSpatialRank>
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

constinit const OpDef kMaxPool = Pool<PoolFold::kMax, 2>(
    "MaxPool", "input: T",
    "T: floating|signed|uint8|uint16 = float32, ksize: ints, strides: ints, padding: bytes, "
    "explicit_paddings: ints = [], data_format: bytes = 'NHWC'");

constinit const OpDef kMaxPoolV2 = Pool<PoolFold::kMax, 2>(
    "MaxPoolV2", "input: T, ksize: known int32, strides: known int32",
    "T: floating|signed|uint8|uint16 = float32, padding: bytes, data_format: bytes = 'NHWC'");

constinit const OpDef kAvgPool = Pool<PoolFold::kAverage, 2>(
    "AvgPool", "value: T",
    "ksize: ints, strides: ints, padding: bytes, data_format: bytes = 'NHWC', T: floating");

constinit const OpDef kMaxPool3D = Pool<PoolFold::kMax, 3>("MaxPool3D", "input: T", kVolumeAttrs);
constinit const OpDef kAvgPool3D =
    Pool<PoolFold::kAverage, 3>("AvgPool3D", "input: T", kVolumeAttrs);

}  // namespace tracefn::internal
