// Resizing and cropping images. Positions are computed in float32 and in TensorFlow's order, since
// a rounding decides which pixel is read.
#include <cmath>
#include <cstring>
#include <limits>

#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/image/filters.h"
#include "tracefn/ops/image/image_ops.h"
#include "tracefn/ops/image/resize.h"
#include "tracefn/ops/pool/staging.h"
#include "tracefn/ops/simd/resample.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Checks the images in input 0, and gives their shape at the size in input `size_input`.
absl::StatusOr<Shape> ResizedShape(const InferContext& context, int size_input,
                                   std::string_view what) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 4, "images"));
  if (!Compatible(context.shape(size_input), {2})) {
    return InvalidArgument("{} must have two elements, but has shape {}", what,
                           context.shape(size_input));
  }
  Shape shape = WithRank(context.shape(0), 4);
  const Dims size = context.partial_ints(size_input).value_or(Dims(2, kUnknown));
  for (const int axis : {1, 2}) {
    if (shape[axis] == 0 || shape[axis] > std::numeric_limits<int32_t>::max()) {
      return InvalidArgument(
          "The height and width of images must be positive and fit in 32 bits, but their shape is "
          "{}",
          context.shape(0));
    }
    shape[axis] = size[axis - 1];
    if (IsKnown(shape[axis]) && shape[axis] <= 0) {
      return InvalidArgument("{} must be positive, but is {}", what, Shape(size));
    }
  }
  return shape;
}

