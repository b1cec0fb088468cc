#include <cmath>

#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

TEST(CrossEntropy, MatchesTheReference) {
  for (const int64_t classes : {1, 3, 10, 16, 50}) {
    const Shape shape = {19, classes};
    const Array logits = RandomArray(DType::kFloat32, shape, 1, -8, 8);
    const Array chosen = RandomArray(DType::kInt64, {19}, 2, 0, static_cast<double>(classes));
    std::vector<float> labels, losses, backprop;
    for (int64_t row = 0; row < 19; ++row) {
      const auto scores = logits.elements<float>().subspan(row * classes, classes);
      const int64_t label = chosen.elements<int64_t>()[row];
      double sum = 0;
      for (const double score : scores) sum += std::exp(score);
      losses.push_back(static_cast<float>(std::log(sum) - scores[label]));
      for (int64_t c = 0; c < classes; ++c) {
        labels.push_back(c == label ? 1 : 0);
        backprop.push_back(static_cast<float>(std::exp(double{scores[c]}) / sum - labels.back()));
      }
    }
    const std::vector<Array> expected = {MakeArray<float>({19}, losses),
                                         MakeArray<float>(shape, backprop)};
    ForEachSimdTarget([&] {
      ExpectOp("SparseSoftmaxCrossEntropyWithLogits", {}, {logits, chosen}, expected, {1e-6, 1e-6});
      ExpectOp("SoftmaxCrossEntropyWithLogits", {}, {logits, MakeArray<float>(shape, labels)},
               expected, {1e-6, 1e-6});
    });
  }
}

TEST(Losses, Cases) {
  const std::string dense = "SoftmaxCrossEntropyWithLogits";
  const std::string sparse = "Sparse" + dense;
  ExpectCases({
      {dense,
       {"float64 [0 1000]", "float64 [[1 0] [0 1]]"},
       Gives({"float64 [1000 0]", "float64 [[-1 1] [0 0]]"})},
      {dense,
       {"float32 [[0 1000]]", "float32 0.5"},
       Gives({"float32 [500]", "float32 [[-0.5 0.5]]"})},
      {dense, {"float32 [1 2]", "float32 [1 0]"}, Fails("rank")},
      {dense, {"float32 [[1 2]]", "float32 [[1 0 0]]"}, Fails("must be broadcastable")},
      {sparse, {"float32(0,2) []", "int32(0) []"}, Gives({"float32(0) []", "float32(0,2) []"})},
      {sparse, {"float32 [[1 2]]", "int32 [-1]"}, Fails("labels[0] = -1 is not in [0, 2)")},
      {sparse, {"float32 [[1 2]]", "int32 [0 1]"}, Fails("same first dimension")},
      {sparse, {"float32(1,0) []", "int32 [0]"}, Fails("at least one class")},
      {"L2Loss", {"float32 [1 2 3 4 5 6 7 8 9]"}, Gives({"float32 142.5"})},
      {"L2Loss", {"float16 [[3] [4]]"}, Gives({"float16 12.5"})},
      {"L2Loss", {"float64(0) []"}, Gives({"float64 0"})},
  });
}

}  // namespace
}  // namespace tracefn::internal
