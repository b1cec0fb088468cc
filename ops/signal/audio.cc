// Spectrograms and mel-frequency cepstral coefficients. As in TensorFlow, both are computed in
// double precision: a logarithm would magnify the rounding of quiet bins.
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/pool/staging.h"
#include "tracefn/ops/signal/fft.h"
#include "tracefn/ops/signal/signal_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/metered.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<int64_t> CountAttr(const OpContext& context, std::string_view name, int64_t least) {
  const int64_t count = context.attr<int64_t>(name);
  if (count >= least && count <= std::numeric_limits<int32_t>::max()) return count;
  return InvalidArgument("{} must be at least {} and fit in 32 bits, but is {}", name, least,
                         count);
}

int64_t FftLengthFor(int64_t window_size) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(window_size)));
}

absl::Status InferSpectrogram(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 2, "input"));
  ASSIGN_OR_RETURN(const int64_t window, CountAttr(context, "window_size", 2));
  ASSIGN_OR_RETURN(const int64_t stride, CountAttr(context, "stride", 1));
  const Shape input = WithRank(context.shape(0), 2);
  int64_t frames = kUnknown;
  if (IsKnown(input[0])) frames = input[0] < window ? 0 : (input[0] - window) / stride + 1;
  context.set_shape({input[1], frames, FftLengthFor(window) / 2 + 1});
  return absl::OkStatus();
}

std::vector<double> PeriodicHann(int64_t size) {
  std::vector<double> window(size);
  for (int64_t i = 0; i < size; ++i) {
    window[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(i) /
                                     static_cast<double>(size));
  }
  return window;
}

absl::StatusOr<KernelPtr> PrepareSpectrogram(PrepareContext& context) {
  using Value = std::complex<double>;
  const int64_t size = context.attr<int64_t>("window_size");
  const int64_t stride = context.attr<int64_t>("stride");
  const bool squared = context.attr<bool>("magnitude_squared");
  const int64_t channels = context.output_shape()[0];
  const int64_t frames = context.output_shape()[1];
  const int64_t bins = context.output_shape()[2];
  const int64_t length = FftLengthFor(size);
  RETURN_IF_ERROR(CheckFftLength(length));
  RealFft<double> fft(length);
  // The transform's work, the frame, and the spectrum.
  const WorkerScratch scratch(context, bins + fft.work_size() + length / 2, sizeof(Value));
  const double nanos = fft.nanos() + 0.4 * static_cast<double>(length);
  const SignalKernels* const kernels = &ActiveSignalKernels();
  return MakeKernel(
      {nanos * static_cast<double>(channels * frames), scratch.bytes()},
      [=, fft = std::move(fft), window = PeriodicHann(size)](const RunArgs& args) {
        args.parallel.ForRanges(
            channels * frames, nanos, [&](int64_t begin, int64_t end, int worker) {
              Value* const work = scratch.Of<Value>(args, worker);
              auto* const frame = reinterpret_cast<double*>(work + fft.work_size());
              Value* const spectrum = work + fft.work_size() + length / 2;
              std::fill(frame + size, frame + length, 0.0);
              for (int64_t row = begin; row < end; ++row) {
                const float* const in =
                    args.in<float>(0) + row % frames * stride * channels + row / frames;
                if (channels == 1) {
                  kernels->apply_window(in, window.data(), size, frame);
                } else {
                  for (int64_t i = 0; i < size; ++i) frame[i] = in[i * channels] * window[i];
                }
                fft.Forward(frame, work, spectrum);
                kernels->powers(spectrum, squared, bins, args.out<float>() + row * bins);
              }
            });
      });
}

absl::Status InferMfcc(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 3, "spectrogram"));
  RETURN_IF_ERROR(CheckRank(context.shape(1), 0, "sample_rate"));
  ASSIGN_OR_RETURN(const int64_t count, CountAttr(context, "dct_coefficient_count", 1));
  RETURN_IF_ERROR(CountAttr(context, "filterbank_channel_count", count).status());
  const float lower = context.attr<float>("lower_frequency_limit");
  const float upper = context.attr<float>("upper_frequency_limit");
  if (!(lower >= 0 && upper > lower)) {
    return InvalidArgument(
        "lower_frequency_limit must be at least 0 and below upper_frequency_limit, but they are {} "
        "and {}",
        lower, upper);
  }
  const Shape input = WithRank(context.shape(0), 3);
  context.set_shape({input[0], input[1], count});
  return absl::OkStatus();
}

double MelOf(double hertz) { return 1127 * std::log1p(hertz / 700); }

// Triangular bands, evenly spaced in mels, each reaching to the peaks of its neighbours. The two
// frequency limits count as peaks too, so band b has peak b + 1.
struct MelFilters {
  int64_t first_bin = 0;
  int64_t bins = 0;
  MeteredVector<WeightedRun> bands;  // among those bins
  MeteredVector<double> weights;
};