absl::Status InferResize(InferContext& context) {
  if (context.attr<bool>("align_corners") && context.attr<bool>("half_pixel_centers")) {
    return InvalidArgument("If half_pixel_centers is true, align_corners must be false");
  }
  ASSIGN_OR_RETURN(Shape shape, ResizedShape(context, 1, "size"));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

// So that no table is filled for a result that there is no memory for.
absl::Status CheckRoomForTables(const PrepareContext& context) {
  const Shape& out = context.output_shape();
  RETURN_IF_ERROR(CheckAllocatable(context.output_dtype(), out));
  return CheckAllocatable(DType::kUInt8, {out[1] + out[2], 4 * sizeof(WeightedTap)});
}

// Makes rows of a bilinear resize. It keeps the last two rows of the input that it interpolated
// along the width, since the next row of an enlargement needs them again.
class BilinearRows {
 public:
  static int64_t ScratchSize(int64_t row_size) { return 2 * (row_size + kLerpOverhang); }

  BilinearRows(const ResampleKernels& kernels, std::span<const Lerp> columns, int64_t channels,
               float* scratch)
      : kernels_(kernels),
        columns_(columns),
        channels_(channels),
        lower_{nullptr, scratch},
        upper_{nullptr, scratch + size() + kLerpOverhang} {}

  void Make(const float* image, int64_t input_row_size, Lerp y, float* out) {
    const float* const lower = image + y.lower * input_row_size;
    if (lower == upper_.source) std::swap(lower_, upper_);
    Update(lower_, lower);
    if (y.upper != y.lower) Update(upper_, image + y.upper * input_row_size);
    kernels_.lerp_rows(lower_.values, (y.upper != y.lower ? upper_ : lower_).values, y.fraction,
                       size(), out);
  }

 private:
  struct Kept {
    const float* source;
    float* values;
  };

  int64_t size() const { return std::ssize(columns_) * channels_; }

  void Update(Kept& row, const float* source) {
    if (row.source != source) kernels_.lerp_pixels(source, columns_, channels_, row.values);
    row.source = source;
  }

  const ResampleKernels& kernels_;
  std::span<const Lerp> columns_;
  int64_t channels_;
  Kept lower_;
  Kept upper_;
};

MeteredVector<Lerp> LerpsOf(const ResizeAxis& axis) {
  MeteredVector<Lerp> lerps(axis.output);
  for (int64_t i = 0; i < axis.output; ++i) lerps[i] = axis.Around(axis.Position(i));
  return lerps;
}

absl::StatusOr<KernelPtr> PrepareBilinear(PrepareContext& context) {
  const Resize r = Resize::Of(context);
  if (r.keeps_size()) {
    if (context.dtype(0) == DType::kFloat32) return MakeViews({{}});
    return InFloat32(context,
                     MakeKernel({r.nanos()}, [size = r.rows() * r.row_size()](const RunArgs& args) {
                       std::copy_n(args.in<float>(0), size, args.out<float>());
                     }));
  }
  RETURN_IF_ERROR(CheckRoomForTables(context));
  const WorkerScratch scratch(context, BilinearRows::ScratchSize(r.row_size()));
  auto run = [r, scratch, &kernels = ActiveResampleKernels(), ys = LerpsOf(r.y),
              xs = LerpsOf(r.x)](const RunArgs& args) {
    args.parallel.ForRanges(r.rows(), r.row_nanos(), [&](int64_t begin, int64_t end, int worker) {
      BilinearRows rows(kernels, xs, r.channels, scratch.Of<float>(args, worker));
      for (int64_t row = begin; row < end; ++row) {
        rows.Make(args.in<float>(0) + row / r.y.output * r.input_image_size(), r.input_row_size(),
                  ys[row % r.y.output], args.out<float>() + row * r.row_size());
      }
    });
  };
  return InFloat32(context, MakeKernel({r.nanos(), scratch.bytes()}, std::move(run)));
}

// With a size that is known when compiling, a small pixel moves without a call.
template <size_t kBytes>
void PickPixels(const void* row, std::span<const int32_t> columns, size_t pixel_bytes, void* out) {
  const size_t bytes = kBytes == 0 ? pixel_bytes : kBytes;
  for (size_t i = 0; i < columns.size(); ++i) {
    std::memcpy(static_cast<char*>(out) + i * bytes,
                static_cast<const char*>(row) + columns[i] * bytes, bytes);
  }
}

auto ChoosePickPixels(size_t pixel_bytes) {
  if (pixel_bytes == 1) return PickPixels<1>;
  if (pixel_bytes == 3) return PickPixels<3>;
  if (pixel_bytes == 4) return PickPixels<4>;
  return pixel_bytes == 12 ? PickPixels<12> : PickPixels<0>;
}

absl::StatusOr<KernelPtr> PrepareNearest(PrepareContext& context) {
  const Resize r = Resize::Of(context);
  if (r.keeps_size()) return MakeViews({{}});
  RETURN_IF_ERROR(CheckRoomForTables(context));
  const DType dtype = context.dtype(0);
  const size_t pixel_bytes = r.channels * SizeOf(dtype);
  const auto pick = ChoosePickPixels(pixel_bytes);
  return MakeKernel({r.nanos()}, [=, ys = NearestOf(r.y),
                                  xs = NearestOf(r.x)](const RunArgs& args) {
    args.parallel.ForRanges(r.rows(), r.row_nanos(), [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin, previous = -1; row < end; ++row) {
        const int64_t source = row / r.y.output * r.y.input + ys[row % r.y.output];
        void* const out = Advance(dtype, args.outputs[0], row * r.row_size());
        if (source == std::exchange(previous, source)) {
          CopyElements(dtype, Advance(dtype, out, -r.row_size()), r.row_size(), out);
        } else {
          pick(Advance(dtype, args.inputs[0], source * r.input_row_size()), xs, pixel_bytes, out);
        }
      }
    });
  });
}

// A pixel weighs as much as the share of the output that it covers.
AxisWeights AreaWeights(const ResizeAxis& axis) {
  int64_t terms = 1;
  for (int64_t i = 0; i < axis.output; ++i) {
    terms = std::max(terms, static_cast<int64_t>(std::ceil(axis.Position(i + 1)) -
                                                 std::floor(axis.Position(i))));
  }
  AxisWeights weights = {terms, MeteredVector<WeightedTap>(terms * axis.output)};
  for (int64_t i = 0; i < axis.output; ++i) {
    const double start = axis.Position(i);
    const double end = axis.Position(i + 1);
    for (int64_t term = 0; term < terms; ++term) {
      const double pixel = std::floor(start) + static_cast<double>(term);
      const bool holds_all = pixel < start && pixel + 1 > end;
      const double covered = std::max(0.0, std::min(pixel + 1, end) - std::max(pixel, start));
      weights.taps[i * terms + term] = {axis.Clamp(pixel),
                                        holds_all ? 1 : static_cast<float>(covered / axis.scale())};
    }
  }
  return weights;
}

