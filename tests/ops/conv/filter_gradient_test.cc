#include <random>

#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

constexpr DType kFloat32 = DType::kFloat32;

// A convolution of NDHWC volumes with SAME padding.
struct Volumes {
  Shape input;
  Shape filter;
  Ints strides = {1, 1, 1, 1, 1};
  Ints dilations = {1, 1, 1, 1, 1};

  Shape Output() const {
    Shape output = input;
    for (int a = 1; a <= 3; ++a) output[a] = (input[a] + strides[a] - 1) / strides[a];
    output[4] = filter[4];
    return output;
  }

  Array Reference(const Array& x, const Array& gradient) const {
    const Shape output = Output();
    const int64_t group_outputs = filter[4] / (input[4] / filter[3]);
    std::vector<double> sums(filter.num_elements());
    const float* const xs = x.elements<float>().data();
    const float* gs = gradient.elements<float>().data();
    for (int64_t pixel = 0; pixel < output.Product(0, 4); ++pixel, gs += filter[4]) {
      for (int64_t tap = 0; tap < filter.Product(0, 3); ++tap) {
        int64_t under = pixel / output.Product(1, 4);
        for (int a = 1; a <= 3 && under >= 0; ++a) {
          const int64_t reach =
              (output[a] - 1) * strides[a] + (filter[a - 1] - 1) * dilations[a] + 1;
          const int64_t at = pixel / output.Product(a + 1, 4) % output[a] * strides[a] +
                             tap / filter.Product(a, 3) % filter[a - 1] * dilations[a] -
                             std::max<int64_t>(0, reach - input[a]) / 2;
          under = at >= 0 && at < input[a] ? under * input[a] + at : -1;
        }
        const int64_t inputs = filter[3];
        const int64_t outputs = filter[4];
        const float* const channels = xs + std::max<int64_t>(under, 0) * input[4];
        double* sum = &sums[tap * inputs * outputs];
        for (int64_t i = 0; i < inputs && under >= 0; ++i) {
          for (int64_t j = 0; j < outputs; ++j)
            *sum++ += channels[j / group_outputs * inputs + i] * gs[j];
        }
      }
    }
    return MakeArray<float>(filter, std::vector<float>(sums.begin(), sums.end()));
  }

  void Check() const {
    SCOPED_TRACE(ToString(input) + " by " + ToString(filter));
    const Array x = RandomArray(kFloat32, input, 1);
    const Array gradient = RandomArray(kFloat32, Output(), 2);
    const Array expected = Reference(x, gradient);
    ForEachSimdTarget([&] {
      ExpectOp("Conv3DBackpropFilterV2",
               {{"strides", strides}, {"dilations", dilations}, {"padding", "SAME"}},
               {x, MakeIndexArray(DType::kInt32, {5}, filter.dims()), gradient}, {expected},
               {.absolute = 2e-7 * static_cast<double>(Output().Product(0, 4) + 10)});
    });
  }
};

TEST(FilterGradient, MatchesTheReferenceOnRandomWindows) {
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % most) + 1; };
  for (int i = 0; i < 30; ++i) {
    const bool is_depthwise = i % 3 == 0;
    const int64_t groups = is_depthwise ? up_to(40) : up_to(2);
    const int64_t inputs = is_depthwise ? 1 : up_to(5);
    Volumes{{up_to(2), up_to(3), up_to(7), up_to(9), groups * inputs},
            {up_to(2), up_to(3), up_to(4), inputs, groups * (is_depthwise ? 1 : up_to(20))},
            {1, up_to(2), up_to(2), up_to(3), 1},
            {1, 1, up_to(2), up_to(3), 1}}
        .Check();
  }
}

TEST(FilterGradient, SumsInPartsAndInRuns) {
  Volumes{{3, 1, 23, 21, 32}, {1, 3, 3, 32, 4}}.Check();
  Volumes{{2, 1, 31, 30, 67}, {1, 3, 3, 1, 67}}.Check();
  Volumes{{1, 1, 1, 270, 260}, {1, 1, 1, 260, 260}}.Check();  // too large for parts
}

TEST(FilterGradient, Cases) {
  const Attrs valid = {{"strides", Ints{1, 1, 1, 1}}, {"padding", "VALID"}};
  Attrs first = valid;
  first.Set("data_format", "NCHW");
  for (const std::string dtype : {"float16", "bfloat16", "float32", "float64"}) {
    const std::string x = dtype + "(1,1,3,2) [1 2 3 4 5 6]";
    ExpectCases({
        {"Conv2DBackpropFilter",
         {x, "int32 [1 2 2 1]", dtype + "(1,1,2,1) [1 10]"},
         Gives({dtype + "(1,2,2,1) [31 42 53 64]"}),
         valid},
        {"DepthwiseConv2dNativeBackpropFilter",
         {x, "int32 [1 2 2 1]", dtype + "(1,1,2,2) [1 2 10 20]"},
         Gives({dtype + "(1,2,2,1) [31 84 53 128]"}),
         valid},
        {"Conv2DBackpropFilter",
         {dtype + "(1,2,1,3) [1 3 5 2 4 6]", "int32 [1 2 2 1]", dtype + "(1,1,1,2) [1 10]"},
         Gives({dtype + "(1,2,2,1) [31 42 53 64]"}),
         first},
    });
  }
  const std::string x = "float32(1,1,2,1) [1 2]";
  ExpectCases({
      {"Conv2DBackpropFilter",
       {"float32(0,1,2,1) []", "int32 [1 1 1 2]", "float32(0,1,2,2) []"},
       Gives({"float32(1,1,1,2) [0 0]"}),
       valid},
      {"Conv2DBackpropFilter", {x, "int32 [1 2 1 1]", x}, Fails("Size of out_backprop"), valid},
      {"Conv2DBackpropFilter", {x, "int32 [1 1 1]", x}, Fails("filter"), valid},
      {"Conv2DBackpropFilter", {x, "int32 [1 0 1 1]", x}, Fails("zero elements"), valid},
      {"Conv2DBackpropFilter", {x, "int32 [1 -1 1 1]", x}, Fails("-1"), valid},
  });
}

}  // namespace
}  // namespace tracefn::internal
