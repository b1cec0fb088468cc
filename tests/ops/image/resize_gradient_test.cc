#include "tracefn/ops/registry.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

// Each element's gradient is the product of the given one with what the resize makes of it alone.
TEST(ResizeGradient, IsTheTransposeOfTheResize) {
  const Shape shape = {2, 4, 3, 5};
  const Array images = RandomArray(DType::kFloat32, shape, 1);
  const Array size = Parse("int32 [3 8]");
  const Array g = RandomArray(DType::kFloat32, {2, 3, 8, 5}, 2);
  const Attrs attrs = {{"half_pixel_centers", true}};
  for (const std::string op : {"ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor"}) {
    std::vector<float> expected(shape.num_elements());
    for (size_t i = 0; i < expected.size(); ++i) {
      std::vector<float> unit(expected.size());
      unit[i] = 1;
      const Array inputs[] = {MakeArray<float>(shape, unit), size};
      const Array resized = RunEager(*AllOps().Find(op), attrs, inputs)->front();
      for (int64_t j = 0; j < g.size(); ++j)
        expected[i] += resized.elements<float>()[j] * g.elements<float>()[j];
    }
    ForEachSimdTarget([&] {
      ExpectOp(op + "Grad", attrs,
               {g, op == "ResizeNearestNeighbor" ? Parse("int32 [4 3]") : images},
               {MakeArray<float>(shape, expected)}, {.absolute = 2e-6});
    });
  }
}

TEST(ResizeGradient, Cases) {
  const std::string g = "float32(1,1,2,1) [1 2]";
  ExpectCases({
      {"ResizeBilinearGrad", {g, "float64(1,1,1,1) [0]"}, Gives({"float64(1,1,1,1) [3]"})},
      {"ResizeNearestNeighborGrad",
       {"float16(1,1,2,1) [1 2]", "int32 [1 4]"},
       Gives({"float16(1,1,4,1) [1 0 2 0]"})},
      {"ResizeNearestNeighborGrad", {g, "int32 [1 0]"}, Fails("must be positive")},
      {"ResizeNearestNeighborGrad", {g, "int32 [1]"}, Fails("two elements")},
      {"ResizeBicubicGrad", {g, "float32(1,1,1,2) [0 0]"}, Fails("batch size and channels")},
      {"ResizeBilinearGrad", {"float32(1,0,2,1) []", g}, Fails("must be positive")},
      {"ScaleAndTranslateGrad",
       {g, g, "float32 [1]", "float32 [0 0]"},
       Fails("must have shape [2]")},
  });
}

}  // namespace
}  // namespace tracefn::internal
