#include "tracefn/runtime/graph/import.h"

#include <gmock/gmock.h>

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

SourceNode Placeholder(std::string name, Shape shape = Shape::UnknownRank()) {
  return {std::move(name), "Placeholder", {}, {{"dtype", kInt32}, {"shape", std::move(shape)}}};
}

SourceNode Constant(std::string name, std::string_view text) {
  const Array value = Parse(text);
  return {std::move(name), "Const", {}, {{"dtype", value.dtype()}, {"value", value}}};
}

SourceNode CallNode(std::string name, std::string function, std::vector<std::string> inputs) {
  return {std::move(name),
          "PartitionedCall",
          std::move(inputs),
          {{"f", FunctionName{std::move(function)}}}};
}

// Of int32 tensors, with the one argument "x".
void Define(SourceGraph& source, const std::string& name, std::vector<SourceNode> nodes,
            const std::vector<std::string>& results, std::vector<std::string> effects = {}) {
  SourceFunction function = {name, {{"x", kInt32}}, {}, std::move(nodes), std::move(effects)};
  for (const std::string& tensor : results) {
    function.results.push_back({fmt::format("out{}", function.results.size()), kInt32, tensor});
  }
  source.library[name] = std::make_shared<SourceFunction>(std::move(function));
}

SourceGraph GraphOf(std::vector<SourceNode> nodes) { return {std::move(nodes), {}}; }

absl::Status ImportError(const SourceGraph& source, const std::string& fetch) {
  return Import(source, {{{"x"}}, {fetch}}, AllOps()).status();
}

// Feeds 5 to `feed`.
absl::StatusOr<Array> Evaluate(const SourceGraph& source, const std::string& fetch,
                               const std::string& feed = "x") {
  ASSIGN_OR_RETURN(const Graph graph, Import(source, {{{feed, kInt32}}, {fetch}}, AllOps()));
  ASSIGN_OR_RETURN(const std::vector<Array> results,
                   Interpret(graph, std::vector{Parse("int32 5")}));
  return results[0];
}

TEST(Import, TakesNodesInAnyOrderAndIgnoresDeadOnes) {
  const SourceGraph source = GraphOf({{"y", "Neg", {"square:0"}},
                                      {"dead", "Unheard", {"nowhere"}},
                                      {"square", "Mul", {"x", "x"}},
                                      Placeholder("unfed"),
                                      Placeholder("x")});
  EXPECT_TRUE(Matches(*Evaluate(source, "y"), Parse("int32 -25")));
}

TEST(Import, AFeedCutsOffWhatComesBefore) {
  const SourceGraph source = GraphOf(
      {Placeholder("x"), {"front", "Unheard", {"x"}}, {"y", "Neg", {"front:1"}, {{"T", kInt32}}}});
  EXPECT_EQ(DescribeFeed(source, "front:1", AllOps())->dtype, kInt32);
  EXPECT_TRUE(Matches(*Evaluate(source, "y", "front:1"), Parse("int32 -5")));
}

TEST(Import, AControlInputRuns) {
  const SourceGraph source = GraphOf({Placeholder("x"),
                                      Constant("zero", "int32 0"),
                                      {"bad", "FloorDiv", {"x", "zero"}},
                                      {"group", "NoOp", {"^bad", "^x"}},
                                      {"y", "Identity", {"x", "^group"}}});
  EXPECT_TRUE(FailsWith(Evaluate(source, "y").status(), "[node bad, op FloorDiv]"));
}

TEST(Import, PrunesInsideCalls) {
  SourceGraph source = GraphOf({Placeholder("x"), CallNode("call", "outer", {"x"})});
  Define(source, "inner", {{"neg", "Neg", {"x"}}, {"odd", "Unheard", {"x"}}},
         {"odd:z:0", "neg:y:0"});
  Define(source, "outer", {{"by_name", "inner", {"x"}}}, {"by_name:out1:0", "by_name:out0:0", "x"});
  EXPECT_TRUE(Matches(*Evaluate(source, "call"), Parse("int32 -5")));
  EXPECT_TRUE(Matches(*Evaluate(source, "call:2"), Parse("int32 5")));
  EXPECT_TRUE(FailsWith(ImportError(source, "call:1"), "Unheard (node call/by_name/odd)"));
}

TEST(Import, ACallRunsItsEffectsButNotItsUnusedResults) {
  SourceGraph source =
      GraphOf({Placeholder("x"), CallNode("call", "f", {"x"}), {"y", "Identity", {"x", "^call"}}});
  Define(
      source, "f",
      {Constant("no", "bool false"), {"check", "Assert", {"no:output:0", "x"}}, {"odd", "Unheard"}},
      {"odd:z:0"}, {"check"});
  EXPECT_TRUE(FailsWith(Evaluate(source, "y").status(), "[5] [node call/check"));
}

TEST(Import, ListsAllThatIsLackingAtOnce) {
  SourceGraph source = GraphOf({Placeholder("x"),
                                Placeholder("left"),
                                Placeholder("right"),
                                {"sum", "AddV2", {"left", "right"}},
                                {"a", "First", {"x"}},
                                {"b", "Second", {"a"}}});
  EXPECT_TRUE(FailsWith(ImportError(source, "sum"), "missing: left, right"));
  EXPECT_TRUE(FailsWith(ImportError(source, "b"), "First (node a), Second (node b)"));
}

