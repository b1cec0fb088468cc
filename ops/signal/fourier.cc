// The Fourier transforms over the last one, two or three axes, done an axis at a time.
#include <optional>
#include <variant>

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

  struct Offsets {
    int64_t from = 0;
    int64_t to = 0;
  };

  // Calls body(lines, worker) in parallel, with up to `at_once` of them each time.
  void For(Parallel parallel, double nanos_each, int64_t at_once,
           absl::FunctionRef<void(std::span<const Offsets>, int)> body) const {
    parallel.ForRanges(count_, nanos_each, [&](int64_t begin, int64_t end, int worker) {
      absl::InlinedVector<Offsets, 16> lines;
      for (int64_t line = begin; line < end; ++line) {
        lines.push_back(OffsetsOf(line));
        if (std::ssize(lines) < at_once && line + 1 < end) continue;
        body(lines, worker);
        lines.clear();
      }
    });
  }

 private:
  Offsets OffsetsOf(int64_t line) const {
    Offsets offsets;
    for (const CopyAxis& axis : across_) {
      offsets.from += line % axis.size * axis.from_stride;
      offsets.to += line % axis.size * axis.to_stride;
      line /= axis.size;
    }
    return offsets;
  }

  CopyAxis along_;
  CopyAxes across_;
  int64_t count_;
};

// The transforms along one axis. The inverse is the forward transform between two conjugations,
// scaled. The lines of a real pass are contiguous.
template <typename T>
class Pass {
 public:
  using Value = std::complex<T>;

  Pass(Lines lines, bool is_real, bool is_inverse)
      : lines_(std::move(lines)),
        length_(lines_.along().size),
        is_real_(is_real),
        is_inverse_(is_inverse),
        fft_(ShortFfts<T>::Suits(length_) ? Method(ShortFfts<T>(length_))
             : is_real                    ? Method(RealFft<T>(length_))
                                          : Method(Fft<T>(length_))) {}

  int64_t work_size() const {
    return std::visit([](const auto& fft) { return fft.work_size(); }, fft_);
  }
  double nanos() const { return nanos_each() * lines_.count(); }

  void Run(const RunArgs& args, const WorkerScratch& work, const void* from, void* to) const {
    const auto* const short_ffts = std::get_if<ShortFfts<T>>(&fft_);
    lines_.For(
        args.parallel, nanos_each(), short_ffts != nullptr ? short_ffts->lanes() : 1,
        [&](Batch lines, int worker) {
          std::visit(
              [&](const auto& fft) { Run(fft, lines, from, work.Of<Value>(args, worker), to); },
              fft_);
        });
  }

 private:
  using Method = std::variant<ShortFfts<T>, RealFft<T>, Fft<T>>;
  using Batch = std::span<const Lines::Offsets>;

  double nanos_each() const {
    return std::visit([](const auto& fft) { return fft.nanos(); }, fft_);
  }
  T sign() const { return is_inverse_ ? -1 : 1; }
  T factor() const { return is_inverse_ ? 1 / static_cast<T>(length_) : 1; }

  void Run(const Fft<T>& fft, Batch lines, const void* source, Value* work, void* target) const {
    const Value* const from = static_cast<const Value*>(source) + lines[0].from;
    Value* const to = static_cast<Value*>(target) + lines[0].to;
    const auto [length, from_stride, to_stride] = lines_.along();
    if (from_stride != 1) {
      for (int64_t k = 0; k < length; ++k) work[k] = from[k * from_stride];
    }
    fft.kernels().scale(from_stride == 1 ? from : work, {1, sign()}, length, work);
    Value* const result = fft.Forward(work);
    fft.kernels().scale(result, {factor(), sign() * factor()}, length,
                        to_stride == 1 ? to : result);
    if (to_stride != 1) {
      for (int64_t k = 0; k < length; ++k) to[k * to_stride] = result[k];
    }
  }

  void Run(const RealFft<T>& fft, Batch lines, const void* source, Value* work,
           void* target) const {
    const auto [from, to] = lines[0];
    if (is_inverse_) {
      fft.Inverse(static_cast<const Value*>(source) + from, work, static_cast<T*>(target) + to);
    } else {
      fft.Forward(static_cast<const T*>(source) + from, work, static_cast<Value*>(target) + to);
    }
  }

