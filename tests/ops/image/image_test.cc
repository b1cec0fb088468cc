#include <cmath>

#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

// The weight of input pixel i for output pixel `at`, with half-pixel centers where the op has them.
double Weight(std::string_view op, int64_t input, int64_t output, int64_t at, int64_t i) {
  const double scale = static_cast<double>(input) / static_cast<double>(output);
  const double center = (static_cast<double>(at) + 0.5) * scale;
  const auto pixel = static_cast<double>(i);
  const double distance = std::abs(center - 0.5 - pixel);
  if (op == "ResizeNearestNeighbor") return std::floor(center) == pixel ? 1 : 0;
  if (op == "ResizeBilinear") return std::max(0.0, 1 - distance);
  if (op == "ResizeArea") {
    return std::max(0.0,
                    std::min(center + scale / 2, pixel + 1) - std::max(center - scale / 2, pixel));
  }
  if (distance <= 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  return distance >= 2 ? 0 : ((-0.5 * distance + 2.5) * distance - 4) * distance + 2;
}

Array Reference(std::string_view op, const Array& images, int64_t height, int64_t width) {
  const Shape& in = images.shape();
  Array result(DType::kFloat32, {in[0], height, width, in[3]});
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t pixel = i / in[3];
    double sum = 0;
    double total = 0;
    for (int64_t y = 0; y < in[1]; ++y) {
      const double row_weight = Weight(op, in[1], height, pixel / width % height, y);
      for (int64_t x = 0; x < in[2] && row_weight != 0; ++x) {
        const double weight = row_weight * Weight(op, in[2], width, pixel % width, x);
        const int64_t source = (pixel / width / height * in[1] + y) * in[2] + x;
        sum += weight * images.elements<float>()[source * in[3] + i % in[3]];
        total += weight;
      }
    }
    result.mutable_elements<float>()[i] = static_cast<float>(sum / total);
  }
  return result;
}

// The outputs are powers of two, so that positions are exact in float32.
TEST(Resize, MatchesTheReference) {
  for (const char* op :
       {"ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"}) {
    for (const Shape& shape :
         {Shape{2, 5, 7, 1}, {2, 37, 3, 3}, {1, 3, 41, 8}, {3, 1, 9, 21}, {1, 16, 32, 2}}) {
      SCOPED_TRACE(fmt::format("{} of {}", op, shape));
      const Array images = RandomArray(DType::kFloat32, shape, 1);
      const Array expected = Reference(op, images, 16, 32);
      ForEachSimdTarget([&] {
        ExpectOp(op, {{"half_pixel_centers", std::string_view(op) != "ResizeArea"}},
                 {images, Parse("int32 [16 32]")}, {expected}, {.absolute = 1e-6});
      });
    }
  }
}

TEST(Resize, Cases) {
  const Attrs aligned = {{"align_corners", true}};
  const std::string row = "uint8(1,1,2,1) [0 12]";
  const std::string four = "int32 [1 4]";
  ExpectCases({
      {"ResizeBilinear", {row, four}, Gives({"float32(1,1,4,1) [0 6 12 12]"})},
      {"ResizeBilinear", {row, four}, Gives({"float32(1,1,4,1) [0 4 8 12]"}), aligned},
      {"ResizeBilinear",
       {"float64(1,1,2,1) [inf 1]", "int32 [1 2]"},
       Gives({"float32(1,1,2,1) [inf 1]"})},
      {"ResizeNearestNeighbor", {row, four}, Gives({"uint8(1,1,4,1) [0 0 12 12]"})},
      {"ResizeNearestNeighbor", {row, "int32 [1 3]"}, Gives({"uint8(1,1,3,1) [0 12 12]"}), aligned},
      {"ResizeBicubic", {row, four}, Gives({"float32(1,1,4,1) [0 6 12 13.125]"})},
      {"ResizeArea", {row, "int32 [1 1]"}, Gives({"float32(1,1,1,1) [6]"})},
      {"ResizeBilinear", {"float32(0,2,2,1) []", four}, Gives({"float32(0,1,4,1) []"})},
      {"ResizeBilinear", {"float32(1,0,2,1) []", four}, Fails("[1,0,2,1]")},
      {"ResizeBilinear", {row, "int32 [1 0]"}, Fails("size must be positive")},
      {"ResizeArea", {row, "int32 [1]"}, Fails("two elements")},
      {"ResizeBicubic", {row, "int32 [200000000 200000000]"}, Fails("200000000")},
      {"ResizeBilinear",
       {row, four},
       Fails("align_corners"),
       {{"align_corners", true}, {"half_pixel_centers", true}}},
  });
}