template <AxisWeights (*kWeightsOf)(const ResizeAxis&)>
absl::StatusOr<KernelPtr> PrepareWeighing(PrepareContext& context) {
  const Resize r = Resize::Of(context);
  RETURN_IF_ERROR(CheckRoomForTables(context));
  return MakeWeighingKernel(context, r, kWeightsOf(r.y), kWeightsOf(r.x));
}

absl::Status InferScale(InferContext& context) {
  RETURN_IF_ERROR(FindFilter(context.attr<std::string>("kernel_type")).status());
  if (!Compatible(context.shape(2), {2}) || !Compatible(context.shape(3), {2})) {
    return InvalidArgument("scale and translation must have shape [2], but have {} and {}",
                           context.shape(2), context.shape(3));
  }
  ASSIGN_OR_RETURN(Shape shape, ResizedShape(context, 1, "size"));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareScale(PrepareContext& context) {
  const Shape& in = context.shape(0);
  const Shape& out = context.output_shape();
  RETURN_IF_ERROR(CheckRoomForTables(context));
  ASSIGN_OR_RETURN(const Filter* filter, FindFilter(context.attr<std::string>("kernel_type")));
  const auto weights_along = [&](int axis) {
    return FilterWeights(*filter, {.input = in[axis + 1],
                                   .output = out[axis + 1],
                                   .scale = context.value(2).elements<float>()[axis],
                                   .translation = context.value(3).elements<float>()[axis],
                                   .antialias = context.attr<bool>("antialias")});
  };
  ASSIGN_OR_RETURN(AxisWeights ys, weights_along(0));
  ASSIGN_OR_RETURN(AxisWeights xs, weights_along(1));
  const Resize r = {out[0], {in[1], out[1], false, true}, {in[2], out[2], false, true}, in[3]};
  return MakeWeighingKernel(context, r, std::move(ys), std::move(xs));
}

absl::Status InferCrops(InferContext& context) {
  if (const auto& method = context.attr<std::string>("method");
      method != "bilinear" && method != "nearest") {
    return InvalidArgument("method must be 'bilinear' or 'nearest', but is '{}'", method);
  }
  ASSIGN_OR_RETURN(Shape shape, ResizedShape(context, 3, "crop_size"));
  const Shape boxes = WithRank(context.shape(1), 2);
  if (!Compatible(boxes, {kUnknown, 4}) || !Compatible(context.shape(2), {boxes[0]})) {
    return InvalidArgument("boxes and box_index must have shapes [n,4] and [n], but have {} and {}",
                           context.shape(1), context.shape(2));
  }
  ASSIGN_OR_RETURN(shape[0], MergeDims(boxes[0], WithRank(context.shape(2), 1)[0]));
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

// Where output `at` of a crop lies, if inside the image. `from` and `to` are in [0, 1] for that.
std::optional<float> CropPosition(const ResizeAxis& axis, float from, float to, int64_t at) {
  const auto last = static_cast<float>(axis.input - 1);
  auto position = static_cast<float>(0.5 * (from + to) * last);
  if (axis.output > 1) {
    const float step = (to - from) * last / static_cast<float>(axis.output - 1);
    position = std::fma(from, last, static_cast<float>(at) * step);
  }
  return position >= 0 && position <= last ? std::optional(position) : std::nullopt;
}

class CropKernel final : public Kernel {
 public:
  CropKernel(const PrepareContext& context, const Resize& resize, WorkerScratch scratch)
      : Kernel({resize.nanos(), scratch.bytes()}),
        r_(resize),
        scratch_(scratch),
        images_(context.shape(0)[0]),
        nearest_(context.attr<std::string>("method") == "nearest"),
        outside_(context.attr<float>("extrapolation_value")) {}

  // In floats: the rows, and then the table of columns.
  static int64_t ScratchSize(const Resize& r) {
    return BilinearRows::ScratchSize(r.row_size()) +
           r.x.output * int64_t{sizeof(Lerp) / sizeof(float)};
  }

  absl::Status Run(const RunArgs& args) const override {
    RETURN_IF_ERROR(
        Indices(DType::kInt32, args.inputs[2]).CheckBelow(images_, {r_.batch}, "box_index"));
    const float* const boxes = args.in<float>(1);
    for (int64_t i = 0; i < 4 * r_.batch; ++i) {
      if (!std::isfinite(boxes[i]))
        return InvalidArgument("boxes[{},{}] = {} is not finite", i / 4, i % 4, boxes[i]);
    }
    const double box_nanos = r_.row_nanos() * static_cast<double>(r_.y.output);
    args.parallel.ForRanges(r_.batch, box_nanos, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t box = begin; box < end; ++box) {
        Crop(args.in<float>(0) + args.in<int32_t>(2)[box] * r_.input_image_size(), boxes + 4 * box,
             scratch_.Of<float>(args, worker),
             args.out<float>() + box * r_.y.output * r_.row_size());
      }
    });
    return absl::OkStatus();
  }

 private:
  Lerp Sample(const ResizeAxis& axis, float position) const {
    return axis.Around(nearest_ ? std::round(position) : position);
  }

  void Crop(const float* image, const float* box, float* scratch, float* out) const {
    // Positions only rise or only fall, so the columns inside the image are one run.
    auto* const columns =
        reinterpret_cast<Lerp*>(scratch + BilinearRows::ScratchSize(r_.row_size()));
    int64_t first = 0;
    int64_t count = 0;
    for (int64_t x = 0; x < r_.x.output; ++x) {
      const std::optional<float> position = CropPosition(r_.x, box[1], box[3], x);
      if (!position) continue;
      if (count == 0) first = x;
      columns[count++] = Sample(r_.x, *position);
    }
    const int64_t channels = r_.channels;
    BilinearRows rows(kernels_, {columns, columns + count}, channels, scratch);
    for (int64_t y = 0; y < r_.y.output; ++y, out += r_.row_size()) {
      const std::optional<float> position = CropPosition(r_.y, box[0], box[2], y);
      if (!position || count < r_.x.output) std::fill_n(out, r_.row_size(), outside_);
      if (!position) continue;
      const Lerp row = Sample(r_.y, *position);
      if (!nearest_) {
        rows.Make(image, r_.input_row_size(), row, out + first * channels);
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        std::copy_n(image + row.lower * r_.input_row_size() + columns[i].lower * channels, channels,
                    out + (first + i) * channels);
      }
    }
  }

  const ResampleKernels& kernels_ = ActiveResampleKernels();
  Resize r_;
  WorkerScratch scratch_;
  int64_t images_;
  bool nearest_;
  float outside_;
};

