// The Fourier transforms over the last one, two or three axes, done an axis at a time.
#include <optional>

#include "tracefn/ops/array/strided_copy.h"
#include "tracefn/ops/conv/convolver.h"
#include "tracefn/ops/pool/staging.h"
#include "tracefn/ops/signal/fft.h"
#include "tracefn/ops/signal/signal_ops.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

enum class Direction { kForward, kInverse };

absl::Status InferTransform(InferContext& context, Direction direction, int rank) {
  const Shape& input = context.shape(0);
  RETURN_IF_ERROR(CheckMinRank(input, rank, "input"));
  if (context.num_inputs() == 1) return InferSameShape(context);
  const bool is_forward = direction == Direction::kForward;
  if (SizeOf(context.dtype(0)) * (is_forward ? 2 : 1) !=
      SizeOf(context.output_dtype()) * (is_forward ? 1 : 2)) {
    return InvalidArgument(
        "Treal and Tcomplex must have one precision, but the input is {} and the output {}",
        NameOf(context.dtype(0)), NameOf(context.output_dtype()));
  }
  if (!Compatible(context.shape(1), {rank})) {
    return InvalidArgument("fft_length must have shape [{}], but has {}", rank, context.shape(1));
  }
  if (!input.has_rank()) return absl::OkStatus();
  const Dims lengths = context.partial_ints(1).value_or(Dims(rank, kUnknown));
  Shape output = input;
  for (int i = 0; i < rank; ++i) {
    const int axis = input.rank() - rank + i;
    const int64_t length = lengths[i];
    if (IsKnown(length) && length < 0)
      return InvalidArgument("fft_length[{}] must be >= 0, but is {}", i, length);
    int64_t bins = length;
    if (i + 1 == rank && length != 0) bins = IsKnown(length) ? length / 2 + 1 : kUnknown;
    if (const int64_t needed = is_forward ? length : bins;
        IsKnown(input[axis]) && input[axis] < needed) {
      return InvalidArgument("Input dimension {} must have length of at least {} but got: {}", axis,
                             needed, input[axis]);
    }
    output[axis] = is_forward ? bins : length;
  }
  context.set_shape(std::move(output));
  return absl::OkStatus();
}

// The sequences along one axis of a block of shape `block`, which is read from the start of a dense
// array of shape `from` and written to one of shape `to`.
class Lines {
 public:
  Lines(const Shape& block, int axis, const Shape& from, const Shape& to) {
    const Dims from_strides = StridesOf(from);
    const Dims to_strides = StridesOf(to);
    along_ = {block[axis], from_strides[axis], to_strides[axis]};
    for (int i = block.rank() - 1; i >= 0; --i) {
      if (i != axis && block[i] != 1) across_.push_back({block[i], from_strides[i], to_strides[i]});
    }
    count_ = block.num_elements() / block[axis];
  }

  const CopyAxis& along() const { return along_; }
  double count() const { return static_cast<double>(count_); }

  // Calls body(from_offset, to_offset, worker) for each, in parallel.
  void For(Parallel parallel, double nanos_each,
           absl::FunctionRef<void(int64_t, int64_t, int)> body) const {
    parallel.ForRanges(count_, nanos_each, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t line = begin; line < end; ++line) {
        int64_t from = 0;
        int64_t to = 0;
        int64_t rest = line;
        for (const CopyAxis& axis : across_) {
          from += rest % axis.size * axis.from_stride;
          to += rest % axis.size * axis.to_stride;
          rest /= axis.size;
        }
        body(from, to, worker);
      }
    });
  }

 private:
  CopyAxis along_;
  CopyAxes across_;
  int64_t count_;
};

// A real transform has its real pass along the last axis: first if it is forward, and else last.
// The complex passes work on the spectrum, which is the output or else lies in scratch memory.
template <typename T>
class Transform {
 public:
  using Value = std::complex<T>;

  Transform(const PrepareContext& context, Direction direction, int rank, const Shape& signal)
      : is_inverse_(direction == Direction::kInverse) {
    const Shape& input = context.shape(0);
    const int last = input.rank() - 1;
    const bool is_real = context.num_inputs() > 1;
    Shape spectrum = signal;
    if (is_real) spectrum[last] = signal[last] / 2 + 1;
    int64_t work_size = 0;
    for (int axis = last - rank + 1; axis < input.rank() - is_real; ++axis) {
      const bool reads_input = passes_.empty() && (!is_real || is_inverse_);
      passes_.push_back(
          {Fft<T>(signal[axis]), Lines(spectrum, axis, reads_input ? input : spectrum, spectrum)});
      work_size = std::max(work_size, passes_.back().fft.work_size());
      nanos_ += passes_.back().fft.nanos() * passes_.back().lines.count();
    }
    if (is_real) {
      const Shape& from = is_inverse_ && rank > 1 ? spectrum : input;
      real_.emplace(
          RealPass{RealFft<T>(signal[last]), Lines(signal, last, from, context.output_shape())});
      work_size = std::max(work_size, real_->fft.work_size());
      nanos_ += real_->fft.nanos() * real_->lines.count();
    }
    work_ = WorkerScratch(context, work_size, sizeof(Value));
    scratch_.Add(static_cast<int64_t>(work_.bytes()), 1);
    if (is_real && is_inverse_ && rank > 1)
      spectrum_at_ = scratch_.Add(spectrum.num_elements(), sizeof(Value));
  }

  KernelNeeds needs() const { return {nanos_, scratch_.bytes()}; }

