#include "tracefn/tests/support/graph_builder.h"

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tests/support/fuzz_seeds.h"

namespace tracefn::internal {

std::string GraphBuilder::Input(const Array& value) { return Input(value, value.shape()); }

std::string GraphBuilder::Input(const Array& value, const Shape& declared) {
  std::string name = Op("Placeholder", {}, {{"dtype", value.dtype()}, {"shape", declared}});
  feeds_.push_back({name, value.dtype(), declared});
  inputs_.push_back(value);
  return name;
}

std::string GraphBuilder::Constant(const Array& value) {
  return Op("Const", {}, {{"dtype", value.dtype()}, {"value", value}});
}

std::string GraphBuilder::Op(std::string_view op, std::vector<std::string> inputs, Attrs attrs) {
  std::string name = fmt::format("{}_{}", op, source_.nodes.size());
  source_.nodes.push_back({name, std::string(op), std::move(inputs), std::move(attrs)});
  return name;
}

absl::StatusOr<Graph> GraphBuilder::Import(const std::vector<std::string>& fetches) const {
  Endpoints endpoints = {.feeds = feeds_};
  for (const std::string& fetch : fetches) {
    if (fetch.starts_with('^')) {
      endpoints.targets.push_back(fetch.substr(1));
    } else {
      endpoints.fetches.push_back(fetch);
    }
  }
  OfferFuzzSeed(source_, endpoints, inputs_);
  return internal::Import(source_, endpoints, AllOps());
}

absl::StatusOr<std::vector<Array>> GraphBuilder::Interpret(
    const std::vector<std::string>& fetches) const {
  ASSIGN_OR_RETURN(const Graph graph, Import(fetches));
  return internal::Interpret(graph, inputs_, 1);
}

absl::StatusOr<std::vector<Array>> GraphBuilder::Run(const std::vector<std::string>& fetches,
                                                     const ProgramOptions& options) const {
  ASSIGN_OR_RETURN(Graph graph, Import(fetches));
  const Program program(std::move(graph), options);
  return CallProgram(program, inputs_);
}

std::vector<std::string> GraphBuilder::OptimizedOps(const std::vector<std::string>& fetches,
                                                    const OptimizeOptions& options) const {
  absl::StatusOr<Graph> graph = Import(fetches);
  if (!graph.ok()) return {graph.status().ToString()};
  Optimize(*graph, options);
  std::vector<std::string> ops;
  for (const Node& node : graph->nodes()) {
    if (!node.Is(kConst) && !node.Is(kPlaceholder)) ops.emplace_back(node.op().name);
  }
  return ops;
}

testing::AssertionResult GraphBuilder::PlanAgrees(const std::vector<std::string>& fetches,
                                                  Tolerance tolerance) const {
  const auto expected = Interpret(fetches);
  if (!expected.ok()) return testing::AssertionFailure() << "op by op: " << expected.status();
  for (const int threads : {1, 2}) {
    const auto actual = Run(fetches, {.threads = threads});
    if (!actual.ok()) return testing::AssertionFailure() << "as a plan: " << actual.status();
    for (size_t i = 0; i < expected->size(); ++i) {
      testing::AssertionResult result = Matches((*actual)[i], (*expected)[i], tolerance);
      if (!result) return result << " (result " << i << ", " << threads << " threads)";
    }
  }
  return testing::AssertionSuccess();
}

absl::StatusOr<std::vector<Array>> CallProgram(const Program& program,
                                               const std::vector<Array>& inputs) {
  std::vector<const Array*> pointers;
  pointers.reserve(inputs.size());
  for (const Array& input : inputs) pointers.push_back(&input);
  std::vector<Array> results(program.graph().results().size());
  RETURN_IF_ERROR(program.Call(pointers, results));
  return results;
}

}  // namespace tracefn::internal
