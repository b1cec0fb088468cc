#include <gmock/gmock.h>

#include <sstream>

#include "tracefn/ops/debug/print_stream.h"
#include "tracefn/ops/registry.h"
#include "tracefn/runtime/exec/plan.h"
#include "tracefn/runtime/state/environment.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {
namespace {

using enum DType;
using testing::ElementsAre;

SourceNode Literal(std::string name, std::string_view text) {
  const Array value = Parse(text);
  return {std::move(name), "Const", {}, {{"dtype", value.dtype()}, {"value", value}}};
}

class ControlFlow : public testing::Test, protected GraphBuilder {
 protected:
  using GraphBuilder::Run;
  std::string Const(std::string_view text) { return Constant(Parse(text)); }
  std::string In(std::string_view text) { return Input(Parse(text)); }

  // Its arguments are a, b, c... They and its results are declared as int32.
  FunctionName Define(int arguments, std::vector<SourceNode> nodes,
                      const std::vector<std::string>& results,
                      std::vector<std::string> effects = {}) {
    SourceFunction function = {
        fmt::format("f{}", source().library.size()), {}, {}, std::move(nodes), std::move(effects)};
    for (int i = 0; i < arguments; ++i) {
      function.arguments.push_back({std::string(1, static_cast<char>('a' + i)), kInt32});
    }
    for (const std::string& tensor : results) function.results.push_back({"out", kInt32, tensor});
    const std::string name = function.name;
    source().library[name] = std::make_shared<SourceFunction>(std::move(function));
    return {name};
  }

  static Attrs Branches(FunctionName then_branch, FunctionName else_branch) {
    return {{"then_branch", std::move(then_branch)}, {"else_branch", std::move(else_branch)}};
  }

  // Turns as often as its first variable says. `results` are those of the others.
  Attrs Countdown(std::vector<SourceNode> nodes, std::vector<std::string> results,
                  std::vector<std::string> effects = {}) {
    nodes.push_back(Literal("one", "int32 1"));
    nodes.push_back({"left", "Sub", {"a", "one"}});
    results.insert(results.begin(), "left");
    const int count = static_cast<int>(results.size());
    return {{"cond", Define(count, {}, {"a"})},
            {"body", Define(count, std::move(nodes), results, std::move(effects))}};
  }

  void ExpectGives(const std::string& fetch, std::string_view expected) {
    for (const auto& results : {Interpret({fetch}), Run({fetch}), Run({fetch}, {.threads = 2})}) {
      ASSERT_TRUE(results.ok()) << results.status();
      EXPECT_TRUE(Matches((*results)[0], Parse(expected)));
    }
  }

