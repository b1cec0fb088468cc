#include <cmath>
#include <numbers>

#include "tracefn/ops/simd/signal.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using Values = std::vector<std::complex<double>>;

Values RandomValues(int64_t count, bool is_real) {
  const Array parts = RandomArray(DType::kFloat32, {2 * count}, 1);
  const std::span<const float> x = parts.elements<float>();
  Values values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = {x[2 * i], is_real ? 0 : x[2 * i + 1]};
  return values;
}

// By the definition, over the last `rank` axes.
Values Dft(Values values, const Shape& shape, int rank) {
  using Wide = std::complex<long double>;
  for (int axis = shape.rank() - rank; axis < shape.rank(); ++axis) {
    const int64_t n = shape[axis];
    const int64_t stride = shape.Product(axis + 1, shape.rank());
    std::vector<Wide> roots(n);
    for (int64_t j = 0; j < n; ++j)
      roots[j] = std::polar(1.0L, -2 * std::numbers::pi_v<long double> * j / n);
    std::vector<Wide> sums(values.size());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const int64_t k = i / stride % n;
      for (int64_t j = 0; j < n; ++j)
        sums[i] += Wide(values[i + (j - k) * stride]) * roots[j * k % n];
    }
    values = Values(sums.begin(), sums.end());
  }
  return values;
}

// `values` of shape `from`, cut to shape `to` or padded to it with sevens.
template <typename T>
Array Fit(const Values& values, const Shape& from, const Shape& to) {
  Array array(kDTypeOf<T>, to);
  for (int64_t i = 0; i < array.size(); ++i) {
    int64_t source = 0;
    bool is_inside = true;
    for (int axis = 0; axis < to.rank(); ++axis) {
      const int64_t index = i / to.Product(axis + 1, to.rank()) % to[axis];
      is_inside = is_inside && index < from[axis];
      source = source * from[axis] + index;
    }
    const std::complex<double> value = is_inside ? values[source] : 7;
    if constexpr (std::is_floating_point_v<T>) {
      array.mutable_elements<T>()[i] = static_cast<T>(value.real());
    } else {
      array.mutable_elements<T>()[i] = T(value);
    }
  }
  return array;
}

// The first axis is a batch. The real transforms get more input than they need.
template <typename T>
void ExpectTransforms(const Shape& shape) {
  using C = std::complex<T>;
  SCOPED_TRACE(ToString(shape));
  const int rank = shape.rank() - 1;
  const std::string name = rank == 1 ? "FFT" : fmt::format("FFT{}D", rank);
  const Tolerance inverse = {.absolute = 20 * std::numeric_limits<T>::epsilon()};
  const Tolerance forward = {.absolute = inverse.absolute * std::sqrt(shape.Product(1, rank + 1))};
  const Values values = RandomValues(shape.num_elements(), false);
  const Array signal = Fit<C>(values, shape, shape);
  const Array spectrum = Fit<C>(Dft(values, shape, rank), shape, shape);
  ExpectOp(name, {}, {signal}, {spectrum}, forward);
  ExpectOp("I" + name, {}, {spectrum}, {signal}, inverse);

  Shape half = shape;
  half[rank] = shape[rank] / 2 + 1;
  Shape larger = shape;
  for (int axis = 1; axis <= rank; ++axis) larger[axis] += axis;
  const Values reals = RandomValues(shape.num_elements(), true);
  const Values bins = Dft(reals, shape, rank);
  const Array lengths = MakeIndexArray(DType::kInt32, {rank}, std::span(shape.dims()).subspan(1));
  const Attrs types = {{"Treal", kDTypeOf<T>}, {"Tcomplex", kDTypeOf<C>}};
  ExpectOp("R" + name, types, {Fit<T>(reals, shape, larger), lengths}, {Fit<C>(bins, shape, half)},
           forward);
  ExpectOp("IR" + name, types, {Fit<C>(bins, shape, larger), lengths},
           {Fit<T>(reals, shape, shape)}, inverse);
}

