#include <gmock/gmock.h>

#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {
namespace {

using enum DType;
using testing::Contains;
using testing::Not;

// state = tanh(rows[i] x weights + state), for i below `turns`.
class Recurrence : public GraphBuilder {
 public:
  Recurrence(const Array& rows, const Shape& declared, const Array& weights, int32_t turns,
             bool constant_weights = true, std::string_view element_shape = "int32 [-1, 3]") {
    const auto literal = [](std::string name, const Array& value) -> SourceNode {
      return {std::move(name), "Const", {}, {{"dtype", value.dtype()}, {"value", value}}};
    };
    Define("test", {literal("turns", MakeScalar(turns)), {"more", "Less", {"i", "turns"}}},
           {"more"});
    Define("step",
           {literal("one", MakeScalar(1)),
            literal("shape", Parse(element_shape)),
            {"next", "AddV2", {"i", "one"}},
            {"row", "TensorListGetItem", {"list", "i", "shape"}, {{"element_dtype", kFloat32}}},
            {"product", "MatMul", {"row", "weights"}},
            {"sum", "AddV2", {"product", "state"}},
            {"tanh", "Tanh", {"sum"}}},
           {"next", "tanh", "list", "weights"});
    const std::string list =
        Op("TensorListFromTensor", {Input(rows, declared), Constant(Parse("int32 -1"))});
    result = Op("While",
                {Constant(MakeScalar(0)), Input(RandomArray(kFloat32, {rows.shape()[1], 5}, 9)),
                 list, constant_weights ? Constant(weights) : Input(weights)},
                {{"cond", FunctionName{"test"}}, {"body", FunctionName{"step"}}}) +
             ":1";
  }

  std::string result;

 private:
  void Define(const std::string& name, std::vector<SourceNode> nodes,
              const std::vector<std::string>& results) {
    SourceFunction function = {
        name, {{"i"}, {"state"}, {"list"}, {"weights"}}, {}, std::move(nodes), {}};
    for (const std::string& tensor : results)
      function.results.push_back({tensor, kInvalid, tensor});
    source().library[name] = std::make_shared<SourceFunction>(std::move(function));
  }
};

TEST(LoopRules, AProductOfRowsLeavesTheLoop) {
  for (uint32_t seed = 0; seed < 24; ++seed) {
    const int32_t length = static_cast<int32_t>(seed % 5);
    const Array rows = RandomArray(kFloat32, {length, 1 + seed % 3, 3}, seed);
    const Recurrence graph(rows, seed % 2 == 0 ? rows.shape() : Shape{kUnknown, kUnknown, 3},
                           RandomArray(kFloat32, {3, 5}, seed + 100), length - (seed % 7 == 0),
                           seed % 4 < 2);
    EXPECT_THAT(graph.OptimizedOps({graph.result}), testing::ElementsAre("BatchMatMulV2", "_Loop"));
    EXPECT_TRUE(graph.PlanAgrees({graph.result}, {1e-5, 1e-6})) << "seed " << seed;
  }
}

TEST(LoopRules, AnExactPlanOnlyDropsTheList) {
  const Array rows = RandomArray(kFloat32, {4, 2, 3}, 1);
  const Recurrence graph(rows, rows.shape(), RandomArray(kFloat32, {3, 5}, 2), 4);
  EXPECT_THAT(graph.OptimizedOps({graph.result}, {.exact = true}), testing::ElementsAre("_Loop"));
  EXPECT_TRUE(Matches(graph.Run({graph.result}, {1, {.exact = true}}).value()[0],
                      graph.Interpret({graph.result}).value()[0]));
}

TEST(LoopRules, KeepErrorsAndAddNone) {
  const Array rows = RandomArray(kFloat32, {4, 2, 3}, 1);
  const Recurrence too_long(rows, rows.shape(), RandomArray(kFloat32, {3, 5}, 2), 5);
  EXPECT_EQ(too_long.Run({too_long.result}).status(),
            too_long.Interpret({too_long.result}).status());
  EXPECT_TRUE(FailsWith(too_long.Run({too_long.result}).status(), "/row, op TensorListGetItem"));

  const Recurrence wrong_item(rows, rows.shape(), RandomArray(kFloat32, {3, 5}, 2), 4, true,
                              "int32 [7, 3]");
  EXPECT_FALSE(wrong_item.Run({wrong_item.result}).ok());

  const Recurrence never_runs(rows, Shape::OfRank(3), RandomArray(kFloat32, {4, 5}, 2), 0, true,
                              "int32 -1");
  EXPECT_THAT(never_runs.OptimizedOps({never_runs.result}), Not(Contains("BatchMatMulV2")));
  EXPECT_TRUE(never_runs.PlanAgrees({never_runs.result}));
}

}  // namespace
}  // namespace tracefn::internal