  void ExpectFails(const std::string& fetch, std::string_view text) {
    EXPECT_TRUE(FailsWith(Interpret({fetch}).status(), text));
    EXPECT_TRUE(FailsWith(Run({fetch}).status(), text));
  }
};

TEST_F(ControlFlow, ALoopUpdatesInPlaceOnlyWhatNothingReadsLater) {
  const std::vector<SourceNode> nodes = {Literal("shape", "int32 [1 1]"),
                                         Literal("axis", "int32 0"),
                                         Literal("amount", "int32 [10]"),
                                         {"at", "Reshape", {"a", "shape"}},
                                         {"next", "TensorScatterAdd", {"b", "at", "amount"}},
                                         {"old", "Sum", {"b", "axis"}},
                                         {"sum", "AddV2", {"c", "old"}}};
  const std::vector<std::string> inputs = {In("int32 3"), In("int32 [1 2 3 4]"), In("int32 0")};
  const std::string loop = Op("While", inputs, Countdown(nodes, {"next", "sum"}));
  ExpectGives(loop + ":1", "int32 [1 12 13 14]");
  ExpectGives(loop + ":2", "int32 60");
  EXPECT_TRUE(PlanAgrees({loop + ":1", loop + ":2"}));
  EXPECT_TRUE(Matches(GraphBuilder::inputs()[1], Parse("int32 [1 2 3 4]")));
}

TEST_F(ControlFlow, AConditionIsTrueAsInTensorFlow) {
  const Attrs attrs = Branches(Define(1, {}, {"a"}), Define(1, {{"neg", "Neg", {"a"}}}, {"neg"}));
  for (const char* yes : {"bool true", "int32 -3", "float32 0.5", "string 'a'", "bool [false]"}) {
    ExpectGives(Op("If", {In(yes), In("int32 4")}, attrs), "int32 4");
  }
  for (const char* no : {"bool false", "int64 0", "string ''", "int32 []"}) {
    ExpectGives(Op("StatelessIf", {In(no), In("int32 4")}, attrs), "int32 -4");
  }
}

TEST_F(ControlFlow, ACaseOutOfRangeTakesTheLastBranch) {
  const Attrs attrs = {
      {"branches", std::vector{Define(0, {Literal("x", "int32 [1]")}, {"x"}),
                               Define(0, {Literal("x", "int32 [[2, 3]]")}, {"x"})}}};
  ExpectGives(Op("Neg", {Op("Case", {In("int32 0")}, attrs)}), "int32 [-1]");
  ExpectGives(Op("Neg", {Op("Case", {In("int32 -1")}, attrs)}), "int32 [[-2, -3]]");
  ExpectGives(Op("Case", {In("int32 9")}, attrs), "int32 [[2, 3]]");
  ExpectFails(Op("Case", {In("int32 [0]")}, attrs), "must be an int32 scalar");
}

TEST_F(ControlFlow, WhatIsWrongInABranchMattersOnlyIfItIsTaken) {
  const std::pair<SourceNode, std::string> faults[] = {
      {{"bad", "Unheard", {"a"}}, "not supported [node If_"},
      {{"bad", "Neg", {"nowhere"}}, "'nowhere' names no node"},
      {{"bad", "MatMul", {"a", "a"}}, "op MatMul"},
      {{"bad", "FloorDiv", {"a", "a"}}, "by zero"}};
  for (const auto& [node, message] : faults) {
    const Attrs attrs = Branches(Define(1, {node}, {"bad"}), Define(1, {}, {"a"}));
    ExpectGives(Op("If", {In("bool false"), Const("int32 0")}, attrs), "int32 0");
    ExpectFails(Op("If", {In("bool true"), Const("int32 0")}, attrs), message);
  }
}

TEST_F(ControlFlow, UnusedOutputsAndTheirInputsArePruned) {
  const FunctionName body = Define(2, {{"bad", "FloorDiv", {"a", "a"}}}, {"bad", "b", "a"});
  const std::string node =
      Op("If", {In("bool true"), In("int32 0"), Op("Unheard", {})}, Branches(body, body));
  ExpectGives(node + ":2", "int32 0");
  ExpectFails(node + ":1", "Unheard");
}

TEST_F(ControlFlow, AnUnusedOutputThatFailsHidesNoShapeOfItsBranch) {
  const Attrs attrs =
      Branches(Define(1, {Literal("x", "int32 [1]"), {"bad", "Unheard", {"a"}}}, {"x", "bad"}),
               Define(1, {Literal("x", "int32 [2, 3]")}, {"x", "a"}));
  const std::string y = Op("Neg", {Op("If", {In("bool true"), In("int32 0")}, attrs)});
  EXPECT_FALSE(Import({y})->results()[0].shape().is_static());
  ExpectGives(y, "int32 [-1]");
}

TEST_F(ControlFlow, AVariableThatFailsButIsNeverNeededHidesNoGrowth) {
  const Attrs attrs = Countdown({Literal("axis", "int32 0"),
                                 {"more", "ConcatV2", {"b", "b", "axis"}},
                                 {"bad", "MatMul", {"c", "c"}}},
                                {"more", "bad"});
  const std::string loop = Op("While", {In("int32 2"), In("int32 [1]"), In("int32 0")}, attrs);
  const Attrs pick = Branches(Define(2, {}, {"a"}), Define(2, {}, {"b"}));
  ExpectGives(Op("Size", {loop + ":1"}), "int32 4");
  const auto size =
      Run({Op("If", {Const("bool true"), Op("Size", {loop + ":1"}), loop + ":2"}, pick)});
  EXPECT_TRUE(Matches(size.value()[0], Parse("int32 4")));
}

TEST_F(ControlFlow, AnUnsetItemThatIsAHandleMustBeAScalar) {
  const Attrs lists = {{"element_dtype", kVariant}};
  const std::string shape = Const("int32 [0]");
  const std::string list = Op("TensorListReserve", {shape, In("int32 1")}, lists);
  const std::string item = Op("TensorListGetItem", {list, In("int32 0"), shape}, lists);
  const FunctionName length = Define(1, {{"length", "TensorListLength", {"a"}}}, {"length"});
  ExpectFails(Op("If", {In("bool true"), item}, Branches(length, length)),
              "must be a scalar, but has shape [0]");
}

TEST_F(ControlFlow, AConstantConditionInlinesItsBranch) {
  const Attrs attrs = Branches(Define(1, {{"neg", "Neg", {"a"}}}, {"neg"}), Define(1, {}, {"a"}));
  const std::string node =
      Op("If", {Op("LogicalNot", {Const("bool false")}), In("int32 4")}, attrs);
  EXPECT_THAT(OptimizedOps({node}), ElementsAre("Neg"));
  ExpectGives(node, "int32 -4");
}

TEST_F(ControlFlow, BranchesMustAgreeInTheirDTypes) {
  const Attrs attrs = Branches(Define(0, {Literal("x", "int64 1")}, {"x"}),
                               Define(0, {Literal("x", "int32 1")}, {"x"}));
  ExpectFails(Op("If", {In("bool true")}, attrs), "give int64 and int32");
}

TEST_F(ControlFlow, ALoopRotatesItsVariablesAndKeepsStaticShapes) {
  const Attrs fibonacci = Countdown({{"sum", "AddV2", {"b", "c"}}}, {"c", "sum"});
  const std::string loop =
      Op("While", {In("int32 10"), In("int32 [0]"), In("int32 [1]")}, fibonacci);
  ExpectGives(loop + ":1", "int32 [55]");
  EXPECT_EQ(Import({loop + ":1"})->results()[0].shape(), Shape({1}));
  ExpectGives(Op("While", {In("int32 0"), In("int32 7"), In("int32 1")}, fibonacci) + ":1",
              "int32 7");
}

TEST_F(ControlFlow, ALoopsShapesMayGrow) {
  const Attrs attrs = Countdown(
      {Literal("axis", "int32 0"), {"more", "ConcatV2", {"b", "c", "axis"}}}, {"more", "c"});
  const std::string loop =
      Op("While", {In("int32 3"), In("string ['a']"), Const("string ['b']")}, attrs);
  ExpectGives(loop + ":1", "string ['a', 'b', 'b', 'b']");
  ExpectGives(loop + ":2", "string ['b']");
  ExpectGives(Op("Size", {loop + ":1"}), "int32 4");
}

TEST_F(ControlFlow, LoopsNest) {
  const Attrs inner = Countdown({{"sum", "AddV2", {"b", "a"}}}, {"sum"});
  const Attrs outer = Countdown({{"inner", "While", {"a", "b"}, inner}}, {"inner:1"});
  ExpectGives(Op("While", {In("int32 4"), In("int32 0")}, outer) + ":1", "int32 20");
}

TEST_F(ControlFlow, ALoopDropsTheVariablesThatNothingNeeds) {
  const Attrs attrs =
      Countdown({{"odd", "Unheard", {"b"}}, {"sum", "AddV2", {"c", "a"}}}, {"odd", "sum"});
  const std::string loop = Op("While", {In("int32 3"), In("int32 0"), In("int32 0")}, attrs);
  ExpectGives(loop + ":2", "int32 6");
  EXPECT_TRUE(FailsWith(Import({loop + ":1"}).status(), "Unheard (node While_3/odd)"));
}

TEST_F(ControlFlow, AVariableIsNotNeededForPassingThroughAnInnerBody) {
  const Attrs inner =
      Countdown({{"bad", "FloorDiv", {"b", "b"}}, {"sum", "AddV2", {"c", "a"}}}, {"bad", "sum"});
  const FunctionName branch =
      Define(3, {{"in", "While", {"a", "b", "c"}, inner}}, {"in:1", "in:2"});
  const Attrs outer =
      Countdown({{"if", "If", {"a", "a", "b", "c"}, Branches(branch, branch)}}, {"if:0", "if:1"});
  const std::string loop = Op("While", {In("int32 3"), In("int32 0"), In("int32 0")}, outer);
  ExpectGives(loop + ":2", "int32 10");
  ExpectFails(loop + ":1", "by zero");
}

TEST_F(ControlFlow, UnsupportedOpsInBodiesAreListedWithTheOthers) {
  const Attrs attrs = Countdown({{"odd", "Inside", {"b"}}}, {"odd"});
  // As a lowered TensorFlow 1 loop has it.
  auto& body = source().library[attrs.Find<FunctionName>("body")->name];
  SourceFunction untyped = *body;
  untyped.results[1].dtype = kInvalid;
  body = std::make_shared<SourceFunction>(std::move(untyped));
  const std::string loop = Op("While", {In("int32 3"), In("int32 0")}, attrs);
  EXPECT_TRUE(FailsWith(Import({Op("Outside", {loop + ":1"})}).status(),
                        "Inside (node While_2/odd), Outside (node Outside_3)"));
}

TEST_F(ControlFlow, EffectsRunOnEveryTurn) {
  const Attrs attrs = Countdown(
      {{"text", "StringFormat", {"a"}, {{"template", "%s"}}}, {"say", "PrintV2", {"text"}}}, {},
      {"say"});
  std::ostringstream printed;
  std::ostream* const before = SetPrintStream(&printed);
  EXPECT_TRUE(Run({"^" + Op("While", {Const("int32 3")}, attrs)}).ok());
  SetPrintStream(before);
  EXPECT_EQ(printed.str(), "3\n2\n1\n");
}

TEST_F(ControlFlow, ABodyMustGiveWhatItTakes) {
  const Attrs attrs = {{"cond", Define(2, {}, {"a"})}, {"body", Define(2, {}, {"a"})}};
  ExpectFails(Op("While", {In("int32 1"), In("int32 1")}, attrs), "but gives int32 [node While");
}

TEST_F(ControlFlow, NestingPastTheLimitIsRefused) {
  Attrs attrs = Countdown({}, {});
  for (int depth = 0; depth < 70; ++depth)
    attrs = Countdown({{"in", "While", {"a"}, attrs}}, {}, {"in"});
  ExpectFails(Op("While", {In("int32 1")}, attrs), "limit");
}

TEST_F(ControlFlow, ATensorInsideCallsIsFedAndFetchedByName) {
  const FunctionName inner =
      Define(1, {{"scope/neg", "Neg", {"a"}}, {"sum", "AddV2", {"scope/neg", "a"}}}, {"sum"});
  const FunctionName outer =
      Define(1, {{"in/ner", "PartitionedCall", {"a"}, {{"f", inner}}}}, {"in/ner"});
  const std::string x = In("int32 4");
  const std::string call = Op("PartitionedCall", {x}, {{"f", outer}});
  const std::string tensor = call + "/in/ner/scope/neg:0";
  ExpectGives(tensor, "int32 -4");
  const Program program(
      internal::Import(source(), {{{x}, {tensor, kInt32}}, {call}}, AllOps()).value(), {});
  EXPECT_TRUE(Matches(CallProgram(program, {Parse("int32 4"), Parse("int32 10")}).value()[0],
                      Parse("int32 14")));
}

class Variables : public ControlFlow {
 protected:
  Variables() {
    source().environment = std::make_shared<Environment>();
    handle_ = Op("VarHandleOp", {}, {{"dtype", kInt32}, {"shape", Shape::OfRank(0)}});
    EXPECT_TRUE(Run({"^" + Op("AssignVariableOp", {handle_, Const("int32 1")})}).ok());
  }