TEST(Fourier, MatchesTheDefinition) {
  std::vector<Shape> shapes = {{2, 97},     {1, 360},   {2, 202},      {9, 512},
                               {2, 7, 12},  {1, 6, 1},  {2, 4, 3, 11}, {1, 5, 8, 6},
                               {1, 32, 18}, {1, 75, 3}, {37, 12}};
  for (int64_t length = 1; length <= 20; ++length) shapes.push_back({3, length});
  for (const int64_t length : {25, 32, 50, 64, 81, 400}) shapes.push_back({2, length});
  ForEachSimdTarget([&] {
    for (const Shape& shape : shapes) {
      ExpectTransforms<float>(shape);
      ExpectTransforms<double>(shape);
    }
  });
}

Array Complexes(std::initializer_list<std::complex<float>> values) {
  return MakeArray<std::complex<float>>({static_cast<int64_t>(values.size())}, values);
}

TEST(Fourier, TheInverseOfARealTransformIgnoresImpossibleParts) {
  ExpectOp("IRFFT", {}, {Complexes({{4, 5}, {2, 9}}), Parse("int32 [2]")},
           {Parse("float32 [3 1]")});
  ExpectOp("IRFFT", {}, {Complexes({{3, 5}, 0}), Parse("int32 [3]")}, {Parse("float32 [1 1 1]")});
}

TEST(Fourier, EmptyAndBadInput) {
  ExpectOp("RFFT", {}, {Parse("float32 [1]"), Parse("int32 [0]")}, {Complexes({})});
  ExpectOp("FFT", {}, {Complexes({})}, {Complexes({})});
  ExpectOpFails("FFT2D", {}, {Complexes({1})}, "input");
  ExpectOpFails("IRFFT", {}, {Complexes({1, 2}), Parse("int32 [4]")}, "at least 3 but got: 2");
  ExpectCases({
      {"RFFT", {"float32 [1]", "int32 [2]"}, Fails("at least 2 but got: 1")},
      {"RFFT", {"float32 [1]", "int32 [-1]"}, Fails("fft_length[0] must be >= 0")},
      {"RFFT", {"float32 [1]", "int32 [1 1]"}, Fails("fft_length must have shape [1]")},
      {"RFFT", {"float64 [1]", "int32 [1]"}, Fails("one precision")},
  });
}

TEST(Complex, Parts) {
  const Array z = Complexes({{3, 4}, {-3e30F, -4e30F}, {-1, 0}, {INFINITY, NAN}});
  const Array real = Parse("float32 [3 -3e30 -1 inf]");
  const Array imag = Parse("float32 [4 -4e30 0 nan]");
  ExpectOp("Complex", {}, {real, imag}, {z});
  ExpectOp("Complex", {}, {Parse("float32 1"), Parse("float32 [2 3]")},
           {Complexes({{1, 2}, {1, 3}})});
  ExpectOp("Real", {}, {z}, {real});
  ExpectOp("Imag", {}, {z}, {imag});
  ExpectOp("Conj", {}, {Complexes({{3, 4}})}, {Complexes({{3, -4}})});
  ExpectOp("ComplexAbs", {}, {z}, {Parse("float32 [5 5e30 1 inf]")}, {.relative = 1e-6});
  ExpectOp("Angle", {}, {z}, {Parse("float32 [0.9272952 -2.2142975 3.1415927 nan]")},
           {.relative = 1e-6});
  ExpectOpFails("Real", {{"Tout", DType::kFloat64}}, {z}, "one precision");

  const Values values = RandomValues(300, false);
  Array angles(DType::kFloat64, {300});
  std::ranges::transform(values, angles.mutable_elements<double>().begin(),
                         [](auto value) { return std::arg(value); });
  ExpectOp("Angle", {{"Tout", DType::kFloat64}}, {Fit<std::complex<double>>(values, {300}, {300})},
           {angles}, {.relative = 1e-15});
}

TEST(Complex, AbsIsHypotInEveryLane) {
  constexpr float kParts[] = {0, -3, 4, 1e-42F, 1e-30F, 1e30F, 3e38F, -INFINITY, NAN};
  std::vector<std::complex<float>> values;
  std::vector<float> expected;
  for (const float real : kParts) {
    for (const float imag : kParts) {
      values.emplace_back(real, imag);
      expected.push_back(std::hypot(real, imag));
    }
  }
  const Shape shape = {std::ssize(values)};
  ForEachSimdTarget([&] {
    ExpectOp("ComplexAbs", {}, {MakeArray<std::complex<float>>(shape, values)},
             {MakeArray<float>(shape, expected)}, {.relative = 2e-7});
  });
}

