#include "tracefn/tracer/inspect/summary.h"

#include <gmock/gmock.h>

#include "tracefn/ops/registry.h"
#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/tests/support/arrays.h"
#include "tracefn/tracer/inspect/render.h"
#include "tracefn/tracer/inspect/subgraph.h"
#include "tracefn/tracer/limits.h"

namespace tracefn::internal {
namespace {

using testing::HasSubstr;
using testing::Not;
using Names = std::vector<std::string>;

SourceGraph DenseWith(const std::string& more = "") {
  proto::GraphDef graph_def;
  EXPECT_TRUE(ParseGraphDef(*ReadFile("fixtures/graph_def_v1/dense.pbtxt") + more, graph_def).ok());
  return *ToSourceGraph(graph_def);
}

Subject SubjectFor(SourceGraph source, const Names& outputs = {}) {
  MetaGraph model;
  model.graph = std::move(source);
  return SubjectOf(model, {.outputs = outputs}, AllOps()).value();
}

std::string SummaryOf(SourceGraph source, const Names& outputs = {}) {
  return Summary(SubjectFor(std::move(source), outputs));
}

SourceNode Input(const std::string& name, const Shape& shape) {
  return {name, "Placeholder", {}, {{"dtype", DType::kFloat32}, {"shape", shape}}};
}

Names NodeNames(const SourceGraph& source) {
  Names names;
  for (const SourceNode& node : source.nodes) names.push_back(node.name);
  return names;
}

TEST(Summary, ShowsInputsOutputsSizeAndOps) {
  EXPECT_EQ(SummaryOf(DenseWith()), R"(Inputs:
  x  float32 [?,2]
Outputs:
  total   float32 [?]
  labels  string [2]
Nodes: 8
Parameters: 6 (28 B of numeric constants)
FLOPs: 8 FLOP, with open dimensions as 1
Ops:
  Const 4, AddV2 1, MatMul 1, Placeholder 1, Sum 1
Unsupported ops: none
)");
}

TEST(Summary, AnUnsupportedOpHidesOnlyItsOwnOutput) {
  const std::string text = SummaryOf(DenseWith("node { name: 'z' op: 'Acme' input: 'y' }"));
  EXPECT_THAT(text, HasSubstr("  total   float32 [?]\n  labels  string [2]\n  z       ?\n"));
  EXPECT_THAT(text, HasSubstr("Unsupported ops:\n  Acme 1\n"));
}

TEST(Summary, AnOutputBehindAnUnsupportedOpShowsItsDeclaredDType) {
  const SourceGraph source = DenseWith(R"(node { name: 'z' op: 'Acme' }
      node { name: 'out' op: 'Identity' input: 'z' attr { key: 'T' value { type: DT_INT64 } } })");
  EXPECT_THAT(SummaryOf(source, Names{"out"}), HasSubstr("  out  int64 <unknown>\n"));
}

TEST(Summary, SaysWhyABrokenGraphCannotRun) {
  EXPECT_THAT(SummaryOf(DenseWith("node { name: 'z' op: 'Identity' input: 'gone' }")),
              testing::ContainsRegex("Cannot run: .*gone"));
}

TEST(Summary, CountsAShortConstantWithoutExpandingIt) {
  const SourceGraph source = DenseWith(R"(node { name: 'big' op: 'Const' attr { key: 'value' value {
      tensor { dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } } } } } })");
  EXPECT_THAT(SummaryOf(source, Names{"y", "big"}),
              HasSubstr("Parameters: 1,000,000,000,006 (4.0 TB"));
}

TEST(Summary, FitsAScreen) {
  SourceGraph source;
  for (int i = 0; i < 1000; ++i) {
    const std::string input = fmt::format("in{}", i);
    source.nodes.push_back({input, "Placeholder", {}, {{"dtype", DType::kFloat32}}});
    source.nodes.push_back({fmt::format("out{}", i), fmt::format("Acme{}", i), {input}});
  }
  const std::string text = SummaryOf(source);
  EXPECT_LE(std::ranges::count(text, '\n'), 45);
  EXPECT_THAT(text, HasSubstr("  and 992 more\n"));
  EXPECT_THAT(text, Not(testing::ContainsRegex("[^\n]{81}")));
}

TEST(Summary, CountsTheArithmeticOfProductsAndConvolutions) {
  const Attrs window = {{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("VALID")}};
  const struct {
    std::string op;
    Attrs attrs;
    Shape a, b;
    std::string flops;
  } cases[] = {{"MatMul", {{"transpose_a", true}}, {3, 2}, {3, 5}, "60 FLOP"},
               {"BatchMatMulV2", {}, {4, 2, 3}, {3, 5}, "240 FLOP"},
               {"Conv2D", window, {1, 4, 4, 2}, {3, 3, 2, 5}, "720 FLOP"},
               {"DepthwiseConv2dNative", window, {1, 4, 4, 2}, {3, 3, 2, 5}, "720 FLOP"},
               {"Einsum",
                {{"equation", std::string("...ij,...jk->...ik")}},
                {1, 2, 3},
                {4, 3, 5},
                "240 FLOP"},
               {"MatMul", {}, {kUnknown, 3}, {3, 5}, "30 FLOP, with open dimensions as 1"},
               {"MatMul", {}, Shape::UnknownRank(), {3, 5}, "unknown without the shapes"},
               {"Mul", {}, {3}, {3}, "no products or convolutions"}};
  for (const auto& [op, attrs, a, b, flops] : cases) {
    const SourceGraph source = {{Input("a", a), Input("b", b), {"y", op, {"a", "b"}, attrs}}, {}};
    EXPECT_THAT(SummaryOf(source), HasSubstr("FLOPs: " + flops + "\n")) << op;
  }
}