TEST(CropAndResize, AWholeBoxIsAResizeWithAlignedCorners) {
  for (const int64_t channels : {1, 3, 19}) {
    const Array image = RandomArray(DType::kFloat32, {1, 3, 5, channels}, 2);
    const std::span<const float> in = image.elements<float>();
    Array expected(DType::kFloat32, {1, 5, 9, channels});
    for (int64_t i = 0; i < expected.size(); ++i) {
      const int64_t y = i / channels / 9;
      const int64_t x = i / channels % 9;
      float sum = 0;
      for (const int64_t row : {y / 2, (y + 1) / 2}) {
        for (const int64_t column : {x / 2, (x + 1) / 2})
          sum += in[(row * 5 + column) * channels + i % channels];
      }
      expected.mutable_elements<float>()[i] = sum / 4;
    }
    ForEachSimdTarget([&] {
      ExpectOp("CropAndResize", {},
               {image, Parse("float32 [[0 0 1 1]]"), Parse("int32 [0]"), Parse("int32 [5 9]")},
               {expected}, {.absolute = 1e-6});
    });
  }
}

TEST(CropAndResize, Cases) {
  const auto inputs = [](const std::string& box, const std::string& index,
                         const std::string& size) {
    return std::vector<std::string>{"int16(2,2,2,1) [0 0 0 0 1 2 3 4]", "float32 [[" + box + "]]",
                                    "int32 [" + index + "]", "int32 [" + size + "]"};
  };
  const char* const op = "CropAndResize";
  ExpectCases({
      {op, inputs("0 0 1 1", "1", "1 1"), Gives({"float32(1,1,1,1) [2.5]"})},
      {op, inputs("1 1 0 0", "1", "2 2"), Gives({"float32(1,2,2,1) [4 3 2 1]"})},
      {op,
       inputs("0 -1 2 2", "1", "2 4"),
       Gives({"float32(1,2,4,1) [9 1 2 9 9 9 9 9]"}),
       {{"extrapolation_value", 9.0F}}},
      {op,
       inputs("0 0 0 1", "1", "1 3"),
       Gives({"float32(1,1,3,1) [1 2 2]"}),
       {{"method", std::string("nearest")}}},
      {op, inputs("0 -3e38 0 3e38", "1", "1 2"), Gives({"float32(1,1,2,1) [0 0]"})},
      {op, inputs("0 0 1 nan", "1", "1 1"), Fails("boxes[0,3] = nan is not finite")},
      {op, inputs("0 0 1 1", "2", "1 1"), Fails("box_index[0] = 2")},
      {op, inputs("0 0 1", "0", "1 1"), Fails("[1,3]")},
      {op, inputs("0 0 1 1", "0 0", "1 1"), Fails("[2]")},
      {op, inputs("0 0 1 1", "0", "1 -1"), Fails("crop_size")},
      {op, inputs("0 0 1 1", "0", "1 1"), Fails("cubic"), {{"method", std::string("cubic")}}},
  });
}

TEST(ExtractImagePatches, Cases) {
  const auto attrs = [](int64_t size, int64_t stride, int64_t rate, const std::string& padding) {
    return Attrs{{"ksizes", Ints{1, size, size, 1}},
                 {"strides", Ints{1, stride, stride, 1}},
                 {"rates", Ints{1, rate, rate, 1}},
                 {"padding", padding}};
  };
  const char* const op = "ExtractImagePatches";
  const std::string image = "int16(1,3,3,1) [1 2 3 4 5 6 7 8 9]";
  ExpectCases({
      {op,
       {image},
       Gives({"int16(1,2,2,4) [1 2 4 5 2 3 5 6 4 5 7 8 5 6 8 9]"}),
       attrs(2, 1, 1, "VALID")},
      {op,
       {image},
       Gives({"int16(1,2,2,4) [1 2 4 5 3 0 6 0 7 8 0 0 9 0 0 0]"}),
       attrs(2, 2, 1, "SAME")},
      {op, {image}, Gives({"int16(1,1,1,4) [1 3 7 9]"}), attrs(2, 1, 2, "VALID")},
      {op,
       {"float64(2,1,1,2) [1 2 3 4]"},
       Gives({"float64(2,1,1,8) [1 2 0 0 0 0 0 0 3 4 0 0 0 0 0 0]"}),
       attrs(2, 1, 1, "SAME")},
      {op, {image}, Fails("rates[1] = 0"), attrs(2, 1, 0, "SAME")},
  });
}