TEST(Complex, Functions) {
  const Array z = Complexes({{3, 4}});
  const std::pair<const char*, std::complex<float>> cases[] = {
      {"Cos", {-27.034946F, -3.8511533F}},
      {"Cosh", {-6.580663F, -7.5815527F}},
      {"Exp", {-13.128783F, -15.200784F}},
      {"Log", {1.6094379F, 0.9272952F}},
      {"Rsqrt", {0.4F, -0.2F}},
      {"Sigmoid", {1.0320722F, -0.0401955F}},
      {"Sign", {0.6F, 0.8F}},
      {"Sin", {3.853738F, -27.016813F}},
      {"Sinh", {-6.54812F, -7.6192317F}},
      {"Sqrt", {2, 1}},
      {"Tan", {-0.0001873462F, 0.999356F}},
      {"Tanh", {1.0007095F, 0.004908258F}}};
  for (const auto& [op, value] : cases)
    ExpectOp(op, {}, {z}, {Complexes({value})}, {.relative = 1e-6, .absolute = 1e-6});
  ExpectOp("Pow", {}, {Complexes({{3, 4}, 0}), Complexes({2, 0})}, {Complexes({{-7, 24}, 1})},
           {.absolute = 1e-5});
}

// Three samples of two channels at 8000 Hz, behind a chunk of odd size.
const std::string& WavFile() {
  using namespace std::string_literals;
  static const std::string file =
      "RIFF\x3a\0\0\0WAVEfmt \x10\0\0\0\1\0\2\0\x40\x1f\0\0\0\x7d\0\0\4\0\x10\0"
      "LIST\1\0\0\0x\0data\x0c\0\0\0\0\x40\0\x80\0\x20\0\xc0\0\0\0\x10"s;
  return file;
}

TEST(DecodeWav, CutsAndPads) {
  const auto expect = [](int64_t samples, int64_t channels, std::string_view audio) {
    ExpectOp("DecodeWav", {{"desired_samples", samples}, {"desired_channels", channels}},
             {MakeScalar(WavFile())}, {Parse(audio), Parse("int32 8000")});
  };
  expect(-1, -1, "float32 [[0.5 -1] [0.25 -0.5] [0 0.125]]");
  expect(4, 1, "float32 [[0.5] [0.25] [0] [0]]");
  expect(1, 3, "float32 [[0.5 -1 -1]]");
  ExpectOpFails("DecodeWav", {{"desired_samples", -2}}, {MakeScalar(WavFile())}, "desired_samples");
}

TEST(DecodeWav, RefusesDamagedFiles) {
  for (size_t size = 0; size < WavFile().size(); ++size) {
    ExpectOpFails("DecodeWav", {}, {MakeScalar(WavFile().substr(0, size))}, "WAV");
  }
  const std::tuple<int, char, const char*> damages[] = {
      {0, 'X', "Header mismatch"}, {16, 4, "format chunk size"},
      {19, '\xff', "too short"},   {20, 3, "PCM"},
      {22, 0, "0 channels"},       {27, '\xff', "Bad WAV header"},
      {34, 8, "16-bit"},           {46, 'x', "No 'data' chunk"}};
  for (const auto& [at, byte, message] : damages) {
    std::string file = WavFile();
    file[at] = byte;
    ExpectOpFails("DecodeWav", {}, {MakeScalar(file)}, message);
  }
}

TEST(DecodeWav, DecodesSamplesInEveryLane) {
  std::string bytes = "x";  // so that the samples are not aligned
  std::vector<float> expected;
  for (int sample = -32768; sample < 32768; sample += 1771) {
    bytes += {static_cast<char>(sample & 255), static_cast<char>(sample >> 8)};
    expected.push_back(static_cast<float>(sample) / 32768);
  }
  ForEachSimdTarget([&] {
    std::vector<float> samples(expected.size());
    ActiveSignalKernels().decode_samples(bytes.data() + 1, std::ssize(samples), samples.data());
    EXPECT_EQ(samples, expected);
  });
}

