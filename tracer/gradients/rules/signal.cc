// The rules of complex numbers and Fourier transforms. As in TensorFlow, the gradient of x + iy is
// that of x plus i times that of y.
#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/signal/signal_ops.h"
#include "tracefn/tracer/gradients/rules/table.h"

namespace tracefn::internal::rules {
namespace {

using S = const Step&;

Term Part(const OpDef& part, const Term& z) {
  return Op(part, {z}, {{"Tout", z.dtype() == complex64 ? float32 : float64}});
}

Term TimesI(const Term& real, DType dtype) { return Op(kComplex, {0, real}, {{"Tout", dtype}}); }

int AxesOf(S s) { return s.op().name.ends_with("3D") ? 3 : s.op().name.ends_with("2D") ? 2 : 1; }

// The op of the same number of axes among three.
const OpDef& Pick(S s, const OpDef& one, const OpDef& two, const OpDef& three) {
  return AxesOf(s) == 1 ? one : AxesOf(s) == 2 ? two : three;
}

// How many elements of `x` one transform takes.
Term PointsOf(S s, const Term& x, DType dtype) {
  return Cast(Product(Between(DimsOf(x), -AxesOf(s), {})), dtype);
}

Term Unnormalized(S s, const Term& g) {
  return Op(Pick(s, kIFFT, kIFFT2D, kIFFT3D), g) * PointsOf(s, g, g.dtype());
}

// Crops `x` at the end of each axis, or pads it with zeros there.
Term Fitted(const Term& x, const Term& dims) {
  if (const std::optional<Dims> known = dims.ints(); known && x.shape() == *known) return x;
  const Term origin = dims * 0;
  const Term paddings = Op(kPack, {origin, Maximum(dims - DimsOf(x), 0)}, {{"axis", 1}});
  return Op(kSlice, {Op(kPad, {x, paddings}), origin, dims});
}

Term RealTransform(S s) {
  const Term whole = Fitted(s.g, Join({Between(DimsOf(s.y), {}, -AxesOf(s)), s.in(1)}));
  return Fitted(Part(kReal, Unnormalized(s, whole)), DimsOf(s.x));
}

// Each bin stands for itself and its mirror image, unless those are the same.
Term InverseRealTransform(S s) {
  const DType dtype = s.x.dtype();
  const Term spectrum = Op(Pick(s, kRFFT, kRFFT2D, kRFFT3D), {s.g, s.in(1)}, {{"Tcomplex", dtype}});
  const Term is_mirrored = Iota(DimOf(spectrum, -1)) * 2 % Maximum(DimOf(s.y, -1), 1) > 0;
  const Term weights = Cast(Cast(is_mirrored, int32) + 1, dtype) / PointsOf(s, s.y, dtype);
  return Fitted(spectrum * weights, DimsOf(s.x));
}

Term Transform(S s) { return Unnormalized(s, s.g); }

Term InverseTransform(S s) {
  return Op(Pick(s, kFFT, kFFT2D, kFFT3D), s.g) / PointsOf(s, s.g, s.g.dtype());
}

constexpr Entry kRules[] = {
    {"Angle", [](S s) { return TimesI(s.g, s.x.dtype()) / Conj(s.x); }},
    {"Complex", [](S s, int input) { return Part(input == 0 ? kReal : kImag, s.g); }, kBroadcasts},
    {"ComplexAbs", [](S s) { return Cast(Op(kDivNoNan, {s.g, s.y}), s.x.dtype()) * s.x; }},
    {"Conj", [](S s) { return Conj(s.g); }},
    {"Imag", [](S s) { return TimesI(s.g, s.x.dtype()); }},
    {"Real", [](S s) { return Cast(s.g, s.x.dtype()); }},

    {"FFT", Transform},
    {"FFT2D", Transform},
    {"FFT3D", Transform},
    {"IFFT", InverseTransform},
    {"IFFT2D", InverseTransform},
    {"IFFT3D", InverseTransform},
    {"RFFT", RealTransform},
    {"RFFT2D", RealTransform},
    {"RFFT3D", RealTransform},
    {"IRFFT", InverseRealTransform},
    {"IRFFT2D", InverseRealTransform},
    {"IRFFT3D", InverseRealTransform},
};

}  // namespace

Family SignalRules() { return kRules; }

}  // namespace tracefn::internal::rules