  void operator()(const RunArgs& args) const {
    const Value* source = args.in<Value>(0);
    Value* const spectrum =
        real_ && is_inverse_ ? PartAt<Value>(args.scratch, spectrum_at_) : args.out<Value>();
    if (real_ && !is_inverse_) {
      real_->lines.For(
          args.parallel, real_->fft.nanos(), [&](int64_t from, int64_t to, int worker) {
            real_->fft.Forward(args.in<T>(0) + from, work_.Of<Value>(args, worker), spectrum + to);
          });
      source = spectrum;
    }
    for (const ComplexPass& pass : passes_) {
      pass.lines.For(args.parallel, pass.fft.nanos(), [&](int64_t from, int64_t to, int worker) {
        TransformLine(pass, source + from, work_.Of<Value>(args, worker), spectrum + to);
      });
      source = spectrum;
    }
    if (real_ && is_inverse_) {
      real_->lines.For(
          args.parallel, real_->fft.nanos(), [&](int64_t from, int64_t to, int worker) {
            real_->fft.Inverse(source + from, work_.Of<Value>(args, worker), args.out<T>() + to);
          });
    }
  }

 private:
  struct ComplexPass {
    Fft<T> fft;
    Lines lines;
  };
  struct RealPass {
    RealFft<T> fft;
    Lines lines;
  };

  // The inverse is the forward transform, read backward from its first value and scaled.
  void TransformLine(const ComplexPass& pass, const Value* from, Value* work, Value* to) const {
    const auto [length, from_stride, to_stride] = pass.lines.along();
    for (int64_t k = 0; k < length; ++k) work[k] = from[k * from_stride];
    const Value* const result = pass.fft.Forward(work);
    const T scale = is_inverse_ ? 1 / static_cast<T>(length) : 1;
    for (int64_t k = 0; k < length; ++k)
      to[k * to_stride] = result[is_inverse_ && k > 0 ? length - k : k] * scale;
  }

  bool is_inverse_;
  std::vector<ComplexPass> passes_;
  std::optional<RealPass> real_;
  double nanos_ = 0;
  WorkerScratch work_;
  ScratchLayout scratch_;
  size_t spectrum_at_ = 0;
};

absl::StatusOr<KernelPtr> PrepareTransform(PrepareContext& context, Direction direction, int rank) {
  Shape signal = context.shape(0);
  for (int i = 0; i < rank; ++i) {
    int64_t& length = signal[signal.rank() - rank + i];
    if (context.num_inputs() > 1) length = context.ints(1)[i];
    RETURN_IF_ERROR(CheckFftLength(length));
  }
  const auto kernel_of = [](auto transform) {
    const KernelNeeds needs = transform.needs();
    return MakeKernel(needs, std::move(transform));
  };
  const bool is_single =
      context.dtype(0) == DType::kFloat32 || context.dtype(0) == DType::kComplex64;
  return is_single ? kernel_of(Transform<float>(context, direction, rank, signal))
                   : kernel_of(Transform<double>(context, direction, rank, signal));
}

template <Direction kDirection, int kRank>
constexpr OpDef ComplexTransform(std::string_view name, std::string_view inputs = "input: Tcomplex",
                                 std::string_view outputs = "output: Tcomplex",
                                 std::string_view attrs = "Tcomplex: complex = complex64") {
  return {.name = name,
          .inputs = inputs,
          .outputs = outputs,
          .attrs = attrs,
          .infer = [](InferContext& context) { return InferTransform(context, kDirection, kRank); },
          .prepare =
              [](PrepareContext& context) { return PrepareTransform(context, kDirection, kRank); }};
}

template <Direction kDirection, int kRank>
constexpr OpDef RealTransform(std::string_view name) {
  constexpr bool kIsForward = kDirection == Direction::kForward;
  return ComplexTransform<kDirection, kRank>(
      name,
      kIsForward ? "input: Treal, fft_length: known int32"
                 : "input: Tcomplex, fft_length: known int32",
      kIsForward ? "output: Tcomplex" : "output: Treal",
      "Treal: float32|float64 = float32, Tcomplex: complex = complex64");
}

}  // namespace

constinit const OpDef kFFT = ComplexTransform<Direction::kForward, 1>("FFT");
constinit const OpDef kFFT2D = ComplexTransform<Direction::kForward, 2>("FFT2D");
constinit const OpDef kFFT3D = ComplexTransform<Direction::kForward, 3>("FFT3D");
constinit const OpDef kIFFT = ComplexTransform<Direction::kInverse, 1>("IFFT");
constinit const OpDef kIFFT2D = ComplexTransform<Direction::kInverse, 2>("IFFT2D");
constinit const OpDef kIFFT3D = ComplexTransform<Direction::kInverse, 3>("IFFT3D");

constinit const OpDef kRFFT = RealTransform<Direction::kForward, 1>("RFFT");
constinit const OpDef kRFFT2D = RealTransform<Direction::kForward, 2>("RFFT2D");
constinit const OpDef kRFFT3D = RealTransform<Direction::kForward, 3>("RFFT3D");
constinit const OpDef kIRFFT = RealTransform<Direction::kInverse, 1>("IRFFT");
constinit const OpDef kIRFFT2D = RealTransform<Direction::kInverse, 2>("IRFFT2D");
constinit const OpDef kIRFFT3D = RealTransform<Direction::kInverse, 3>("IRFFT3D");

}  // namespace tracefn::internal
