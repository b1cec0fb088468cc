#include <gtest/gtest.h>

#include <cmath>

#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

TEST(FusedBatchNorm, Cases) {
  const std::string x = "float32(1,1,2,2) [1 2 5 10]";
  const std::string scale = "float32 [1 2]";
  const std::string offset = "float32 [10 20]";
  const std::string mean = "float32 [1 2]";
  const std::string variance = "float32 [4 16]";
  const std::string none = "float32(0) []";
  const std::string nans = "float32 [nan nan]";
  const std::string measured = "float32 [3 6]";
  const std::string trained = "float32(1,1,2,2) [9 18 11 22]";
  const Attrs inference = {{"epsilon", 0.F}, {"is_training", false}};
  ExpectCases({
      {"FusedBatchNorm",
       {x, scale, offset, mean, variance},
       Gives({"float32(1,1,2,2) [10 20 12 24]", mean, variance, mean, variance}),
       inference},
      {"FusedBatchNormV2",
       {"float16(1,1,2,2) [1 2 5 10]", scale, offset, mean, variance},
       Gives({"float16(1,1,2,2) [10 20 12 24]", mean, variance, mean, variance}),
       inference},
      {"FusedBatchNormV3",
       {x, scale, offset, none, none},
       Gives({trained, measured, "float32 [8 32]", measured, variance, "float32 0"}),
       {{"epsilon", 0.F}}},
      {"FusedBatchNorm",
       {x, scale, offset, mean, variance},
       Gives({trained, "float32 [1.5 3]", "float32 [5 20]", measured, variance}),
       {{"epsilon", 0.F}, {"exponential_avg_factor", 0.25F}}},
      {"FusedBatchNorm",
       {"float32(0,1,1,2) []", scale, offset, none, none},
       Gives({"float32(0,1,1,2) []", nans, nans, nans, nans})},
      {"FusedBatchNorm",
       {x, scale, offset, none, none},
       Fails("mean must have the same number"),
       inference},
      {"FusedBatchNorm", {x, "float32 [1]", offset, none, none}, Fails("got 1 and 2")},
      {"FusedBatchNorm", {scale, scale, offset, none, none}, Fails("rank")},
      {"FusedBatchNorm",
       {x, scale, offset, none, none},
       Fails("NDHWC"),
       {{"data_format", "NDHWC"}}},
  });
}

TEST(FusedBatchNorm, TrainingAgreesWithPlainLoops) {
  constexpr int64_t kChannels = 70;
  for (const bool channels_first : {false, true}) {
    const Shape shape =
        channels_first ? Shape{3, kChannels, 2, 5, 7} : Shape{3, 2, 5, 7, kChannels};
    const Array x = RandomArray(DType::kFloat32, shape, 1, 10, 12);
    const Array scale = RandomArray(DType::kFloat32, {kChannels}, 2);
    const auto channel_of = [&](int64_t i) { return i / (channels_first ? 70 : 1) % kChannels; };
    const double count = static_cast<double>(x.size()) / kChannels;
    std::vector<double> means(kChannels);
    std::vector<double> variances(kChannels);
    const auto elements = x.elements<float>();
    for (int64_t i = 0; i < x.size(); ++i) means[channel_of(i)] += elements[i] / count;
    for (int64_t i = 0; i < x.size(); ++i)
      variances[channel_of(i)] += std::pow(elements[i] - means[channel_of(i)], 2) / count;
    Array y(DType::kFloat32, shape);
    for (int64_t i = 0; i < x.size(); ++i) {
      const int64_t c = channel_of(i);
      const double normal = (elements[i] - means[c]) / std::sqrt(variances[c] + 1e-4);
      y.mutable_elements<float>()[i] =
          static_cast<float>((normal + 1) * scale.elements<float>()[c]);
    }
    const auto times = [](const std::vector<double>& numbers, double factor) {
      Array array(DType::kFloat32, {kChannels});
      for (int64_t c = 0; c < kChannels; ++c)
        array.mutable_elements<float>()[c] = static_cast<float>(numbers[c] * factor);
      return array;
    };
    ForEachSimdTarget([&] {
      ExpectOp("FusedBatchNormV3", {{"data_format", channels_first ? "NCDHW" : "NDHWC"}},
               {x, scale, scale, scale, scale},
               {y, times(means, 1), times(variances, count / (count - 1)), times(means, 1),
                times(variances, 1), Parse("float32 0")},
               {1e-5, 1e-5});
    });
  }
}

}  // namespace
}  // namespace tracefn::internal