absl::StatusOr<MelFilters> MakeMelFilters(const PrepareContext& context, int64_t bands) {
  const int64_t bins = context.shape(0)[2];
  const int64_t rate = context.ints(1)[0];
  if (rate <= 0) return InvalidArgument("sample_rate must be positive, but is {}", rate);
  if (bins < 2)
    return InvalidArgument("The spectrogram must have at least 2 bins, but has {}", bins);
  const double lower = context.attr<float>("lower_frequency_limit");
  const double upper = context.attr<float>("upper_frequency_limit");
  const double bin_hertz = 0.5 * static_cast<double>(rate) / static_cast<double>(bins - 1);
  if (upper / bin_hertz >= static_cast<double>(bins)) {
    return InvalidArgument("upper_frequency_limit {} is above half the sample_rate {}", upper,
                           rate);
  }
  const double spacing = (MelOf(upper) - MelOf(lower)) / static_cast<double>(bands + 1);
  MelFilters filters;
  filters.first_bin = std::min(bins, static_cast<int64_t>(1.5 + lower / bin_hertz));
  std::vector<double> positions;  // by bin, in peaks
  for (int64_t bin = filters.first_bin; bin <= static_cast<int64_t>(upper / bin_hertz); ++bin) {
    positions.push_back((MelOf(static_cast<double>(bin) * bin_hertz) - MelOf(lower)) / spacing);
  }
  filters.bins = std::ssize(positions);
  int64_t first = 0;
  for (int64_t band = 0; band < bands; ++band) {
    const auto peak = static_cast<double>(band + 1);
    while (first < filters.bins && positions[first] < peak - 1) ++first;
    WeightedRun run = {first, 0, std::ssize(filters.weights)};
    for (; first + run.count < filters.bins && positions[first + run.count] < peak + 1;
         ++run.count) {
      filters.weights.push_back(1 - std::abs(positions[first + run.count] - peak));
    }
    filters.bands.push_back(run);
  }
  return filters;
}

// The first `count` rows of the DCT-II.
MeteredVector<double> Cosines(int64_t count, int64_t bands) {
  const auto n = static_cast<double>(bands);
  MeteredVector<double> cosines(count * bands);
  for (int64_t i = 0; i < count * bands; ++i) {
    const int64_t row = i / bands;
    const double angle =
        std::numbers::pi / n * static_cast<double>(row) * (static_cast<double>(i % bands) + 0.5);
    cosines[i] = std::sqrt(2 / n) * std::cos(angle);
  }
  return cosines;
}

absl::StatusOr<KernelPtr> PrepareMfcc(PrepareContext& context) {
  static constexpr double kQuietest = 1e-12;
  const int64_t frames = context.shape(0).Product(0, 2);
  const int64_t bins = context.shape(0)[2];
  const int64_t bands = context.attr<int64_t>("filterbank_channel_count");
  const int64_t count = context.output_shape()[2];
  RETURN_IF_ERROR(CheckAllocatable(DType::kFloat64, {count, bands}));
  RETURN_IF_ERROR(CheckAllocatable(DType::kUInt8, {bins + 2 * bands, sizeof(WeightedRun)}));
  ASSIGN_OR_RETURN(MelFilters filters, MakeMelFilters(context, bands));
  MeteredVector<WeightedRun> rows(count);
  for (int64_t i = 0; i < count; ++i) rows[i] = {0, bands, i * bands};
  const WorkerScratch scratch(context, filters.bins + bands + count, sizeof(double));
  const auto nanos = 0.125 * static_cast<double>(8 * filters.bins + (32 + count) * bands);
  const SignalKernels* const kernels = &ActiveSignalKernels();
  return MakeKernel(
      {nanos * static_cast<double>(frames), scratch.bytes()},
      [=, filters = std::move(filters), rows = std::move(rows),
       cosines = Cosines(count, bands)](const RunArgs& args) {
        args.parallel.ForRanges(frames, nanos, [&](int64_t begin, int64_t end, int worker) {
          double* const magnitudes = scratch.Of<double>(args, worker);
          double* const energies = magnitudes + filters.bins;
          double* const coefficients = energies + bands;
          for (int64_t frame = begin; frame < end; ++frame) {
            kernels->square_roots(args.in<float>(0) + frame * bins + filters.first_bin,
                                  filters.bins, magnitudes);
            kernels->weighted_sums(magnitudes, filters.weights.data(), filters.bands, energies);
            kernels->logarithms(energies, kQuietest, bands);
            kernels->weighted_sums(energies, cosines.data(), rows, coefficients);
            std::copy_n(coefficients, count, args.out<float>() + frame * count);
          }
        });
      });
}

}  // namespace

constinit const OpDef kAudioSpectrogram = {
    .name = "AudioSpectrogram",
    .inputs = "input: float32",
    .outputs = "spectrogram: float32",
    .attrs = "window_size: int, stride: int, magnitude_squared: bool = false",
    .infer = InferSpectrogram,
    .prepare = PrepareSpectrogram};

constinit const OpDef kMfcc = {
    .name = "Mfcc",
    .inputs = "spectrogram: float32, sample_rate: known int32",
    .outputs = "output: float32",
    .attrs =
        "upper_frequency_limit: float = 4000, lower_frequency_limit: float = 20, "
        "filterbank_channel_count: int = 40, dct_coefficient_count: int = 13",
    .infer = InferMfcc,
    .prepare = PrepareMfcc};

}  // namespace tracefn::internal