absl::StatusOr<KernelPtr> PrepareCrops(PrepareContext& context) {
  const Resize resize = Resize::Of(context);
  const WorkerScratch scratch(context, CropKernel::ScratchSize(resize));
  return InFloat32(context, std::make_unique<CropKernel>(context, resize, scratch));
}

constexpr OpDef Resizing(std::string_view name, decltype(OpDef::prepare) prepare,
                         std::string_view outputs = "resized_images: float32",
                         std::string_view attrs =
                             "T: floating|signed|uint8|uint16, align_corners: bool = false, "
                             "half_pixel_centers: bool = false") {
  return {.name = name,
          .inputs = "images: T, size: known int32",
          .outputs = outputs,
          .attrs = attrs,
          .infer = InferResize,
          .prepare = prepare};
}

}  // namespace

MeteredVector<int32_t> NearestOf(const ResizeAxis& axis) {
  MeteredVector<int32_t> nearest(axis.output);
  for (int64_t i = 0; i < axis.output; ++i) {
    const float position =
        (static_cast<float>(i) + (axis.half_pixel_centers ? 0.5F : 0)) * axis.scale();
    nearest[i] = axis.Clamp(axis.align_corners ? std::round(position) : std::floor(position));
  }
  return nearest;
}

// With half-pixel centers, pixels outside the image do not count. Else they repeat its edge.
AxisWeights CubicWeights(const ResizeAxis& axis) {
  constexpr float kSteps = 1024;  // of TensorFlow's table of weights
  AxisWeights weights = {4, MeteredVector<WeightedTap>(4 * axis.output)};
  for (int64_t i = 0; i < axis.output; ++i) {
    const float position = axis.Position(i);
    const float whole = std::floor(position);
    const double fraction = std::nearbyint((position - whole) * kSteps) / kSteps;
    const std::span<WeightedTap> taps(&weights.taps[4 * i], 4);
    float total = 0;
    for (int offset = -1; offset <= 2; ++offset) {
      const double pixel = double{whole} + offset;
      WeightedTap& tap = taps[offset + 1];
      tap.index = axis.Clamp(pixel);
      if (axis.half_pixel_centers && tap.index != pixel) continue;
      tap.weight = CubicWeight(axis.half_pixel_centers ? -0.5 : -0.75, std::abs(offset - fraction));
      total += tap.weight;
    }
    if (!axis.half_pixel_centers || total == 0) continue;
    for (WeightedTap& tap : taps) tap.weight /= total;
  }
  return weights;
}