TEST(Summary, LeavesOutSavingAndRestoring) {
  const std::string text = SummaryOf(DenseWith(R"(node { name: 'save' op: 'SaveV2' input: 'w' }
      node { name: 'saved' op: 'NoOp' input: '^save' })"));
  EXPECT_EQ(text, SummaryOf(DenseWith()));
}

TEST(Summary, SurvivesRecursionAndCallsThatMultiply) {
  SourceGraph source = {{Input("x", {}), {"y", "f0", {"x"}}, {"z", "self", {"x"}}}, {}};
  const auto define = [&](const std::string& name, std::vector<SourceNode> nodes) {
    const std::string result = nodes.empty() ? "x" : "b:y:0";
    source.library[name] = std::make_shared<SourceFunction>(SourceFunction{
        name, {{"x", DType::kFloat32}}, {{"y", DType::kFloat32, result}}, std::move(nodes), {}});
  };
  define("self", {{"b", "self", {"x"}}});
  EXPECT_THAT(SummaryOf(source, {"z"}), testing::ContainsRegex("Cannot run: .*calls itself"));
  for (int i = 0; i < 40; ++i) {
    const std::string next = fmt::format("f{}", i + 1);
    define(fmt::format("f{}", i), {{"a", next, {"x"}}, {"b", next, {"x"}}});
  }
  define("f40", {});
  EXPECT_THAT(SummaryOf(source, {"y"}), HasSubstr("pruned\n"));
}

TEST(PlanSummary, ShowsStepsFusedNodesAndTheArena) {
  Subject subject = SubjectFor(DenseWith(), {"total"});
  ASSERT_TRUE(subject.Specialize("x", {1000, 2}).ok());
  const std::string text = Render(subject, "summary", true).value();
  EXPECT_THAT(text, HasSubstr("Plan: 2 steps and an arena of 8.0 kB, for x [1000,2]\n"));
  EXPECT_THAT(text, HasSubstr("    1  _FusedMatMul -> float32 [1000,2]\n         product, y\n"));
  const Subject unsupported = SubjectFor(DenseWith("node { name: 'z' op: 'Acme' }"));
  EXPECT_TRUE(FailsWith(Render(unsupported, "summary", true).status(), "Acme"));
}

TEST(PlanSummary, NeedsNoRank) {
  const Subject subject = SubjectFor({{Input("x", Shape::UnknownRank()), {"y", "Exp", {"x"}}}, {}});
  EXPECT_THAT(Render(subject, "summary", true).value(), HasSubstr("Plan: at most 1 step;"));
}

TEST(Subject, RefusesAShapeThatDoesNotSuit) {
  Subject subject = SubjectFor(DenseWith());
  EXPECT_TRUE(
      FailsWith(subject.Specialize("x", {1, 3}), "must have shape [?,2], but has shape [1,3]"));
  EXPECT_TRUE(FailsWith(subject.Specialize("z", {1, 2}), "the inputs are x"));
}

TEST(Summary, CountsNoFlopsOfAGraphThatIsPastTheLimits) {
  config::set_limits({.nodes = 3});
  const std::string summary = SummaryOf(DenseWith());
  config::set_limits({});
  EXPECT_THAT(summary, HasSubstr("FLOPs: unknown\n"));
  EXPECT_THAT(summary, HasSubstr("Cannot run: "));
}

TEST(Subgraph, KeepsNeededNodesAndFunctions) {
  const SourceGraph product = *Subgraph(DenseWith(), Names{"product:0"});
  EXPECT_EQ(NodeNames(product), (Names{"x", "w", "product"}));
  EXPECT_TRUE(product.library.empty());
  EXPECT_TRUE(Subgraph(DenseWith(), Names{"total"})->library.contains("sum_rows"));
}

TEST(Subgraph, FollowsControlInputsAndSurvivesDamage) {
  const SourceGraph source = DenseWith("node { name: 'z' op: 'Acme' input: ['z', 'gone', '^b'] }");
  EXPECT_EQ(NodeNames(*Subgraph(source, Names{"z"})), (Names{"b", "z"}));
}

TEST(Subgraph, AWrongNameListsTheRealOnes) {
  EXPECT_TRUE(FailsWith(Subgraph(DenseWith(), Names{"ttoal"}).status(), "total"));
}

}  // namespace
}  // namespace tracefn::internal
