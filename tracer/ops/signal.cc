#include "tracefn/tracer/ops/signal.h"

#include <algorithm>
#include <numbers>

#include "tracefn/ops/signal/signal_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"

namespace tracefn {

using namespace internal;

namespace {

bool IsComplex(const Operand& x) { return kComplexTypes.contains(DTypeOf(x)); }
bool IsDouble(DType dtype) { return dtype == float64 || dtype == complex128; }

Tensor PartOf(const OpDef& op, const Operand& input) {
  return Apply(op, {input}, {{"Tout", IsDouble(DTypeOf(input)) ? float64 : float32}});
}

// A number if it is known now.
std::optional<int64_t> KnownValueOf(const Operand& scalar) {
  const Array value = ConstantValueOf(scalar);
  return value ? std::optional(ReadIndices(value)[0]) : std::nullopt;
}

Operand DefaultLengths(const Tensor& input, int rank, bool is_inverse) {
  std::vector<Operand> lengths;
  for (int axis = -rank; axis < 0; ++axis) lengths.push_back(DimensionOf(input, axis));
  if (is_inverse) {
    Operand& last = lengths.back();
    const std::optional<int64_t> bins = KnownValueOf(last);
    last = bins ? IntOperand(std::max<int64_t>(0, 2 * (*bins - 1))) : maximum(2 * (last - 1), 0);
  }
  return Packed(lengths, "fft_length");
}

// The op itself only cuts its input.
Tensor PaddedTo(const Operand& lengths, const Tensor& input, int rank, bool is_inverse) {
  if (const Shape shape = StaticShapeOf(lengths); !Compatible(shape, {rank})) {
    Fail("fft_length must have shape [{}], but has {}", rank, shape);
  }
  const int batch_rank = RequireRank(input, "fft_length") - rank;
  const Array known = ConstantValueOf(lengths);
  std::vector<Operand> after(std::max(batch_rank, 0), 0);
  for (int i = 0; i < rank; ++i) {
    const bool halves = is_inverse && i + 1 == rank;
    const Operand present = DimensionOf(input, i - rank);
    if (const std::optional<int64_t> size = KnownValueOf(present); size && known) {
      const int64_t length = ReadIndices(known)[i];
      after.push_back(IntOperand(std::max<int64_t>(0, (halves ? length / 2 + 1 : length) - *size)));
    } else {
      const Tensor length = gather(lengths, i);
      after.emplace_back(maximum((halves ? math::floordiv(length, 2) + 1 : length) - present, 0));
    }
  }
  if (std::ranges::all_of(after, [](const Operand& n) { return KnownValueOf(n) == 0; }))
    return input;
  const Tensor ends = ToTensor(Packed(after, "padding"));
  return pad(input, stack({zeros_like(ends), ends}, {.axis = 1}));
}

Tensor RealTransform(const OpDef& op, int rank, const Operand& input, const RfftOptions& options) {
  const bool is_inverse = op.name.starts_with('I');
  const NameScope scope(is_inverse ? "irfft" : "rfft", input.location());
  Tensor x = ToTensor(input, is_inverse ? DType::kInvalid : FloatDTypeOf({input}));
  const Operand lengths = options.fft_length.has_value()
                              ? AsVector(PackedInt32(*options.fft_length, "fft_length"))
                              : DefaultLengths(x, rank, is_inverse);
  if (options.fft_length.has_value()) x = PaddedTo(lengths, x, rank, is_inverse);
  const bool is_double = IsDouble(x.dtype());
  return Apply(
      op, {x, lengths},
      {{"Treal", is_double ? float64 : float32}, {"Tcomplex", is_double ? complex128 : complex64}},
      scope.name());
}

}  // namespace

Tensor complex(const Operand& real, const Operand& imag) {
  const CallSite site(real.location());
  const DType dtype = FloatDTypeOf({real, imag});
  return Apply(kComplex, {real, imag},
               {{"T", dtype}, {"Tout", IsDouble(dtype) ? complex128 : complex64}});
}

namespace math {

Tensor real(const Operand& input) {
  const CallSite site(input.location());
  return IsComplex(input) ? PartOf(kReal, input) : Unchanged(input);
}

Tensor imag(const Operand& input) {
  const CallSite site(input.location());
  return IsComplex(input) ? PartOf(kImag, input) : zeros_like(input);
}

Tensor conj(const Operand& x) {
  const CallSite site(x.location());
  return IsComplex(x) ? Apply(kConj, {x}) : Unchanged(x);
}

Tensor angle(const Operand& input) {
  const CallSite site(input.location());
  if (IsComplex(input)) return PartOf(kAngle, input);
  const Tensor x = ToTensor(input, FloatDTypeOf({input}));
  return cast(x < 0, x.dtype()) * std::numbers::pi;
}

}  // namespace math

namespace signal {

Tensor fft(const Operand& input) { return Apply(kFFT, {input}); }
Tensor fft2d(const Operand& input) { return Apply(kFFT2D, {input}); }
Tensor fft3d(const Operand& input) { return Apply(kFFT3D, {input}); }
Tensor ifft(const Operand& input) { return Apply(kIFFT, {input}); }
Tensor ifft2d(const Operand& input) { return Apply(kIFFT2D, {input}); }
Tensor ifft3d(const Operand& input) { return Apply(kIFFT3D, {input}); }

Tensor rfft(const Operand& input, const RfftOptions& options) {
  return RealTransform(kRFFT, 1, input, options);
}

Tensor rfft2d(const Operand& input, const RfftOptions& options) {
  return RealTransform(kRFFT2D, 2, input, options);
}

Tensor rfft3d(const Operand& input, const RfftOptions& options) {
  return RealTransform(kRFFT3D, 3, input, options);
}

Tensor irfft(const Operand& input, const RfftOptions& options) {
  return RealTransform(kIRFFT, 1, input, options);
}

Tensor irfft2d(const Operand& input, const RfftOptions& options) {
  return RealTransform(kIRFFT2D, 2, input, options);
}

Tensor irfft3d(const Operand& input, const RfftOptions& options) {
  return RealTransform(kIRFFT3D, 3, input, options);
}

}  // namespace signal
}  // namespace tracefn