absl::StatusOr<KernelPtr> MakeWeighingKernel(const PrepareContext& context, const Resize& r,
                                             AxisWeights ys, AxisWeights xs) {
  const WorkerScratch scratch(context, r.input_row_size());
  const double row_nanos = r.row_nanos() * static_cast<double>(xs.terms) +
                           0.1 * static_cast<double>(ys.terms * r.input_row_size());
  const KernelNeeds needs = {row_nanos * static_cast<double>(r.rows()), scratch.bytes()};
  auto run = [=, weigh = ActiveResampleKernels().weigh_runs, ys = std::move(ys),
              xs = std::move(xs)](const RunArgs& args) {
    args.parallel.ForRanges(r.rows(), row_nanos, [&](int64_t begin, int64_t end, int worker) {
      float* const mixed = scratch.Of<float>(args, worker);
      for (int64_t row = begin; row < end; ++row) {
        weigh(args.in<float>(0) + row / r.y.output * r.input_image_size(),
              std::span(ys.taps).subspan(row % r.y.output * ys.terms, ys.terms), ys.terms,
              r.input_row_size(), mixed);
        weigh(mixed, xs.taps, xs.terms, r.channels, args.out<float>() + row * r.row_size());
      }
    });
  };
  return InFloat32(context, MakeKernel(needs, std::move(run)));
}

constinit const OpDef kResizeBilinear = Resizing("ResizeBilinear", PrepareBilinear);
constinit const OpDef kResizeBicubic = Resizing("ResizeBicubic", PrepareWeighing<CubicWeights>);
constinit const OpDef kResizeNearestNeighbor =
    Resizing("ResizeNearestNeighbor", PrepareNearest, "resized_images: T");
constinit const OpDef kResizeArea =
    Resizing("ResizeArea", PrepareWeighing<AreaWeights>, "resized_images: float32",
             "T: floating|signed|uint8|uint16, align_corners: bool = false");

constinit const OpDef kScaleAndTranslate = {
    .name = "ScaleAndTranslate",
    .inputs = "images: T, size: known int32, scale: known float32, translation: known float32",
    .outputs = "resized_images: float32",
    .attrs =
        "T: floating|signed|uint8|uint16, kernel_type: bytes = 'lanczos3', antialias: bool = true",
    .infer = InferScale,
    .prepare = PrepareScale};

constinit const OpDef kCropAndResize = {
    .name = "CropAndResize",
    .inputs = "image: T, boxes: float32, box_ind: int32, crop_size: known int32",
    .outputs = "crops: float32",
    .attrs =
        "T: float16|float32|float64|signed|uint8|uint16, method: bytes = 'bilinear', "
        "extrapolation_value: float = 0",
    .infer = InferCrops,
    .prepare = PrepareCrops};

}  // namespace tracefn::internal
