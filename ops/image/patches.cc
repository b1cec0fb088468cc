// ExtractImagePatches: each window of an image becomes the channels of one pixel.
#include <cstring>

#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/conv/window.h"
#include "tracefn/ops/image/image_ops.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<Window> PatchWindow(const OpContext& context) {
  ASSIGN_OR_RETURN(const Dims sizes, SpatialEntries(context.attr<Ints>("ksizes"), {}, "ksizes"));
  const Ints& rates = context.attr<Ints>("rates");
  RETURN_IF_ERROR(SpatialEntries(rates, {}, "rates").status());
  return MakeWindow({.data_format = "NHWC",
                     .padding = context.attr<std::string>("padding"),
                     .strides = context.attr<Ints>("strides"),
                     .dilations = &rates},
                    context.shape(0), sizes);
}

absl::Status InferPatches(InferContext& context) {
  ASSIGN_OR_RETURN(const Window window, PatchWindow(context));
  const Shape images = WithRank(context.shape(0), 4);
  context.set_shape(window.OutputShape(
      images[0], MultiplyDims(window.axes[0].size * window.axes[1].size, images[3])));
  return absl::OkStatus();
}

// The part of patch `at` that comes from one row of the image. Padding is zeros.
void CopyPatchRow(const char* row, const WindowAxis& x, int64_t at, int64_t pixel_bytes,
                  char* out) {
  const int64_t first = x.Position(at, 0);
  if (x.dilation == 1 && first >= 0 && first + x.size <= x.input) {
    std::memcpy(out, row + first * pixel_bytes, x.size * pixel_bytes);
    return;
  }
  for (int64_t tap = 0; tap < x.size; ++tap, out += pixel_bytes) {
    if (const int64_t column = x.Position(at, tap); column >= 0 && column < x.input) {
      std::memcpy(out, row + column * pixel_bytes, pixel_bytes);
    } else {
      std::memset(out, 0, pixel_bytes);
    }
  }
}

absl::StatusOr<KernelPtr> PreparePatches(PrepareContext& context) {
  ASSIGN_OR_RETURN(const Window window, PatchWindow(context));
  const WindowAxis y = window.axes[0];
  const WindowAxis x = window.axes[1];
  const int64_t pixel_bytes = context.shape(0)[3] * static_cast<int64_t>(SizeOf(context.dtype(0)));
  const int64_t run_bytes = x.size * pixel_bytes;
  const int64_t rows = context.shape(0)[0] * y.output;
  const double row_nanos =
      static_cast<double>(x.output * y.size) * (4 + 0.05 * static_cast<double>(run_bytes));
  return MakeKernel({.nanos = row_nanos * static_cast<double>(rows)}, [=](const RunArgs& args) {
    args.parallel.ForRanges(rows, row_nanos, [&](int64_t begin, int64_t end, int) {
      char* out = args.out<char>() + begin * x.output * y.size * run_bytes;
      for (int64_t row = begin; row < end; ++row) {
        const char* const image =
            args.in<char>(0) + row / y.output * y.input * x.input * pixel_bytes;
        const int64_t top = y.Position(row % y.output, 0);
        for (int64_t at = 0; at < x.output; ++at) {
          for (int64_t tap = 0; tap < y.size; ++tap, out += run_bytes) {
            if (const int64_t line = top + tap * y.dilation; line >= 0 && line < y.input) {
              CopyPatchRow(image + line * x.input * pixel_bytes, x, at, pixel_bytes, out);
            } else {
              std::memset(out, 0, run_bytes);
            }
          }
        }
      }
    });
  });
}

}  // namespace

constinit const OpDef kExtractImagePatches = {
    .name = "ExtractImagePatches",
    .inputs = "images: T",
    .outputs = "patches: T",
    .attrs = "ksizes: ints, strides: ints, rates: ints, T: number|bool, padding: bytes",
    .infer = InferPatches,
    .prepare = PreparePatches};

}  // namespace tracefn::internal
