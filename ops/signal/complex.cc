// Putting complex numbers together, and taking them apart.
#include <algorithm>
#include <complex>

#include "tracefn/ops/elementwise/map_kernel.h"
#include "tracefn/ops/signal/signal_ops.h"
#include "tracefn/ops/simd/signal.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

enum class Part { kReal, kImag, kAbs, kAngle, kConj };

bool IsSingle(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kComplex64; }

absl::Status CheckPrecision(const OpContext& context) {
  if (IsSingle(context.dtype(0)) == IsSingle(context.output_dtype())) return absl::OkStatus();
  return InvalidArgument("T and Tout must have one precision, but are {} and {}",
                         NameOf(context.dtype(0)), NameOf(context.output_dtype()));
}

absl::Status InferPart(InferContext& context) {
  RETURN_IF_ERROR(CheckPrecision(context));
  return InferSameShape(context);
}

absl::Status InferComplex(InferContext& context) {
  RETURN_IF_ERROR(CheckPrecision(context));
  return InferBroadcast(context);
}

template <typename T>
void Join(const void* const* inputs, void* output, size_t count, unsigned repeated) {
  const T* const real = static_cast<const T*>(inputs[0]);
  const T* const imag = static_cast<const T*>(inputs[1]);
  for (size_t i = 0; i < count; ++i) {
    static_cast<std::complex<T>*>(output)[i] = {real[(repeated & 1) != 0 ? 0 : i],
                                                imag[(repeated & 2) != 0 ? 0 : i]};
  }
}

// Through Atan2, which has vector code.
template <typename T>
void Angles(const std::complex<T>* z, size_t count, T* out) {
  constexpr size_t kBlock = 128;
  const Row atan2(Operation::kAtan2, kDTypeOf<T>);
  T y[kBlock];
  T x[kBlock];
  const void* const parts[] = {y, x};
  for (size_t first = 0; first < count; first += kBlock) {
    const size_t size = std::min(kBlock, count - first);
    for (size_t i = 0; i < size; ++i) {
      y[i] = z[first + i].imag();
      x[i] = z[first + i].real();
    }
    atan2(parts, out + first, size, 0);
  }
}

template <Part kPart, typename T>
void Take(const void* const* inputs, void* output, size_t count, unsigned) {
  const auto* const z = static_cast<const std::complex<T>*>(inputs[0]);
  T* const out = static_cast<T*>(output);
  if (kPart == Part::kAngle) return Angles(z, count, out);
  for (size_t i = 0; i < count; ++i) {
    if (kPart == Part::kReal) out[i] = z[i].real();
    if (kPart == Part::kImag) out[i] = z[i].imag();
    if (kPart == Part::kAbs) out[i] = std::abs(z[i]);
    if (kPart == Part::kConj) static_cast<std::complex<T>*>(output)[i] = std::conj(z[i]);
  }
}

template <Part kPart>
absl::StatusOr<KernelPtr> PreparePart(PrepareContext& context) {
  if (kPart == Part::kAbs && IsSingle(context.dtype(0))) {
    return MakeMapKernel(context, Row(ActiveSignalKernels().magnitudes, 0.5));
  }
  const double nanos = kPart == Part::kAbs || kPart == Part::kAngle ? 3 : 0.3;
  return MakeMapKernel(
      context, Row(IsSingle(context.dtype(0)) ? Take<kPart, float> : Take<kPart, double>, nanos));
}

absl::StatusOr<KernelPtr> PrepareComplex(PrepareContext& context) {
  return MakeMapKernel(context, Row(IsSingle(context.dtype(0)) ? Join<float> : Join<double>, 0.5));
}

template <Part kPart>
constexpr OpDef Taking(
    std::string_view name, std::string_view inputs = "input: T",
    std::string_view outputs = "output: Tout",
    std::string_view attrs = "T: complex = complex64, Tout: float32|float64 = float32") {
  return {.name = name,
          .inputs = inputs,
          .outputs = outputs,
          .attrs = attrs,
          .infer = InferPart,
          .prepare = PreparePart<kPart>};
}

}  // namespace

constinit const OpDef kReal = Taking<Part::kReal>("Real");
constinit const OpDef kImag = Taking<Part::kImag>("Imag");
constinit const OpDef kAngle = Taking<Part::kAngle>("Angle");
constinit const OpDef kComplexAbs = Taking<Part::kAbs>("ComplexAbs", "x: T", "y: Tout");
constinit const OpDef kConj =
    Taking<Part::kConj>("Conj", "input: T", "output: T", "T: complex = complex64");

constinit const OpDef kComplex = {
    .name = "Complex",
    .inputs = "real: T, imag: T",
    .outputs = "out: Tout",
    .attrs = "T: float32|float64 = float32, Tout: complex = complex64",
    .infer = InferComplex,
    .prepare = PrepareComplex};

}  // namespace tracefn::internal
