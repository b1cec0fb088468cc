#include "tracefn/tracer/inspect/summary.h"

#include <gmock/gmock.h>

#include "tracefn/ops/registry.h"
#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/tests/support/arrays.h"
#include "tracefn/tracer/inspect/subgraph.h"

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

Names NodeNames(const SourceGraph& source) {
  Names names;
  for (const SourceNode& node : source.nodes) names.push_back(node.name);
  return names;
}

TEST(Summary, ShowsInputsOutputsSizeAndOps) {
  EXPECT_EQ(Summary(DenseWith(), {}, AllOps()), R"(Inputs:
  x  float32 [?,2]
Outputs:
  total   float32 [?]
  labels  string [2]
Nodes: 7, and 2 in 1 function
Parameters: 6 (28 B of numeric constants)
Ops:
  Const 4, AddV2 1, MatMul 1, PartitionedCall 1, Placeholder 1, Sum 1
Unsupported ops: none
)");
}

TEST(Summary, AnUnsupportedOpHidesOnlyItsOwnOutput) {
  const std::string text =
      Summary(DenseWith("node { name: 'z' op: 'Acme' input: 'y' }"), {}, AllOps());
  EXPECT_THAT(text, HasSubstr("  total   float32 [?]\n  labels  string [2]\n  z       ?\n"));
  EXPECT_THAT(text, HasSubstr("Unsupported ops:\n  Acme 1\n"));
}

TEST(Summary, AnOutputBehindAnUnsupportedOpShowsItsDeclaredDType) {
  const SourceGraph source = DenseWith(R"(node { name: 'z' op: 'Acme' }
      node { name: 'out' op: 'Identity' input: 'z' attr { key: 'T' value { type: DT_INT64 } } })");
  EXPECT_THAT(Summary(source, Names{"out"}, AllOps()), HasSubstr("  out  int64 <unknown>\n"));
}

TEST(Summary, SaysWhyABrokenGraphCannotRun) {
  EXPECT_THAT(Summary(DenseWith("node { name: 'z' op: 'Identity' input: 'gone' }"), {}, AllOps()),
              testing::ContainsRegex("Cannot run: .*gone"));
}

TEST(Summary, CountsAShortConstantWithoutExpandingIt) {
  const SourceGraph source = DenseWith(R"(node { name: 'big' op: 'Const' attr { key: 'value' value {
      tensor { dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } } } } } })");
  EXPECT_THAT(Summary(source, Names{"y"}, AllOps()),
              HasSubstr("Parameters: 1,000,000,000,006 (4.0 TB"));
}

TEST(Summary, FitsAScreen) {
  SourceGraph source;
  for (int i = 0; i < 1000; ++i) {
    const std::string input = fmt::format("in{}", i);
    source.nodes.push_back({input, "Placeholder", {}, {{"dtype", DType::kFloat32}}});
    source.nodes.push_back({fmt::format("out{}", i), fmt::format("Acme{}", i), {input}});
  }
  const std::string text = Summary(source, {}, AllOps());
  EXPECT_LE(std::ranges::count(text, '\n'), 45);
  EXPECT_THAT(text, HasSubstr("  and 992 more\n"));
}

TEST(OptimizedSummary, ShowsWhatIsLeft) {
  const std::string text = OptimizedSummary(DenseWith(), Names{"total"}, AllOps()).value();
  EXPECT_THAT(text, HasSubstr("  total  float32 [?]\n"));
  EXPECT_THAT(text, Not(HasSubstr("PartitionedCall")));
  EXPECT_TRUE(FailsWith(
      OptimizedSummary(DenseWith("node { name: 'z' op: 'Acme' }"), {}, AllOps()).status(), "Acme"));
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
