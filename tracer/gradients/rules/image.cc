// The rules of resizing and cropping. These ops give float32, whatever they take.
#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/image/image_ops.h"
#include "tracefn/tracer/gradients/rules/table.h"

namespace tracefn::internal::rules {
namespace {

using S = const Step&;

Term HeightAndWidth(const Term& images) { return Vector({DimOf(images, 1), DimOf(images, 2)}); }

Term Interpolated(S s, const OpDef& gradient) {
  return Cast(s.Alike(gradient, {s.g, Cast(s.x, float32)}), s.x.dtype());
}

// The gradient of a gradient is the resize again. The original image only gave its shape.
Term ResizedAgain(S s, const OpDef& resize) { return s.Alike(resize, {s.g, HeightAndWidth(s.x)}); }

void Nearest(Step& s) {
  if (s.x.dtype() == float64) return TraceElementsBack(s);
  s.Set(0, s.Alike(kResizeNearestNeighborGrad, {s.g, HeightAndWidth(s.x)}));
}

void RefusePlacement(S s) {
  if (s.Wants(2) || s.Wants(3)) s.Refuse("its scale or translation");
}

void Scaled(Step& s) {
  RefusePlacement(s);
  const Term gradient =
      s.Alike(kScaleAndTranslateGrad, {s.g, Cast(s.x, float32), s.in(2), s.in(3)});
  s.Set(0, Cast(gradient, s.x.dtype()));
}

void ScaledAgain(Step& s) {
  RefusePlacement(s);
  s.Set(0, s.Alike(kScaleAndTranslate, {s.g, HeightAndWidth(s.x), s.in(2), s.in(3)}));
}

// Where the crops sample the images along axis 1 or 2. All broadcast against [boxes, rows,
// columns].
struct Samples {
  Samples(S s, int axis) {
    const Term count = DimOf(s.y, axis);
    const Term steps = Cast(count - 1, float32);
    // A single sample lies in the middle.
    share = Where(steps > 0, Cast(Iota(count), float32) / Maximum(steps, 1), 0.5);
    if (axis == 1) share = ExpandDims(share, 1);
    const auto edge = [&](int side) { return Reshape(Gather(s.in(1), side, 1), Ints{-1, 1, 1}); };
    last = Cast(DimOf(s.x, axis) - 1, float32);
    Term position = (edge(axis - 1) + share * (edge(axis + 1) - edge(axis - 1))) * last;
    position = Op(kMinimum, {Maximum(position, 0), last});
    if (s.Says("method", "nearest")) position = Op(kFloor, position + 0.5);
    const Term lower = Op(kFloor, position);
    pixels[0] = Cast(lower, int32);
    pixels[1] = Cast(Op(kCeil, position), int32);
    weights[1] = position - lower;
    weights[0] = 1 - weights[1];
  }

  Term share;  // of the way from the box's first edge to its second
  Term last;   // the position of the image's last pixel
  Term pixels[2];
  Term weights[2];
};

void Crops(Step& s) {
  // The op itself says which samples lie inside, since a rounding may decide that.
  const Term ones = Op(kFill, {Join({Between(DimsOf(s.x), {}, 3), Ints{1}}), Scalar(1, float32)});
  const Term g = s.g * Op(kCropAndResize, {ones, s.in(1), s.in(2), s.in(3)});
  const Samples y(s, 1);
  const Samples x(s, 2);
  const Term pixels = Product(Between(DimsOf(s.x), {}, 3));
  const Term first_rows = Reshape(s.in(2), Ints{-1, 1, 1}) * DimOf(s.x, 1);
  Terms of_image;
  Terms along[2];
  for (const int corner : {0, 1, 2, 3}) {
    const int row = corner / 2;
    const int column = corner % 2;
    const Term ids = (first_rows + y.pixels[row]) * DimOf(s.x, 2) + x.pixels[column];
    if (s.Wants(0)) {
      of_image.push_back(
          SumByIds(g * ExpandDims(y.weights[row] * x.weights[column], -1), ids, pixels));
    }
    if (!s.Wants(1)) continue;
    const Term values = Gather(Reshape(s.x, Vector({pixels, DimOf(s.x, 3)})), ids);
    const Term weighed = Sum(g * Cast(values, float32), -1);
    along[0].push_back(weighed * x.weights[column] * (2 * row - 1));
    along[1].push_back(weighed * y.weights[row] * (2 * column - 1));
  }
  if (s.Wants(0)) s.Set(0, Cast(ReshapeLike(Op(kAddN, of_image), s.x), s.x.dtype()));
  if (!s.Wants(1)) return;
  Terms edges;
  for (const int side : {0, 1, 2, 3}) {
    const Samples& axis = side % 2 == 0 ? y : x;
    const Term share = side < 2 ? 1 - axis.share : axis.share;
    edges.push_back(Sum(Op(kAddN, along[side % 2]) * share, Ints{1, 2}) * axis.last);
  }
  s.Set(1, Op(kPack, edges, {{"axis", 1}}));
}

constexpr Entry kRules[] = {
    {"CropAndResize", Crops},
    {"ResizeBicubic", [](S s) { return Interpolated(s, kResizeBicubicGrad); }},
    {"ResizeBicubicGrad", [](S s) { return ResizedAgain(s, kResizeBicubic); }},
    {"ResizeBilinear", [](S s) { return Interpolated(s, kResizeBilinearGrad); }},
    {"ResizeBilinearGrad", [](S s) { return ResizedAgain(s, kResizeBilinear); }},
    {"ResizeNearestNeighbor", Nearest},
    {"ResizeNearestNeighborGrad", [](S s) { return ResizedAgain(s, kResizeNearestNeighbor); }},
    {"ScaleAndTranslate", Scaled},
    {"ScaleAndTranslateGrad", ScaledAgain},
};

}  // namespace

Family ImageRules() { return kRules; }

}  // namespace tracefn::internal::rules