  void Run(const ShortFfts<T>& ffts, Batch lines, const void* source, Value* work,
           void* target) const {
    const int64_t lanes = ffts.lanes();
    T* const planes = reinterpret_cast<T*>(work);
    std::fill_n(planes, 2 * length_ * lanes, T{0});
    for (size_t lane = 0; lane < lines.size(); ++lane)
      ReadLane(source, lines[lane].from, planes + lane, lanes);
    const T* const result = ffts.Forward(planes);
    for (size_t lane = 0; lane < lines.size(); ++lane)
      WriteLane(result + lane, lanes, target, lines[lane].to);
  }

  // The lane starts as zeros.
  void ReadLane(const void* source, int64_t first, T* re, int64_t lanes) const {
    T* const im = re + length_ * lanes;
    if (is_real_ && !is_inverse_) {
      for (int64_t k = 0; k < length_; ++k)
        re[k * lanes] = static_cast<const T*>(source)[first + k];
      return;
    }
    const Value* const from = static_cast<const Value*>(source) + first;
    if (!is_real_) {
      for (int64_t k = 0, stride = lines_.along().from_stride; k < length_; ++k) {
        re[k * lanes] = from[k * stride].real();
        im[k * lanes] = sign() * from[k * stride].imag();
      }
      return;
    }
    // The spectrum of a real signal is symmetric, so a bin that is its own mirror is real.
    re[0] = from[0].real();
    for (int64_t k = 1, mirror = length_ - 1; k <= mirror; ++k, --mirror) {
      re[k * lanes] = re[mirror * lanes] = from[k].real();
      if (k == mirror) break;
      im[k * lanes] = -from[k].imag();
      im[mirror * lanes] = from[k].imag();
    }
  }

  void WriteLane(const T* re, int64_t lanes, void* target, int64_t first) const {
    const T* const im = re + length_ * lanes;
    const T scale = factor();
    if (is_real_ && is_inverse_) {
      for (int64_t k = 0; k < length_; ++k)
        static_cast<T*>(target)[first + k] = re[k * lanes] * scale;
      return;
    }
    Value* const to = static_cast<Value*>(target) + first;
    const int64_t bins = is_real_ ? length_ / 2 + 1 : length_;
    for (int64_t k = 0, stride = lines_.along().to_stride; k < bins; ++k) {
      to[k * stride] = {re[k * lanes] * scale, im[k * lanes] * (sign() * scale)};
    }
    if (!is_real_) return;
    to[0].imag(0);
    if (length_ % 2 == 0) to[bins - 1].imag(0);
  }

  Lines lines_;
  int64_t length_;
  bool is_real_;
  bool is_inverse_;
  Method fft_;
};

// A real transform has its real pass along the last axis: first if it is forward, and else last.
// The complex passes work on the spectrum, which is the output or else lies in scratch memory.
template <typename T>
class Transform {
 public:
  Transform(const PrepareContext& context, Direction direction, int rank, const Shape& signal) {
    const bool is_inverse = direction == Direction::kInverse;
    const bool is_real = context.num_inputs() > 1;
    const Shape& input = context.shape(0);
    const int last = input.rank() - 1;
    Shape spectrum = signal;
    if (is_real) spectrum[last] = signal[last] / 2 + 1;
    const auto add = [&](bool real_pass, int axis) {
      passes_.emplace_back(
          Lines(real_pass ? signal : spectrum, axis, passes_.empty() ? input : spectrum,
                real_pass ? context.output_shape() : spectrum),
          real_pass, is_inverse);
    };
    if (is_real && !is_inverse) add(true, last);
    for (int axis = last - rank + 1; axis < input.rank() - is_real; ++axis) add(false, axis);
    if (is_real && is_inverse) add(true, last);

    int64_t work_size = 0;
    for (const Pass<T>& pass : passes_) {
      work_size = std::max(work_size, pass.work_size());
      nanos_ += pass.nanos();
    }
    work_ = WorkerScratch(context, work_size, sizeof(std::complex<T>));
    scratch_.Add(static_cast<int64_t>(work_.bytes()), 1);
    if (is_real && is_inverse && rank > 1) {
      spectrum_at_ = scratch_.Add(spectrum.num_elements(), sizeof(std::complex<T>));
    }
  }

  KernelNeeds needs() const { return {nanos_, scratch_.bytes()}; }

  void operator()(const RunArgs& args) const {
    const void* from = args.inputs[0];
    for (const Pass<T>& pass : passes_) {
      void* const to =
          spectrum_at_ && &pass != &passes_.back() ? args.scratch + *spectrum_at_ : args.outputs[0];
      pass.Run(args, work_, from, to);
      from = to;
    }
  }

 private:
  std::vector<Pass<T>> passes_;
  double nanos_ = 0;
  WorkerScratch work_;
  ScratchLayout scratch_;
  std::optional<size_t> spectrum_at_;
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
