#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "tracefn/ops/conv/window.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

Array Converted(const Array& array, DType dtype) {
  return RunEager(kCast, {{"DstT", dtype}}, {&array, 1})->front();
}

// A convolution in the forward direction, with explicit padding unless it is SAME or has 3 axes.
struct Conv {
  std::vector<WindowAxis> axes;
  int64_t batch = 1;
  int64_t groups = 1;
  int64_t inputs = 1;  // of a group
  int64_t outputs = 1;
  bool depthwise = false;
  bool same = false;
  bool channels_first = false;

  int rank() const { return static_cast<int>(axes.size()); }

  Shape ImageShape(int64_t WindowAxis::* side, int64_t channels) const {
    Dims dims = {batch};
    for (const WindowAxis& axis : axes) dims.push_back(axis.*side);
    dims.insert(channels_first ? dims.begin() + 1 : dims.end(), groups * channels);
    return dims;
  }

  Shape FilterShape() const {
    Dims dims;
    for (const WindowAxis& axis : axes) dims.push_back(axis.size);
    dims.insert(dims.end(), {depthwise ? groups : inputs, depthwise ? outputs : groups * outputs});
    return dims;
  }

  Attrs MakeAttrs() const {
    Ints strides = {1};
    Ints dilations = {1};
    Ints paddings = {0, 0};
    for (const WindowAxis& axis : axes) {
      strides.push_back(axis.stride);
      dilations.push_back(axis.dilation);
      paddings.insert(paddings.end(), {axis.pad_before, axis.pad_after});
    }
    for (Ints* list : {&strides, &dilations})
      list->insert(channels_first ? list->begin() : list->end(), 1);
    paddings.insert(channels_first ? paddings.begin() : paddings.end(), {0, 0});
    const std::string spatial = rank() == 2 ? "HW" : "DHW";
    const std::string padding = same ? "SAME" : rank() == 2 ? "EXPLICIT" : "VALID";
    return {{"strides", strides},
            {"dilations", dilations},
            {"padding", padding},
            {"explicit_paddings", padding == "EXPLICIT" ? paddings : Ints()},
            {"data_format", channels_first ? "NC" + spatial : "N" + spatial + "C"}};
  }

  void Complete() {
    for (WindowAxis& axis : axes) {
      if (same) {
        const int64_t covered = (axis.input - 1) / axis.stride * axis.stride + axis.extent();
        axis.pad_before = std::max<int64_t>(0, covered - axis.input) / 2;
        axis.pad_after = std::max<int64_t>(0, covered - axis.input) - axis.pad_before;
      }
      axis.output =
          (axis.input + axis.pad_before + axis.pad_after - axis.extent()) / axis.stride + 1;
    }
  }

  // Plain loops over every term. Transposed, each term goes the other way.
  Array Reference(const Array& image, const Array& filter, bool transposed) const {
    const Shape input = ImageShape(&WindowAxis::input, inputs);
    const Shape output = ImageShape(&WindowAxis::output, outputs);
    Array result(DType::kFloat64, transposed ? input : output);
    double* const to = result.mutable_elements<double>().data();
    std::fill_n(to, result.size(), 0);
    const Array wide[] = {Converted(image, DType::kFloat64), Converted(filter, DType::kFloat64)};
    const double* const from = wide[0].elements<double>().data();
    const int64_t in_pixels = input.num_elements() / batch / groups / inputs;
    const int64_t out_pixels = output.num_elements() / batch / groups / outputs;
    const int64_t in_step = channels_first ? in_pixels : 1;
    const int64_t out_step = channels_first ? out_pixels : 1;
    const int64_t taps = FilterShape().Product(0, rank());
    for (int64_t n = 0; n < batch * out_pixels * taps; ++n) {
      const int64_t tap = n % taps;
      const int64_t pixel = n / taps % out_pixels;
      const int64_t under = PixelUnder(pixel, tap);
      if (under < 0) continue;
      const int64_t b = n / taps / out_pixels;
      const int64_t in =
          b * in_pixels * groups * inputs + under * (channels_first ? 1 : groups * inputs);
      const int64_t out =
          b * out_pixels * groups * outputs + pixel * (channels_first ? 1 : groups * outputs);
      const double* weight = wide[1].elements<double>().data() + tap * inputs * groups * outputs;
      for (int64_t i = 0; i < inputs; ++i) {
        for (int64_t j = 0; j < groups * outputs; ++j) {
          const int64_t x = in + (j / outputs * inputs + i) * in_step;
          const int64_t y = out + j * out_step;
          to[transposed ? x : y] += from[transposed ? y : x] * *weight++;
        }
      }
    }
    return Converted(result, image.dtype());
  }