TEST(AudioFeatures, ASpectrogramMatchesTheDefinition) {
  constexpr int64_t kWindow = 53;
  const Array audio = RandomArray(DType::kFloat32, {kWindow, 1}, 1, -1, 1);
  Values frame(64);
  for (int i = 0; i < kWindow; ++i) {
    frame[i] = audio.elements<float>()[i] * std::pow(std::sin(std::numbers::pi * i / kWindow), 2);
  }
  Values bins = Dft(frame, {64}, 1);
  for (auto& bin : bins) bin = std::abs(bin);
  ForEachSimdTarget([&] {
    ExpectOp("AudioSpectrogram", {{"window_size", kWindow}, {"stride", 1}}, {audio},
             {Fit<float>(bins, {1, 1, 64}, {1, 1, 33})}, {.relative = 1e-6});
  });
}

TEST(AudioFeatures, CepstraMatchTheDefinition) {
  constexpr int kBins = 129;
  constexpr int kBands = 11;
  constexpr double kBinHertz = 8000.0 / (kBins - 1);
  const Array power = RandomArray(DType::kFloat32, {1, 1, kBins}, 2, 0, 9);
  const auto mel = [](double hertz) { return std::log1p(hertz / 700); };
  Values cepstrum(kBands);
  for (int band = 0; band < kBands; ++band) {
    double energy = 0;
    for (int bin = 1; bin < kBins; ++bin) {
      const double peaks = (mel(bin * kBinHertz) - mel(20)) / (mel(4000) - mel(20)) * (kBands + 1);
      energy += std::max(0.0, 1 - std::abs(peaks - band - 1)) *
                std::sqrt(double{power.elements<float>()[bin]});
    }
    for (int i = 0; i < kBands; ++i) {
      cepstrum[i] += std::sqrt(2.0 / kBands) * std::log(energy) *
                     std::cos(std::numbers::pi / kBands * i * (band + 0.5));
    }
  }
  ForEachSimdTarget([&] {
    ExpectOp("Mfcc", {{"filterbank_channel_count", kBands}, {"dct_coefficient_count", kBands}},
             {power, Parse("int32 16000")}, {Fit<float>(cepstrum, {1, 1, kBands}, {1, 1, kBands})},
             {.relative = 1e-6});
  });
}

TEST(AudioFeatures, Cases) {
  const auto frames = [](int64_t window, int64_t stride, bool squared = false) {
    return Attrs{{"window_size", window}, {"stride", stride}, {"magnitude_squared", squared}};
  };
  const Tolerance close = {.relative = 1e-6, .absolute = 1e-6};
  const std::string stereo = "float32 [[9 9] [4 4] [4 0] [0 0] [8 4]]";
  const std::string power = "float32 [[[1 2 3 4 5 6 7 8 9] [0 0 0 0 0 0 0 0 0]]]";
  const Attrs bands = {{"filterbank_channel_count", 3}, {"dct_coefficient_count", 2}};
  ExpectCases({
      {"AudioSpectrogram",
       {stereo},
       Gives({"float32 [[[36 18 0] [36 36 36]] [[9 9 9] [9 9 9]]]"}, close),
       frames(3, 2, true)},
      {"AudioSpectrogram", {stereo}, Gives({"float32 [[[4 4]] [[4 4]]]"}, close), frames(2, 9)},
      {"AudioSpectrogram", {stereo}, Gives({"float32(2,0,5) []"}), frames(6, 1)},
      {"AudioSpectrogram", {stereo}, Fails("window_size"), frames(1, 1)},
      {"AudioSpectrogram", {stereo}, Fails("stride"), frames(2, 0)},
      {"Mfcc",
       {power, "int32 8000"},
       Gives({"float32 [[[2.8698213 -1.0141028] [-67.6819 0]]]"}, close),
       bands},
      {"Mfcc", {power, "int32 0"}, Fails("sample_rate")},
      {"Mfcc", {power, "int32 4000"}, Fails("above half the sample_rate")},
      {"Mfcc",
       {power, "int32 8000"},
       Fails("filterbank_channel_count"),
       {{"filterbank_channel_count", 12}}},
      {"Mfcc",
       {power, "int32 8000"},
       Fails("lower_frequency_limit"),
       {{"lower_frequency_limit", 5000.0F}}},
      {"Mfcc", {"float32 [[[1]]]", "int32 8000"}, Fails("2 bins")},
  });
}

}  // namespace
}  // namespace tracefn::internal