TEST(Import, NamesTheDamage) {
  const auto error = [](std::vector<SourceNode> nodes) {
    nodes.push_back(Placeholder("x"));
    return ImportError(GraphOf(std::move(nodes)), "y");
  };
  EXPECT_TRUE(FailsWith(error({{"y", "Neg", {"gone"}}}), "'gone' names no node [node y"));
  EXPECT_TRUE(FailsWith(error({{"y", "Neg", {"x:-1"}}}), "'x:-1' names no node"));
  EXPECT_TRUE(FailsWith(error({{"z", "Neg", {"x"}}, {"y", "Neg", {"z:4"}}}), "no output 4"));
  EXPECT_TRUE(FailsWith(error({{"y", "Neg", {"z"}}, {"z", "Neg", {"y"}}}), "cycle"));
  EXPECT_TRUE(FailsWith(error({{"y", "Neg", {"x"}}, {"y", "Neg", {"x"}}}), "same name, 'y'"));
  EXPECT_TRUE(FailsWith(error({{"y", "Neg", {"x", "x"}}}), "takes 1 inputs"));
  EXPECT_TRUE(FailsWith(error({CallNode("y", "absent", {"x"})}), "function 'absent'"));
}

TEST(Import, AWrongNameListsTheRealOnes) {
  const SourceGraph source =
      GraphOf({Placeholder("x"), {"hidden", "Neg", {"x"}}, {"y", "Neg", {"hidden"}}});
  EXPECT_TRUE(FailsWith(ImportError(source, "hiden"), "outputs are: y. Similar names: hidden"));
  EXPECT_TRUE(FailsWith(DescribeFeed(source, "input", AllOps()).status(), "inputs are: x"));
}

TEST(Import, ChecksFeedsAgainstTheirPlaceholders) {
  const SourceGraph source = GraphOf({Placeholder("x", {kUnknown, 3})});
  const auto error = [&](std::vector<Feed> feeds) {
    return Import(source, {std::move(feeds), {"x"}}).status();
  };
  EXPECT_TRUE(FailsWith(error({{"x", kFloat32}}), "must be int32, but is float32"));
  EXPECT_TRUE(FailsWith(error({{"x", kInt32, {2, 4}}}), "[?,3], but has shape [2,4]"));
  EXPECT_TRUE(FailsWith(error({{"x"}, {"x:0"}}), "fed twice"));
  EXPECT_TRUE(FailsWith(error({{"x:1"}}), "no output 1"));
}

TEST(Import, RefusesCallsThatNeverEndOrDoNotFit) {
  SourceGraph source =
      GraphOf({Placeholder("x"), CallNode("loop", "ping", {"x"}),
               CallNode("extra", "ping", {"x", "x"}), CallNode("lost", "lost", {"x"})});
  Define(source, "ping", {CallNode("c", "pong", {"x"})}, {"c:output:0"});
  Define(source, "pong", {CallNode("c", "ping", {"x"})}, {"c:output:0"});
  Define(source, "lost", {}, {"vanished:y:0"});
  EXPECT_TRUE(FailsWith(ImportError(source, "loop"), "'ping' calls itself"));
  EXPECT_TRUE(FailsWith(ImportError(source, "extra"), "takes 1 inputs, but is given 2"));
  EXPECT_TRUE(FailsWith(ImportError(source, "lost"), "vanished"));
}

TEST(Import, RefusesCallsThatDoubleAtEachLevel) {
  SourceGraph source = GraphOf({Placeholder("x"), CallNode("y", "f40", {"x"})});
  Define(source, "f0", {{"neg", "Neg", {"x"}}}, {"neg:y:0"});
  for (int level = 1; level <= 40; ++level) {
    const std::string below = fmt::format("f{}", level - 1);
    Define(source, fmt::format("f{}", level),
           {CallNode("a", below, {"x"}), CallNode("b", below, {"a:output:0"})}, {"b:output:0"});
  }
  EXPECT_TRUE(absl::IsResourceExhausted(ImportError(source, "y")));
}

TEST(Import, WalksALongChainWithoutRecursion) {
  GraphBuilder builder;
  std::string last = builder.Input(Parse("int32 5"));
  for (int i = 0; i < 100'001; ++i) last = builder.Op("Neg", {last});
  EXPECT_TRUE(Matches(builder.Run({last}).value()[0], Parse("int32 -5")));
}

TEST(UnconsumedNodes, AreFetchesOrTargets) {
  const SourceGraph source = GraphOf(
      {Placeholder("x"), {"parts", "Unpack", {"x"}, {{"num", 2}}}, {"done", "NoOp", {"^x"}}});
  const Endpoints endpoints = UnconsumedNodes(source, AllOps());
  EXPECT_THAT(endpoints.fetches, UnorderedElementsAre("parts", "parts:1"));
  EXPECT_THAT(endpoints.targets, ElementsAre("done"));
}

}  // namespace
}  // namespace tracefn::internal
