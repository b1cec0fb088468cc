#include <gtest/gtest.h>

#include <cmath>
#include <complex>

#include "tracefn/tests/ops/product/reference.h"
#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using enum DType;

TEST(MatMul, Cases) {
  const std::string a = "float32 [[1, 2], [3, 4]]";
  const std::string b = "float32 [[5, 6], [7, 8]]";
  ExpectCases({
      {"MatMul", {a, b}, Gives({"float32 [[19, 22], [43, 50]]"})},
      {"MatMul", {a, b}, Gives({"float32 [[26, 30], [38, 44]]"}), {{"transpose_a", true}}},
      {"MatMul", {a, b}, Gives({"float32 [[17, 23], [39, 53]]"}), {{"transpose_b", true}}},
      {"MatMul", {"float32(2,0) []", "float32(0,1) []"}, Gives({"float32 [[0], [0]]"})},
      {"MatMul", {"int64(1,0) []", "int64(0,2) []"}, Gives({"int64 [[0, 0]]"})},
      {"MatMul", {"float32(0,2) []", b}, Gives({"float32(0,2) []"})},
      {"MatMul",
       {"float32 [[inf], [nan]]", "float32 [[0, -1]]"},
       Gives({"float32 [[nan, -inf], [nan, nan]]"})},
      {"MatMul", {"int32 [[2147483647, -1]]", "int32 [[2], [3]]"}, Gives({"int32 [[-5]]"})},
      {"MatMul",
       {"float16 [[2048, 1, 1]]", "float16 [[1], [1], [1]]"},
       Gives({"float16 [[2050]]"})},
      {"MatMul",
       {"float32 [[1, 2, 3]]", b},
       Fails("Matrix size-incompatible: In[0]: [1,3], In[1]: [2,2]")},
      {"MatMul", {"float32 [1, 2]", b}, Fails("In[0]")},
      {"MatMul", {a, "float32 [[[1], [2]]]"}, Fails("In[1]")},
  });
}

TEST(MatMul, AZeroThatMeetsAnInfiniteWeightGivesNaNHoweverLargeTheWeights) {
  std::minstd_rand random(1);
  const Array x = SmallIntegers(kFloat32, {1, 1100}, random);
  const Array weights = SmallIntegers(kFloat32, {1100, 203}, random);
  const auto with = [](const Array& array, int64_t index, float value) {
    Array changed = array.Clone();
    changed.mutable_elements<float>()[index] = value;
    return changed;
  };
  const auto expect_plan_agrees = [](const Array& a, const Array& b) {
    GraphBuilder graph;
    const std::string product = graph.Op("MatMul", {graph.Input(a), graph.Constant(b)});
    ForEachSimdTarget([&] { EXPECT_TRUE(graph.PlanAgrees({product})); });
  };
  expect_plan_agrees(x, weights);
  expect_plan_agrees(with(x, 1099, NAN), weights);
  expect_plan_agrees(with(x, 1, 0), with(weights, 210, INFINITY));
}

TEST(BatchMatMul, Cases) {
  const std::string one = "int32 [[[1, 2]]]";
  const std::string two = "int32 [[[1], [2]], [[3], [4]]]";
  const std::string three = "int32 [[[1, 2]], [[1, 2]], [[1, 2]]]";
  ExpectCases({
      {"BatchMatMul", {two, two}, Gives({"int32 [[[5]], [[25]]]"}), {{"adj_x", true}}},
      {"BatchMatMul", {one, two}, Fails("same batch dimensions: [1,1,2] vs. [2,2,1]")},
      {"BatchMatMul", {"int32 [[1, 2]]", two}, Fails("same batch dimensions")},
      {"BatchMatMulV2", {one, two}, Gives({"int32 [[[5]], [[11]]]"})},
      {"BatchMatMulV2", {"int32(0,1,2) []", "int32 [[1], [2]]"}, Gives({"int32(0,1,1) []"})},
      {"BatchMatMulV2",
       {"float32(2,1,0) []", "float32(2,0,1) []"},
       Gives({"float32 [[[0]], [[0]]]"})},
      {"BatchMatMulV2", {three, two}, Fails("compatible batch dimensions: [3,1,2] vs. [2,2,1]")},
      {"BatchMatMulV2", {two, two}, Fails("Dimensions must be equal, but are 1 and 2")},
      {"BatchMatMulV2", {"int32 [1, 2]", two}, Fails("In[0]")},
      {"BatchMatMulV3",
       {"int8 [[-100, -100]]", "uint8 [[200], [200]]"},
       Gives({"int32 [[-40000]]"}),
       {{"Tout", kInt32}}},
      {"BatchMatMulV3",
       {"bfloat16 [[0.5, 2]]", "int8 [[-3], [4]]"},
       Gives({"bfloat16 [[6.5]]"}),
       {{"Tout", kBFloat16}}},
      {"BatchMatMulV3",
       {"float32 [[1]]", "int8 [[1]]"},
       Fails("cannot multiply float32 by int8 into float32"),
       {{"Tout", kFloat32}}},
  });
}