  VariableCell& variable() {
    return dynamic_cast<VariableCell&>(*source().environment->resources()[0]);
  }
  static SourceNode Read(std::string name, std::vector<std::string> inputs) {
    return {std::move(name), "ReadVariableOp", std::move(inputs), {{"dtype", kInt32}}};
  }

  std::string handle_;
};

TEST_F(Variables, OneThatIsOnlyReadIsFoldedYetSeenToChange) {
  source().nodes.push_back(Read("read", {handle_}));
  const Program program(Import({Op("Neg", {"read"})}).value(), {});
  const auto first = program.NewWorkspace({}).value();
  EXPECT_EQ(first->plan().graph->nodes().size(), 1);
  for (int32_t value = 2; value < 8; ++value) {
    ASSERT_TRUE(variable().Assign(MakeScalar(value)).ok());
    EXPECT_TRUE(first->IsStale());
    EXPECT_TRUE(Matches(CallProgram(program, {}).value()[0], MakeScalar(-value)));
  }
  // By now it is read on each call instead.
  EXPECT_GT(program.NewWorkspace({}).value()->plan().graph->nodes().size(), 1);
}

TEST_F(Variables, OneThatALoopWritesStaysLive) {
  const Attrs attrs = Countdown({{"add", "AssignAddVariableOp", {"b", "a"}}}, {"b"}, {"add"});
  const std::string loop = Op("While", {Const("int32 3"), handle_}, attrs);
  source().nodes.push_back(Read("read", {handle_, "^" + loop}));
  const Program program(Import({"read"}).value(), {});
  EXPECT_TRUE(Matches(CallProgram(program, {}).value()[0], Parse("int32 7")));
  EXPECT_TRUE(Matches(CallProgram(program, {}).value()[0], Parse("int32 13")));
}

}  // namespace
}  // namespace tracefn::internal
