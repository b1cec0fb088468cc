#include <cmath>
#include <random>

#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

Attrs PoolAttrs(const Ints& ksize, const Ints& strides, const std::string& padding,
                const Attrs& more = {}) {
  Attrs attrs = more;
  attrs.Set("ksize", ksize);
  attrs.Set("strides", strides);
  attrs.Set("padding", padding);
  return attrs;
}

// Of a float32 NDHWC volume, with SAME padding.
Array Reference(const Array& input, const Ints& ksize, const Ints& strides, bool max) {
  const Shape& in = input.shape();
  Shape out = in;
  for (int a = 1; a <= 3; ++a) out[a] = (in[a] + strides[a] - 1) / strides[a];
  Array result(DType::kFloat32, out);
  for (int64_t i = 0; i < result.size(); ++i) {
    int64_t start[5];
    for (int a = 0; a < 5; ++a) {
      const int64_t padding = std::max<int64_t>(0, (out[a] - 1) * strides[a] + ksize[a] - in[a]);
      start[a] = i / out.Product(a + 1, 5) % out[a] * strides[a] - padding / 2;
    }
    double total = max ? -INFINITY : 0;
    int count = 0;
    for (int64_t z = start[1]; z < start[1] + ksize[1]; ++z) {
      for (int64_t y = start[2]; y < start[2] + ksize[2]; ++y) {
        for (int64_t x = start[3]; x < start[3] + ksize[3]; ++x) {
          if (z < 0 || z >= in[1] || y < 0 || y >= in[2] || x < 0 || x >= in[3]) continue;
          const double value =
              input.elements<float>()[(((start[0] * in[1] + z) * in[2] + y) * in[3] + x) * in[4] +
                                      start[4]];
          total = max ? std::max(total, value) : total + value;
          ++count;
        }
      }
    }
    result.mutable_elements<float>()[i] = static_cast<float>(max ? total : total / count);
  }
  return result;
}

TEST(Pool, MatchesTheReference) {
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % most) + 1; };
  for (const int64_t channels : {1, 3, 8, 13, 16, 27, 48, 64, 117}) {
    const Array input =
        RandomArray(DType::kFloat32, {2, up_to(4), 3 + up_to(9), 3 + up_to(9), channels}, 2);
    const Ints ksize = {1, up_to(3), up_to(4), up_to(5), 1};
    const Ints strides = {1, up_to(2), up_to(3), up_to(3), 1};
    for (const bool max : {false, true}) {
      const Array expected = Reference(input, ksize, strides, max);
      ForEachSimdTarget([&] {
        ExpectOp(max ? "MaxPool3D" : "AvgPool3D", PoolAttrs(ksize, strides, "SAME"), {input},
                 {expected}, {.absolute = max ? 0 : 1e-6});
      });
    }
  }
}

TEST(Pool, EveryDType) {
  const Attrs attrs = PoolAttrs({1, 2, 2, 1}, {1, 1, 2, 1}, "SAME");
  for (const std::string dtype : {"float32", "float64", "float16", "bfloat16", "int8", "int16",
                                  "int32", "int64", "uint8", "uint16"}) {
    const std::string input = dtype + "(1,2,3,1) [1 2 3 4 5 7]";
    ExpectCases({{"MaxPool", {input}, Gives({dtype + "(1,2,2,1) [5 7 5 7]"}), attrs}});
    if (dtype.find("float") == std::string::npos) continue;
    ExpectCases({{"AvgPool", {input}, Gives({dtype + "(1,2,2,1) [3 5 4.5 7]"}), attrs}});
  }
}