TEST(NonMaxSuppression, Cases) {
  // The first two overlap by a half, and so do the last two. The third is flipped.
  const std::string boxes = "float32 [[0 0 1 1] [0 0 1 2] [6 6 5 5] [5 5 6 7]]";
  const std::string scores = "float32 [0.5 0.75 0.25 0.25]";
  const std::string nine = "int32 9";
  const Attrs padded = {{"pad_to_max_output_size", true}};
  ExpectCases({
      {"NonMaxSuppression", {boxes, scores, nine}, Gives({"int32 [1 0 2 3]"})},
      {"NonMaxSuppressionV2", {boxes, scores, nine, "float32 0.4"}, Gives({"int32 [1 2]"})},
      {"NonMaxSuppressionV2", {boxes, scores, "int32 1", "float16 0.4"}, Gives({"int32 [1]"})},
      {"NonMaxSuppressionV2",
       {boxes, "float32 [1 nan -inf 2]", nine, "float32 1"},
       Gives({"int32 [3 0]"})},
      {"NonMaxSuppressionV2",
       {"float32(0,4) []", "float32(0) []", nine, "float32 1"},
       Gives({"int32(0) []"})},
      {"NonMaxSuppressionV3",
       {boxes, scores, nine, "float32 0.5", "float32 0.25"},
       Gives({"int32 [1 0]"})},
      {"NonMaxSuppressionV4",
       {boxes, scores, "int32 3", "float32 0.4", "float32 0"},
       Gives({"int32 [1 2 0]", "int32 2"}),
       padded},
      {"NonMaxSuppressionV5",
       {boxes, scores, nine, "float32 0.1", "float32 0.1", "float32 0.125"},
       Gives({"int32 [1 2 0]", "float32 [0.75 0.25 0.18393972]", "int32 3"}, {.relative = 1e-6})},
      {"NonMaxSuppressionV5",
       {"float16 [[0 0 1 1]]", "float16 [2]", "int32 2", "float16 1", "float16 0", "float16 0"},
       Gives({"int32 [0 0]", "float16 [2 0]", "int32 1"}),
       padded},
      {"NonMaxSuppressionV2",
       {boxes, scores, nine, "float32 2"},
       Fails("iou_threshold must be in [0, 1]")},
      {"NonMaxSuppressionV2", {boxes, scores, nine, "float32 [1]"}, Fails("iou_threshold")},
      {"NonMaxSuppressionV2", {boxes, "float32 [1]", nine, "float32 1"}, Fails("[4,4] and [1]")},
      {"NonMaxSuppressionV4",
       {boxes, scores, "int32 -1", "float32 1", "float32 0"},
       Fails("max_output_size"),
       padded},
      {"NonMaxSuppressionV5",
       {boxes, scores, nine, "float32 1", "float32 0", "float32 -1"},
       Fails("soft_nms_sigma")},
  });
}

// The expected numbers are TensorFlow's.
TEST(ScaleAndTranslate, Filters) {
  const auto shrink = [](const std::string& filter, Outcome outcome,
                         const char* scale = "float32 [1 0.4]",
                         const char* translation = "float32 [0 0]", bool antialias = true) {
    return OpCase{"ScaleAndTranslate",
                  {"float32(1,1,5,1) [1 5 2 8 3]", "int32 [1 2]", scale, translation},
                  std::move(outcome),
                  {{"kernel_type", filter}, {"antialias", antialias}}};
  };
  const auto gives = [](const std::string& pixels) {
    return Gives({"float32(1,1,2,1) " + pixels}, {1e-5});
  };
  ExpectCases({
      shrink("lanczos1", gives("[3.054592 5.100424]")),
      shrink("lanczos3", gives("[3.057066 5.000988]")),
      shrink("lanczos5", gives("[3.063170 5.029659]")),
      shrink("gaussian", gives("[3.253517 4.741620]")),
      shrink("box", gives("[2.8 4.8]")),
      shrink("triangle", gives("[3.181818 4.909091]")),
      shrink("keyscubic", gives("[3.043414 4.959566]")),
      shrink("mitchellcubic", gives("[3.143898 4.841136]")),
      shrink("triangle", gives("[4 6.75]"), "float32 [1 0.4]", "float32 [0 0]", false),
      shrink("triangle", gives("[0 1]"), "float32 [1 1]", "float32 [0 1]"),
      shrink("box", gives("[0 0]"), "float32 [1 1e-37]", "float32 [0 3e38]"),
      shrink("box", Fails("scale must be positive"), "float32 [1 0]"),
      shrink("box", Fails("translation finite"), "float32 [1 1]", "float32 [0 nan]"),
      shrink("box", Fails("shape [2]"), "float32 [1]"),
      shrink("sinc", Fails("Unrecognized kernel type: 'sinc'")),
  });
}

}  // namespace
}  // namespace tracefn::internal