  int64_t PixelUnder(int64_t pixel, int64_t tap) const {
    int64_t index = 0;
    int64_t stride = 1;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      const int64_t position = axis->Position(pixel % axis->output, tap % axis->size);
      if (position < 0 || position >= axis->input) return -1;
      index += position * stride;
      stride *= axis->input;
      pixel /= axis->output;
      tap /= axis->size;
    }
    return index;
  }

  void Check(bool transposed = false, DType dtype = DType::kFloat32) {
    Complete();
    const Shape input = ImageShape(&WindowAxis::input, inputs);
    const Shape output = ImageShape(&WindowAxis::output, outputs);
    SCOPED_TRACE(fmt::format("{} by {} to {}", input, FilterShape(), output));
    const double bound = dtype == DType::kInt32 ? 100 : 1;
    const Array image = RandomArray(dtype, transposed ? output : input, 1, -bound, bound);
    const Array filter = RandomArray(dtype, FilterShape(), 2, -bound, bound);
    const Array expected = Reference(image, filter, transposed);
    const double terms =
        static_cast<double>(FilterShape().Product(0, rank()) * (transposed ? outputs : inputs));
    const Tolerance tolerance = {SizeOf(dtype) == 2 ? 1e-2 : 0, 6e-6 * std::sqrt(terms)};
    std::string op = depthwise ? "DepthwiseConv2dNative" : rank() == 2 ? "Conv2D" : "Conv3D";
    std::vector<Array> operands = {image, filter};
    if (transposed) {
      op += rank() == 2 ? "BackpropInput" : "BackpropInputV2";
      operands = {MakeIndexArray(DType::kInt32, {input.rank()}, input.dims()), filter, image};
    }
    ForEachSimdTarget([&] { ExpectOp(op, MakeAttrs(), operands, {expected}, tolerance); });
  }
};

Conv Square(int64_t height, int64_t width, int64_t size, int64_t stride, int64_t inputs,
            int64_t outputs) {
  return {.axes = {{.input = height, .size = size, .stride = stride},
                   {.input = width, .size = size, .stride = stride}},
          .inputs = inputs,
          .outputs = outputs,
          .same = true};
}

Conv RandomConv(std::mt19937& random) {
  const auto among = [&](std::initializer_list<int64_t> choices) {
    return choices.begin()[random() % choices.size()];
  };
  Conv conv = {.axes = std::vector<WindowAxis>(among({2, 2, 2, 3})),
               .batch = among({1, 1, 2}),
               .groups = among({1, 1, 3}),
               .inputs = among({1, 2, 5}),
               .outputs = among({1, 3, 17, 34}),
               .same = among({0, 1}) == 1,
               .channels_first = among({0, 0, 0, 1}) == 1};
  conv.depthwise = conv.rank() == 2 && conv.inputs == 1 && among({0, 1}) == 1;
  for (WindowAxis& axis : conv.axes) {
    axis = {.size = among({1, 2, 3}),
            .stride = among({1, 1, 2, 3, 4}),
            .dilation = among({1, 1, 2, 3})};
    axis.input = among({0, 1, 4}) + (conv.same ? 1 : axis.extent());
    if (conv.same || conv.rank() == 3) continue;
    axis.pad_before = among({0, 1, 4});
    axis.pad_after = among({0, 2});
  }
  return conv;
}

TEST(Convolution, AgreesWithPlainLoopsInBothDirections) {
  std::mt19937 random(1);
  for (int i = 0; i < 120 && !HasFailure(); ++i) RandomConv(random).Check(i % 2 == 1);
}

TEST(Convolution, TakesOtherDTypes) {
  std::mt19937 random(2);
  for (const DType dtype : {DType::kFloat64, DType::kFloat16, DType::kBFloat16}) {
    for (int i = 0; i < 6; ++i) RandomConv(random).Check(i % 2 == 1, dtype);
  }
  for (const bool transposed : {false, true})
    Square(4, 5, 3, 2, 2, 3).Check(transposed, DType::kInt32);
}