TEST(BatchMatMul, AnAdjointConjugatesAndATransposeDoesNot) {
  using Complex = std::complex<float>;
  const auto matrix = [](Complex x) { return MakeScalar(x).View({1, 1}); };
  const std::vector<Array> inputs = {matrix({1, 2}), matrix({3, 4})};
  ExpectOp("MatMul", {{"transpose_a", true}}, inputs, {matrix({-5, 10})});
  ExpectOp("BatchMatMulV2", {{"adj_x", true}}, inputs, {matrix({11, -2})});
  ExpectOp("BatchMatMulV2", {{"adj_y", true}}, inputs, {matrix({11, 2})});
}

TEST(BatchMatMul, MatchesTheDefinitionForAnyBroadcastAndDType) {
  const std::vector<DType> others = {kFloat64, kFloat16, kBFloat16, kInt16,
                                     kInt32,   kUInt8,   kUInt64};
  std::minstd_rand random(1);
  for (int round = 0; round < 84; ++round) {
    const DType dtype = round % 3 == 0 ? others[round / 3 % others.size()] : kFloat32;
    const auto up_to = [&](int limit) { return static_cast<int64_t>(1 + random() % limit); };
    LetterValues sizes = {{'i', round % 4 == 0 ? 1 : up_to(8)}, {'j', up_to(20)}, {'k', up_to(12)}};
    const bool adj_x = random() % 2;
    const bool adj_y = random() % 2;
    std::vector<std::string> subscripts = {adj_x ? "ki" : "ik", adj_y ? "jk" : "kj"};
    std::vector<Array> inputs;
    for (std::string& subscript : subscripts) {
      Dims dims = ShapeOfLetters(subscript, sizes).dims();
      for (const char letter : std::string("cba").substr(0, random() % 4)) {
        subscript.insert(subscript.begin(), letter);
        dims.insert(dims.begin(), random() % 3 == 0 ? 1 : 2 + letter % 2);
        sizes[letter] = std::max(sizes[letter], dims.front());
      }
      inputs.push_back(SmallIntegers(dtype, dims, random));
    }
    const std::string output = std::string("abcij").substr(6 - sizes.size());
    SCOPED_TRACE(ToString(inputs[0].shape()) + " x " + ToString(inputs[1].shape()));
    ExpectOp("BatchMatMulV2", {{"adj_x", adj_x}, {"adj_y", adj_y}}, inputs,
             {ReferenceEinsum(inputs, subscripts, output, sizes)});
  }
}

TEST(BatchMatMul, AnExactPlanOnAnyThreadsEqualsTheEagerCall) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const int64_t batch : {1, 3, 20}) {
      GraphBuilder graph;
      const std::string product =
          graph.Op("BatchMatMulV2", {graph.Input(RandomArray(dtype, {batch, 140, 300}, 1)),
                                     graph.Constant(RandomArray(dtype, {batch, 300, 70}, 2))});
      const Array eager = graph.Interpret({product}).value()[0];
      for (const int threads : {1, 2, 3}) {
        EXPECT_TRUE(Matches(graph.Run({product}, {threads, {.exact = true}}).value()[0], eager));
      }
    }
  }
}

}  // namespace
}  // namespace tracefn::internal
