#include "tracefn/tests/ops/array/reference.h"
#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {
namespace {

TEST(Scatter, Cases) {
  const std::string x = "int32 [[1 2] [3 4]]";
  const std::string twice = "int32 [[0] [0]]";
  ExpectCases({
      {"ScatterNd",
       {"int32 [[2] [0] [2]]", "float32 [1 2 4]", "int32 [4]"},
       Gives({"float32 [2 0 5 0]"})},
      {"ScatterNd", {twice, "bool [true true]", "int32 [2]"}, Gives({"bool [true false]"})},
      {"ScatterNd", {twice, "string ['a' 'b']", "int32 [2]"}, Gives({"string ['ab' '']"})},
      {"ScatterNd", {"int64(0,1) []", "float16(0) []", "int64 [1]"}, Gives({"float16 [0]"})},
      {"TensorScatterAdd", {x, twice, x}, Gives({"int32 [[5 8] [3 4]]"})},
      {"TensorScatterAdd",
       {"int32 [2147483647]", "int32 [[0]]", "int32 [1]"},
       Gives({"int32 [-2147483648]"})},
      {"TensorScatterSub", {x, "int64 [[1 0]]", "int32 [5]"}, Gives({"int32 [[1 2] [-2 4]]"})},
      {"TensorScatterSub", {"float16 [1]", twice, "float16 [2 0.5]"}, Gives({"float16 [-1.5]"})},
      {"TensorScatterUpdate", {x, twice, x}, Gives({"int32 [[3 4] [3 4]]"})},
      {"TensorScatterUpdate",
       {"string ['a' 'b']", "uint16 [[1]]", "string ['c']"},
       Gives({"string ['a' 'c']"})},
      {"TensorScatterUpdate",
       {x, "int32 [[1 31]]", "int32 [5]"},
       Fails("indices[0] = [1, 31] does not index into shape [2,2]")},
      {"TensorScatterAdd", {x, twice, "int32 [1 2]"}, Fails("updates must have shape [2,2]")},
      {"ScatterNd", {twice, "int32 [1 2]", "int32 [0]"}, Fails("empty output")},
      {"ScatterNd", {twice, "int32 [1 2]", "int32 [-4]"}, Fails("-4")},
  });
}

TEST(Scatter, UpdatesATemporaryInPlaceUnlessItIsAlsoTheUpdates) {
  for (const bool updates_itself : {false, true}) {
    GraphBuilder g;
    const auto x = g.Input(Parse("int32 [1 2 3]"));
    const auto temporary = g.Op("ReverseV2", {x, g.Constant(Int32s({0}))});
    const auto indices = g.Input(Parse("int32 [[1] [2] [0]]"));
    const auto sum = g.Op("TensorScatterAdd", {temporary, indices, updates_itself ? temporary : x});
    EXPECT_TRUE(g.PlanAgrees({g.Op("ReverseV2", {sum, g.Constant(Int32s({0}))})}));
  }
}

TEST(BadIndicesPolicy, SkipsSlicesOutsideTheTarget) {
  const auto policy = [](const char* name) {
    return Attrs{{"bad_indices_policy", std::string(name)}};
  };
  const std::string indices = "int32 [[2] [1] [-1]]";
  ExpectCases({
      {"GatherNd", {"int32 [5 6]", indices}, Gives({"int32 [0 6 0]"}), policy("IGNORE")},
      {"ScatterNd",
       {indices, "int8 [1 2 3]", "int32 [2]"},
       Gives({"int8 [0 2]"}),
       policy("IGNORE")},
      {"TensorScatterUpdate",
       {"int8 [5 6]", indices, "int8 [1 2 3]"},
       Gives({"int8 [5 2]"}),
       policy("IGNORE")},
      {"GatherNd", {"int32 [5 6]", indices}, Fails("does not index"), policy("ERROR")},
      {"GatherNd", {"int32 [5 6]", indices}, Fails("but is 'WRAP'"), policy("WRAP")},
  });
}

}  // namespace
}  // namespace tracefn::internal