TEST(Convolution, DepthwiseTilesMeetEveryEdge) {
  for (const int64_t size : {3, 4, 5, 7}) {
    for (const int64_t stride : {1, 2}) {
      for (const int64_t width : {1, 6, 8, 27, 58}) {
        Conv conv = Square(width < 8 ? 5 + width : 3, width, size, stride, 1, 1);
        conv.groups = width == 8 ? 5 : 19;
        conv.depthwise = true;
        conv.Check();
      }
    }
  }
}

TEST(Convolution, StridedDepthwiseTilesOverlapAndMeetEveryPadding) {
  for (const int64_t width : {13, 14, 15, 25, 26, 40}) {
    for (const bool same : {false, true}) {
      Conv conv = Square(same ? 15 : 17, width, 3, 2, 1, 1);
      conv.groups = 19;
      conv.depthwise = true;
      conv.same = same;
      conv.Check();
    }
  }
}

TEST(Convolution, LargeOnesAreCutIntoBlocks) {
  Square(40, 41, 3, 1, 3, 8).Check();    // many pixels
  Square(3, 3, 3, 2, 500, 70).Check();   // a deep filter
  Square(9, 9, 1, 2, 130, 600).Check();  // a wide one
  Square(3, 5, 3, 2, 230, 22).Check();   // a deep and narrow one
  Square(7, 9, 1, 1, 40, 70).Check();    // a plain product
}

TEST(Convolution, ShallowTilesMeetEveryWidthAndRemainder) {
  int64_t pixels = 8;
  for (const int64_t outputs : {5, 16, 22, 32, 40, 48, 56, 64, 100}) {
    Square(1, ++pixels, 1, 1, 6, outputs).Check();
    Square(2, ++pixels, 1, 1, 26, outputs).Check();
    Square(5, ++pixels, 3, 2, 3, outputs).Check();
  }
}

TEST(Convolution, WinogradTilesCoverAnyImage) {
  Square(7, 6, 3, 1, 64, 70).Check();
  Square(5, 23, 3, 1, 21, 40).Check();
  Conv conv = Square(29, 34, 3, 1, 24, 17);
  conv.batch = 3;
  conv.same = false;
  conv.axes[1].pad_before = 3;
  conv.Check();
}

TEST(Convolution, WinogradKeepsInfinityAndNaNWhereTheyBelong) {
  for (Conv conv : {Square(7, 7, 3, 1, 48, 50), Square(18, 19, 3, 1, 24, 17)}) {
    conv.Complete();
    Array image = RandomArray(DType::kFloat32, conv.ImageShape(&WindowAxis::input, conv.inputs), 1);
    image.mutable_elements<float>()[8 * conv.inputs] = INFINITY;
    image.mutable_elements<float>().back() = NAN;
    const Array filter = RandomArray(DType::kFloat32, conv.FilterShape(), 2);
    const Array expected = conv.Reference(image, filter, false);
    ForEachSimdTarget(
        [&] { ExpectOp("Conv2D", conv.MakeAttrs(), {image, filter}, {expected}, {0, 1e-4}); });
  }
}

TEST(Convolution, AnExactPlanGivesTheEagerBitsAndThreadsChangeNone) {
  Conv depthwise = Square(45, 45, 3, 1, 1, 1);
  depthwise.groups = 90;
  for (const Conv& conv : {Square(30, 30, 3, 1, 32, 128), Square(7, 7, 3, 1, 64, 384),
                           Square(40, 40, 3, 2, 32, 80), Square(7, 7, 1, 1, 200, 900), depthwise}) {
    GraphBuilder graph;
    const Shape input = conv.ImageShape(&WindowAxis::input, conv.inputs);
    const std::string y =
        graph.Op("Conv2D",
                 {graph.Input(RandomArray(DType::kFloat32, input, 1)),
                  graph.Constant(RandomArray(DType::kFloat32, conv.FilterShape(), 2))},
                 conv.MakeAttrs());
    const Array eager = graph.Interpret({y})->front();
    const Array planned = graph.Run({y})->front();
    EXPECT_TRUE(Matches(planned, eager, {0, 2e-4}));
    for (const int threads : {2, 3, 16})
      EXPECT_TRUE(Identical(graph.Run({y}, {.threads = threads})->front(), planned));
    EXPECT_TRUE(
        Identical(graph.Run({y}, {.threads = 2, .optimize = {.exact = true}})->front(), eager));
  }
}

