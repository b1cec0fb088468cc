#include <random>

#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

constexpr DType kFloat32 = DType::kFloat32;

// For each element of the output, the elements of the NHWC input under it, with SAME padding.
std::vector<Ints> Windows(const Shape& in, const Shape& out, const Ints& ksize,
                          const Ints& strides) {
  std::vector<Ints> windows(out.num_elements());
  for (int64_t i = 0; i < out.num_elements(); ++i) {
    int64_t start[4];
    for (int a = 0; a < 4; ++a) {
      const int64_t padding = std::max<int64_t>(0, (out[a] - 1) * strides[a] + ksize[a] - in[a]);
      start[a] = i / out.Product(a + 1, 4) % out[a] * strides[a] - padding / 2;
    }
    for (int64_t y = start[1]; y < start[1] + ksize[1]; ++y) {
      for (int64_t x = start[2]; x < start[2] + ksize[2]; ++x) {
        if (y < 0 || y >= in[1] || x < 0 || x >= in[2]) continue;
        windows[i].push_back(((start[0] * in[1] + y) * in[2] + x) * in[3] + start[3]);
      }
    }
  }
  return windows;
}

TEST(PoolGradient, MatchesTheReference) {
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % most) + 1; };
  for (const int64_t channels : {1, 3, 8, 16, 27, 48}) {
    const Shape in = {2, 2 + up_to(6), 2 + up_to(6), channels};
    const Ints ksize = {1, up_to(4), up_to(4), 1};
    const Ints strides = {1, up_to(3), up_to(3), 1};
    const Shape out = {2, (in[1] - 1) / strides[1] + 1, (in[2] - 1) / strides[2] + 1, channels};
    // Whole numbers, so that there are ties.
    std::vector<float> values(in.num_elements());
    for (float& value : values) value = static_cast<float>(up_to(4));
    const Array g = RandomArray(kFloat32, out, 2);
    const Array of_input = RandomArray(kFloat32, in, 3);
    std::vector<float> maxima, taken, to_first(values.size()), shares(values.size());
    for (const Ints& window : Windows(in, out, ksize, strides)) {
      const float gradient = g.elements<float>()[maxima.size()];
      const int64_t first =
          *std::ranges::max_element(window, {}, [&](int64_t i) { return values[i]; });
      maxima.push_back(values[first]);
      taken.push_back(of_input.elements<float>()[first]);
      to_first[first] += gradient;
      for (const int64_t i : window) shares[i] += gradient / static_cast<float>(window.size());
    }
    const Attrs attrs = {{"ksize", ksize}, {"strides", strides}, {"padding", "SAME"}};
    const Array x = MakeArray<float>(in, values);
    const Array y = MakeArray<float>(out, maxima);
    ForEachSimdTarget([&] {
      ExpectOp("MaxPoolGrad", attrs, {x, y, g}, {MakeArray<float>(in, to_first)});
      ExpectOp("MaxPoolGradGrad", attrs, {x, y, of_input}, {MakeArray<float>(out, taken)});
      ExpectOp("AvgPoolGrad", attrs, {MakeIndexArray(DType::kInt32, {4}, in.dims()), g},
               {MakeArray<float>(in, shares)}, {.absolute = 1e-6});
    });
  }
}

TEST(PoolGradient, Cases) {
  const Attrs pairs = {
      {"ksize", Ints{1, 1, 2, 1}}, {"strides", Ints{1, 1, 2, 1}}, {"padding", "VALID"}};
  const Attrs first = {{"ksize", Ints{1, 1, 1, 2}},
                       {"strides", Ints{1, 1, 1, 2}},
                       {"padding", "VALID"},
                       {"data_format", "NCHW"}};
  const Attrs volume = {
      {"ksize", Ints{1, 3, 1, 1, 1}}, {"strides", Ints{1, 1, 1, 1, 1}}, {"padding", "VALID"}};
  ForEachSimdTarget([&] {
    for (const std::string t : {"float16", "bfloat16", "float32", "float64"}) {
      const std::string g = t + "(1,1,1,1) [6]";
      const std::string cube = t + "(1,1,1,1,1) [6]";
      ExpectCases({
          {"MaxPoolGrad",
           {t + "(1,1,3,1) [nan 6 7]", g, g},
           Gives({t + "(1,1,3,1) [0 6 0]"}),
           pairs},
          {"MaxPoolGrad",
           {t + "(1,2,1,2) [1 2 4 3]", t + "(1,2,1,1) [2 4]", t + "(1,2,1,1) [5 6]"},
           Gives({t + "(1,2,1,2) [0 5 6 0]"}),
           first},
          {"AvgPoolGrad",
           {"int32 [1 2 1 2]", t + "(1,2,1,1) [2 4]"},
           Gives({t + "(1,2,1,2) [1 1 2 2]"}),
           first},
          {"MaxPool3DGrad",
           {t + "(1,3,1,1,1) [6 1 6]", cube, cube},
           Gives({t + "(1,3,1,1,1) [6 0 6]"}),
           volume},
          {"AvgPool3DGrad",
           {"int32 [1 3 1 1 1]", cube},
           Gives({t + "(1,3,1,1,1) [2 2 2]"}),
           volume},
      });
    }
  });
  const std::string x = "float32(1,1,2,1) [1 2]";
  const std::string y = "float32(1,1,1,1) [2]";
  ExpectCases({
      {"AvgPoolGrad",
       {"int32 [1 1 1 1]", "float32(1,1,0,1) []"},
       Gives({"float32(1,1,1,1) [0]"}),
       pairs},
      {"AvgPoolGrad", {"int32 [1 1 2 1]", x}, Fails("Expected grad shape"), pairs},
      {"AvgPoolGrad", {"int32 [1 2 1]", y}, Fails("input"), pairs},
      {"MaxPoolGrad", {x, x, y}, Fails("Expected orig_output shape"), pairs},
      {"MaxPoolGradGrad", {x, y, y}, Fails("Expected grad shape"), pairs},
      {"MaxPool3DGrad",
       {"float32(1,3,1,1,1) [1 2 3]", "float32(1,1,1,1,1) [3]", "float64(1,1,1,1,1) [1]"},
       Fails("grad is float64"),
       volume},
  });
}

}  // namespace
}  // namespace tracefn::internal
