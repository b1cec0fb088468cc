// DecodeWav, for 16-bit PCM. The bytes are untrusted.
#include <algorithm>

#include "tracefn/ops/signal/signal_ops.h"
#include "tracefn/ops/simd/signal.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr int64_t kAsInFile = -1;

// The caller checks that the bytes are there.
int64_t LittleEndian(std::string_view bytes, size_t at, size_t size) {
  int64_t value = 0;
  for (size_t i = 0; i < size; ++i) value |= int64_t{static_cast<uint8_t>(bytes[at + i])} << 8 * i;
  return value;
}

// The contents of the first chunk called `name`.
absl::StatusOr<std::string_view> FindChunk(std::string_view chunks, std::string_view name) {
  constexpr size_t kHeader = 8;
  while (chunks.size() >= kHeader) {
    const bool is_wanted = chunks.starts_with(name);
    const auto size = static_cast<size_t>(LittleEndian(chunks, 4, 4));
    chunks.remove_prefix(kHeader);
    if (size > chunks.size()) {
      return InvalidArgument("WAV data too short: a chunk claims {} bytes, but {} remain", size,
                             chunks.size());
    }
    if (is_wanted) return chunks.substr(0, size);
    chunks.remove_prefix(size);
    // A chunk of odd size should be padded with a zero, but not every writer does that.
    if (size % 2 != 0 && chunks.starts_with('\0')) chunks.remove_prefix(1);
  }
  return InvalidArgument("No '{}' chunk found in WAV", name);
}

struct Wav {
  int64_t channels;
  int32_t sample_rate;
  std::string_view data;

  int64_t samples() const { return std::ssize(data) / (2 * channels); }
  float At(int64_t sample, int64_t channel) const {
    return static_cast<int16_t>(LittleEndian(data, 2 * (sample * channels + channel), 2)) *
           0x1p-15F;
  }
};

absl::StatusOr<Wav> ParseWav(std::string_view file) {
  if (file.size() < 12 || !file.starts_with("RIFF") || file.substr(8, 4) != "WAVE") {
    return InvalidArgument("Header mismatch: a WAV file starts with RIFF, a size and WAVE");
  }
  ASSIGN_OR_RETURN(const std::string_view format, FindChunk(file.substr(12), "fmt "));
  if (format.size() < 16) {
    return InvalidArgument("Bad format chunk size for WAV: expected at least 16, but got {}",
                           format.size());
  }
  const int64_t encoding = LittleEndian(format, 0, 2);
  const int64_t channels = LittleEndian(format, 2, 2);
  const int64_t rate = LittleEndian(format, 4, 4);
  const int64_t bytes_per_second = LittleEndian(format, 8, 4);
  const int64_t bytes_per_sample = LittleEndian(format, 12, 2);
  const int64_t bits = LittleEndian(format, 14, 2);
  if (encoding != 1)
    return InvalidArgument("Bad audio format for WAV: expected 1 (PCM), but got {}", encoding);
  if (bits != 16) return InvalidArgument("Can only read 16-bit WAV files, but got {} bits", bits);
  // This also keeps the rate within 31 bits.
  if (channels == 0 || bytes_per_sample != 2 * channels ||
      bytes_per_second != bytes_per_sample * rate) {
    return InvalidArgument(
        "Bad WAV header: {} channels at {} Hz, with {} bytes per sample and {} per second",
        channels, rate, bytes_per_sample, bytes_per_second);
  }
  ASSIGN_OR_RETURN(const std::string_view data, FindChunk(file.substr(12), "data"));
  return Wav{channels, static_cast<int32_t>(rate), data};
}

absl::Status InferDecodeWav(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(0), 0, "contents"));
  Dims dims;
  for (const std::string_view name : {"desired_samples", "desired_channels"}) {
    const int64_t size = context.attr<int64_t>(name);
    if (size < kAsInFile) return InvalidArgument("{} must be at least -1, but is {}", name, size);
    dims.push_back(size == kAsInFile ? kUnknown : size);
  }
  context.set_shape(0, std::move(dims));
  ASSIGN_OR_RETURN(const Shape scalar, MergeShapes(context.shape(0), {}));
  context.set_shape(1, scalar);
  return absl::OkStatus();
}

// Samples that the file lacks are silent, and channels that it lacks repeat its last one.
absl::StatusOr<KernelPtr> PrepareDecodeWav(PrepareContext& context) {
  const Shape& desired = context.output_shape();
  return MakeKernel({.nanos = 2000}, [desired](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const Wav wav, ParseWav(*args.in<std::string>(0)));
    const int64_t present = wav.samples();
    const int64_t samples = IsKnown(desired[0]) ? desired[0] : present;
    const int64_t channels = IsKnown(desired[1]) ? desired[1] : wav.channels;
    ASSIGN_OR_RETURN(void* const audio, args.Allocate(0, {samples, channels}));
    float* out = static_cast<float*>(audio);
    const int64_t taken = std::min(samples, present);
    if (channels == wav.channels) {
      ActiveSignalKernels().decode_samples(wav.data.data(), taken * channels, out);
      out += taken * channels;
    } else {
      for (int64_t sample = 0; sample < taken; ++sample) {
        for (int64_t c = 0; c < channels; ++c)
          *out++ = wav.At(sample, std::min(c, wav.channels - 1));
      }
    }
    std::fill(out, static_cast<float*>(audio) + samples * channels, 0.0F);
    ASSIGN_OR_RETURN(void* const rate, args.Allocate(1, {}));
    *static_cast<int32_t*>(rate) = wav.sample_rate;
    return absl::OkStatus();
  });
}

}  // namespace

constinit const OpDef kDecodeWav = {
    .name = "DecodeWav",
    .inputs = "contents: string",
    .outputs = "audio: float32, sample_rate: int32",
    .attrs = "desired_channels: int = -1, desired_samples: int = -1",
    .traits = kSizesOutputs,
    .infer = InferDecodeWav,
    .prepare = PrepareDecodeWav};

}  // namespace tracefn::internal