TEST(Convolution, AHugeDilationOrStrideTakesNoMemory) {
  Conv conv = Square(3, 3, 3, 1, 2, 2);
  for (WindowAxis& axis : conv.axes) axis.dilation = 2'000'000'000;
  Conv strided = Square(3, 3, 2, 2'000'000'000, 2, 2);
  for (const bool transposed : {false, true}) {
    conv.Check(transposed);
    strided.Check(transposed);
  }
}

Attrs With(const Attrs& changes) {
  Attrs attrs = {{"strides", Ints{1, 1, 1, 1}}, {"padding", "VALID"}};
  for (const Attr& attr : changes) attrs.Set(attr.name, attr.value);
  return attrs;
}

constexpr char kImage[] = "float32(1,1,2,1) [1 2]";
constexpr char kFilter[] = "float32(1,2,1,1) [1 10]";

TEST(Convolution, EmptyImages) {
  const Attrs padded =
      With({{"padding", "EXPLICIT"}, {"explicit_paddings", Ints{0, 0, 0, 0, 1, 1, 0, 0}}});
  ExpectCases({
      {"Conv2D", {"float32(0,1,2,1) []", kFilter}, Gives({"float32(0,1,1,1) []"}), With({})},
      {"Conv2D", {"float32(1,1,1,1) [1]", kFilter}, Gives({"float32(1,1,0,1) []"}), With({})},
      {"Conv2D", {"float32(1,1,0,1) []", kFilter}, Gives({"float32(1,1,1,1) [0]"}), padded},
      {"Conv2DBackpropInput",
       {"int32 [1 1]", kFilter, "float32(1,1,0,1) []"},
       Gives({"float32(1,1,1,1) [0]"}),
       With({})},
  });
}

TEST(Convolution, RefusesWhatIsWrong) {
  const auto refuses = [](const Attrs& changes, std::string text) {
    return OpCase{"Conv2D", {kImage, kFilter}, Fails(std::move(text)), With(changes)};
  };
  const auto padded = [](Ints paddings) {
    return Attrs{{"padding", "EXPLICIT"}, {"explicit_paddings", std::move(paddings)}};
  };
  ExpectCases({
      refuses({{"strides", Ints{1, 1}}}, "strides must specify 4 dimensions"),
      refuses({{"strides", Ints{1, 0, 1, 1}}}, "strides[1] = 0"),
      refuses({{"strides", Ints{2, 1, 1, 1}}}, "batch and depth"),
      refuses({{"dilations", Ints{1, 1, int64_t{1} << 40, 1}}}, "fit in 32 bits"),
      refuses({{"dilations", Ints{1, 1, 5, 1}}}, "output size would be negative"),
      refuses({{"padding", "FULL"}}, "'FULL'"),
      refuses({{"data_format", "HWCN"}}, "'HWCN'"),
      refuses({{"explicit_paddings", Ints(8)}}, "unless padding is EXPLICIT"),
      refuses(padded({1, 1}), "must contain 8 values"),
      refuses(padded({0, 0, -1, 0, 0, 0, 0, 0}), "explicit_paddings[2] = -1"),
      refuses(padded({0, 0, 1 << 27, 0, 1 << 27, 0, 0, 0}), "memory"),
      refuses(padded({0, 0, 0, 0, 0, 0, 1, 0}), "batch or depth"),
      {"Conv2D", {"float32 [1]", kFilter}, Fails("input"), With({})},
      {"Conv2D", {kImage, "float32(1,1,1,0) []"}, Fails("zero elements"), With({})},
      {"Conv2D", {kImage, "float32(1,1,2,1) [1 2]"}, Fails("filter depth: 1 vs 2"), With({})},
      {"Conv2D", {"float32(1,1,1,2) [1 2]", kFilter}, Fails("number of groups: 1 vs 2"), With({})},
      {"DepthwiseConv2dNative", {"float32(1,1,1,2) [1 2]", kFilter}, Fails("same depth"), With({})},
      {"Conv2DBackpropInput",
       {"int32 [1 1 2 1]", kFilter, kImage},
       Fails("out_backprop"),
       With({})},
      {"Conv2DBackpropInput", {"int32 [1 1 2]", kFilter, kImage}, Fails("input_sizes"), With({})},
      {"Conv2DBackpropInput", {"int32 [1 1 -3 1]", kFilter, kImage}, Fails("-3"), With({})},
  });
}

}  // namespace
}  // namespace tracefn::internal