TEST(Pool, Cases) {
  const Ints ones = {1, 1, 1, 1};
  const Attrs pairs = PoolAttrs({1, 1, 2, 1}, {1, 1, 2, 1}, "VALID");
  const Attrs nchw = {{"data_format", std::string("NCHW")}};
  const auto padded = [&](int64_t left) {
    return PoolAttrs({1, 1, 2, 1}, ones, "EXPLICIT",
                     {{"explicit_paddings", Ints{0, 0, 0, 0, left, 1, 0, 0}}});
  };
  const std::string row = "float32(1,1,3,1) [-3 -1 -2]";
  const std::string special = "float32(1,1,6,1) [nan 1 2 nan -inf nan]";
  const std::string deep = "float32(1,1,2,4) [1 2 4 3 8 7 5 6]";
  const Attrs valid = {{"padding", std::string("VALID")}};
  ForEachSimdTarget([&] {
    ExpectCases({
        {"MaxPool", {special}, Gives({"float32(1,1,3,1) [1 2 -3.4028235e38]"}), pairs},
        {"AvgPool", {special}, Gives({"float32(1,1,3,1) [nan nan nan]"}), pairs},
    });
  });
  ExpectCases({
      {"MaxPool", {row}, Gives({"float32(1,1,4,1) [-3 -1 -1 -2]"}), padded(1)},
      {"MaxPool", {row}, Fails("Padding 2 needs to be smaller than the window size 2"), padded(2)},
      {"MaxPool",
       {deep},
       Gives({"float32(1,1,2,2) [2 4 8 6]"}),
       PoolAttrs({1, 1, 1, 2}, {1, 1, 1, 2}, "SAME")},
      {"MaxPool", {deep}, Fails("evenly divide"), PoolAttrs({1, 1, 1, 3}, {1, 1, 1, 3}, "SAME")},
      {"MaxPool", {deep}, Fails("across depth"), PoolAttrs({1, 1, 1, 2}, ones, "SAME")},
      {"AvgPool", {deep}, Fails("ksize"), PoolAttrs({1, 1, 1, 2}, {1, 1, 1, 2}, "SAME")},
      {"MaxPool",
       {"int8(1,2,1,4) [1 2 4 3 -8 -7 5 6]"},
       Gives({"int8(1,2,1,2) [2 4 -7 6]"}),
       PoolAttrs({1, 1, 1, 2}, {1, 1, 1, 2}, "VALID", nchw)},
      {"AvgPool",
       {row},
       Gives({"float32(1,1,3,1) [-2 -2 -2]"}),
       PoolAttrs({1, 2'000'000'000, 2'000'000'000, 1}, ones, "SAME")},
      {"MaxPoolV2",
       {row, "int32 [1 1 2 1]", "int32 [1 1 1 1]"},
       Gives({"float32(1,1,2,1) [-1 -1]"}),
       valid},
      {"MaxPoolV2", {row, "int32 [1 2 1]", "int32 [1 1 1 1]"}, Fails("ksize"), valid},
      {"MaxPool", {"float32(0,1,4,3) []"}, Gives({"float32(0,1,2,3) []"}), pairs},
      {"MaxPool", {row}, Fails("ksize[1] = 0"), PoolAttrs({1, 0, 1, 1}, ones, "SAME")},
      {"AvgPool", {row}, Fails("negative"), PoolAttrs({1, 1, 9, 1}, ones, "VALID")},
      {"AvgPool", {"float32 [1]"}, Fails("input"), pairs},
  });
}

TEST(Lrn, MatchesTheReference) {
  for (const int64_t channels : {1, 5, 16, 37}) {
    for (const float beta : {0.3F, 0.5F, 0.75F, 1.0F}) {
      const int64_t radius = beta == 1 ? int64_t{1} << 62 : 2;
      const Array input = RandomArray(DType::kFloat32, {2, 9, 20, channels}, 3, -4, 4);
      const std::span<const float> x = input.elements<float>();
      Array expected = input.Clone();
      for (int64_t i = 0; i < input.size(); ++i) {
        double sum = 0;
        for (int64_t j = i - i % channels; j < i - i % channels + channels; ++j) {
          if (std::abs(i - j) <= radius) sum += double{x[j]} * x[j];
        }
        expected.mutable_elements<float>()[i] =
            static_cast<float>(x[i] / std::pow(2 + sum / 4, beta));
      }
      const Attrs attrs = {
          {"depth_radius", radius}, {"bias", 2.0F}, {"alpha", 0.25F}, {"beta", beta}};
      ForEachSimdTarget([&] { ExpectOp("LRN", attrs, {input}, {expected}, {.relative = 1e-6}); });
    }
  }
}

TEST(Lrn, Cases) {
  ExpectCases({
      {"LRN", {"float16(1,1,1,3) [1 -1 1]"}, Gives({"float16(1,1,1,3) [0.5 -0.5 0.5]"})},
      {"LRN", {"float32 [1]"}, Fails("input")},
      {"LRN", {"float32(1,1,1,1) [1]"}, Fails("depth_radius"), {{"depth_radius", -1}}},
  });
}

}  // namespace
}  // namespace tracefn::internal
