#include "tracefn/ops/state/variable_ops.h"

#include <gmock/gmock.h>

#include <thread>

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/runtime/state/environment.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::shared_ptr<VariableCell> Variable(const Array& value, const Shape& declared) {
  auto variable = std::make_shared<VariableCell>("v", value.dtype(), declared);
  EXPECT_TRUE(variable->Assign(value.Clone()).ok());
  return variable;
}

Array HandleOf(std::shared_ptr<VariableCell> variable) {
  return MakeHandle(DType::kResource, std::move(variable));
}

// A node that finds the variable in the graph's environment.
std::string AddVariable(GraphBuilder& graph, const std::shared_ptr<VariableCell>& variable) {
  graph.source().environment = std::make_shared<Environment>();
  EXPECT_TRUE(
      graph.source().environment->FindOrMake("/v/VarHandleOp", [&] { return variable; }).ok());
  return graph.Op(
      "VarHandleOp", {},
      {{"dtype", variable->dtype()}, {"shape", variable->shape()}, {"shared_name", "v"}});
}

// For a writer, the outcome is the variable's new value.
struct Case {
  std::string op;
  std::string value;
  std::vector<std::string> inputs;
  Outcome outcome;
  Attrs attrs = {};
};

void Check(const Case& c, bool declares_shape, bool planned) {
  const Array before = Parse(c.value);
  const auto variable = Variable(before, declares_shape ? before.shape() : Shape::UnknownRank());
  GraphBuilder graph;
  std::vector<std::string> inputs = {AddVariable(graph, variable)};
  for (const std::string& input : c.inputs) inputs.push_back(graph.Input(Parse(input)));
  const bool writes = AllOps().Find(c.op)->Has(kEffect);
  const std::vector<std::string> fetches = {(writes ? "^" : "") + graph.Op(c.op, inputs, c.attrs)};
  // A variable that keeps changing is not frozen, so the plan runs the op's own kernel.
  const auto stale = std::make_shared<StaleFlag>();
  while (variable->Freeze(stale)) ASSERT_TRUE(variable->Assign(before.Clone()).ok());
  const auto results = planned ? graph.Run(fetches) : graph.Interpret(fetches);
  if (!c.outcome.error.empty()) {
    EXPECT_TRUE(FailsWith(results.status(), c.outcome.error));
    EXPECT_TRUE(Matches(*variable->Read(), before));
    return;
  }
  ASSERT_TRUE(results.ok()) << results.status();
  EXPECT_TRUE(Matches(writes ? *variable->Read() : results->at(0), Parse(c.outcome.outputs[0])));
}

void CheckEveryWay(const std::vector<Case>& cases) {
  for (const Case& c : cases) {
    for (const int way : {0, 1, 2, 3}) {
      SCOPED_TRACE(fmt::format("{} on {}, way {}", c.op, c.value, way));
      Check(c, way % 2 == 0, way >= 2);
    }
  }
}

const char kRows[] = "int32 [[1, 2], [3, 4], [5, 6]]";

TEST(VariableOps, AChangeThatCostsNoPlanDoesNotCountAgainstFreezing) {
  const auto variable = Variable(Parse(kRows), Shape::UnknownRank());
  for (int i = 0; i < 5; ++i) {
    ASSERT_NE(variable->Freeze(std::make_shared<StaleFlag>()), nullptr);
    ASSERT_TRUE(variable->Assign(Parse(kRows)).ok());
  }
}

TEST(VariableOps, Read) {
  const Attrs int32 = {{"dtype", DType::kInt32}};
  const Attrs batched = {{"dtype", DType::kInt32}, {"batch_dims", 1}};
  CheckEveryWay({
      {"ReadVariableOp", kRows, {}, Gives({kRows}), int32},
      {"ReadVariableOp", "int32(0,2) []", {}, Gives({"int32(0,2) []"}), int32},
      {"ReadVariableOp", "string 'a'", {}, Gives({"string 'a'"}), {{"dtype", DType::kString}}},
      {"ReadVariableOp", "float32 1", {}, Fails("'v' is float32, but is used as int32"), int32},
      {"ResourceGather", kRows, {"int64 [2, 0]"}, Gives({"int32 [[5, 6], [1, 2]]"}), int32},
      {"ResourceGather", kRows, {"int32 []"}, Gives({"int32(0,2) []"}), int32},
      {"ResourceGather", kRows, {"int32 [1, 0, 1]"}, Gives({"int32 [2, 3, 6]"}), batched},
      {"ResourceGather", kRows, {"int32 [3]"}, Fails("indices[0] = 3 is not in [0, 3)"), int32},
      {"ResourceGatherNd", kRows, {"int32 [[2, 1]]"}, Gives({"int32 [6]"}), int32},
      {"VariableShape", kRows, {}, Gives({"int32 [3, 2]"})},
      {"VariableShape", "int32 1", {}, Gives({"int64 []"}), {{"out_type", DType::kInt64}}},
      {"VarIsInitializedOp", kRows, {}, Gives({"bool true"})},
  });
}

TEST(VariableOps, Write) {
  const std::string pair = "float32 [1, 2]";
  CheckEveryWay({
      {"AssignVariableOp", pair, {"float32 [3, 4]"}, Gives({"float32 [3, 4]"})},
      {"AssignVariableOp", "string 'a'", {"string 'b'"}, Gives({"string 'b'"})},
      {"AssignVariableOp", pair, {"int32 [3, 4]"}, Fails("cannot be assigned a int32")},
      {"AssignAddVariableOp", pair, {"float32 [3, 4]"}, Gives({"float32 [4, 6]"})},
      {"AssignAddVariableOp", pair, {"float32 1"}, Fails("shapes must be equal")},
      {"AssignSubVariableOp", "int64 5", {"int64 7"}, Gives({"int64 -2"})},
      {"AssignSubVariableOp", "float16 []", {"float16 []"}, Gives({"float16 []"})},
      {"ResourceApplyGradientDescent",
       pair,
       {"float32 0.5", "float32 [2, 8]"},
       Gives({"float32 [0, -2]"})},
      {"ResourceApplyGradientDescent", pair, {pair, pair}, Fails("alpha")},
      {"ResourceScatterUpdate",
       kRows,
       {"int32 [2, 2]", "int32 [[7, 7], [8, 9]]"},
       Gives({"int32 [[1, 2], [3, 4], [8, 9]]"})},
      {"ResourceScatterUpdate",
       kRows,
       {"int32 0", "int32 0"},
       Gives({"int32 [[0, 0], [3, 4], [5, 6]]"})},
      {"ResourceScatterAdd",
       kRows,
       {"int64 [1, 1]", "int32 10"},
       Gives({"int32 [[1, 2], [23, 24], [5, 6]]"})},
      {"ResourceScatterSub", pair, {"int32 [[1]]", "float32 [[3]]"}, Gives({"float32 [1, -1]"})},
      {"ResourceScatterAdd", pair, {"int32 [0, 2]", pair}, Fails("indices[1] = 2 is not in")},
      {"ResourceScatterAdd", pair, {"int32 [0]", pair}, Fails("updates.shape [2]")},
  });
}

TEST(VariableOps, AGradientStepCoversALongVariable) {
  const Array before = RandomArray(DType::kFloat32, {100'003}, 1);
  const Array delta = RandomArray(DType::kFloat32, before.shape(), 2);
  const auto variable = Variable(before, before.shape());
  const Array inputs[] = {HandleOf(variable), MakeScalar(0.25f), delta};
  ASSERT_TRUE(RunEager(kResourceApplyGradientDescent, {}, inputs, {.threads = 2}).ok());
  Array expected = before.Clone();
  for (int64_t i = 0; i < expected.size(); ++i) {
    expected.mutable_elements<float>()[i] -= 0.25f * delta.elements<float>()[i];
  }
  EXPECT_TRUE(Matches(*variable->Read(), expected));
}

TEST(VariableOps, ANewVariableHasNoValue) {
  const Attrs attrs = {{"dtype", DType::kInt32}, {"shape", Shape{2}}, {"shared_name", "w"}};
  const Arrays handle = *RunEager(kVarHandleOp, attrs, {});
  EXPECT_TRUE(Matches(RunEager(kVarIsInitializedOp, {}, handle)->at(0), Parse("bool false")));
  EXPECT_TRUE(FailsWith(RunEager(kReadVariableOp, attrs, handle).status(), "'w' is uninitialized"));
  const Array wrong[] = {handle[0], Parse("int32 [1, 2, 3]")};
  EXPECT_TRUE(FailsWith(RunEager(kAssignVariableOp, {}, wrong).status(), "incompatible"));
}

TEST(VariableOps, RefuseAnotherKindOfResource) {
  const Array handle[] = {MakeHandle(DType::kResource, std::make_shared<Object>())};
  EXPECT_TRUE(FailsWith(RunEager(kVariableShape, {}, handle).status(), "not a variable"));
}

TEST(VariableOps, ConcurrentAdditionsAllCount) {
  const auto variable = Variable(Parse("int32 0"), {});
  const auto add = [inputs = Arrays{HandleOf(variable), Parse("int32 1")}] {
    for (int i = 0; i < 1000; ++i) ASSERT_TRUE(RunEager(kAssignAddVariableOp, {}, inputs).ok());
  };
  std::thread other(add);
  add();
  other.join();
  EXPECT_TRUE(Matches(*variable->Read(), Parse("int32 2000")));
}

TEST(VariableOps, ReadsOfAFrozenVariableBecomeConstants) {
  GraphBuilder graph;
  const Attrs int32 = {{"dtype", DType::kInt32}};
  const auto frozen = Variable(Parse(kRows), {3, 2})->Freeze(std::make_shared<StaleFlag>());
  const std::string handle = AddVariable(graph, frozen);
  const std::string read = graph.Op("ReadVariableOp", {handle}, int32);
  const std::vector<std::string> folded = {graph.Op("Neg", {read}), "^" + read,
                                           graph.Op("VariableShape", {handle})};
  const std::string rows =
      graph.Op("ResourceGather", {handle, graph.Input(Parse("int32 [1]"))}, int32);
  EXPECT_THAT(graph.OptimizedOps(folded), IsEmpty());
  EXPECT_THAT(graph.OptimizedOps({rows}), ElementsAre("GatherV2"));
  EXPECT_TRUE(graph.PlanAgrees(folded));
  EXPECT_TRUE(graph.PlanAgrees({rows}));
}

TEST(VariableOps, ALazyValueIsLoadedOnceAndOnlyIfNeeded) {
  VariableCell variable("v", DType::kInt32, {});
  int loads = 0;
  const auto load = [&]() -> absl::StatusOr<Array> {
    if (++loads == 1) return DataLoss("not yet");
    return Parse("int32 7");
  };
  ASSERT_TRUE(variable.AssignLazily(DType::kInt32, {}, load).ok());
  EXPECT_TRUE(variable.is_initialized());
  EXPECT_TRUE(FailsWith(variable.Read().status(), "not yet"));
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(Matches(*variable.Read(), Parse("int32 7")));
  ASSERT_TRUE(variable.AssignLazily(DType::kInt32, {}, load).ok());
  ASSERT_TRUE(variable.Assign(Parse("int32 8")).ok());
  EXPECT_TRUE(Matches(*variable.Read(), Parse("int32 8")));
  EXPECT_EQ(loads, 2);
}

}  // namespace
}  // namespace tracefn::internal
