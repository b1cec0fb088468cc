// A graph op by op beside its plan, and the search for the place where they part.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tracefn/runtime/exec/program.h"
#include "tracefn/tracer/compare/starting_state.h"
#include "tracefn/tracer/comparison.h"

namespace tracefn::internal {

// Neither a constant nor an input.
bool IsOp(const Node& node);
Comparison::Node ToReportedNode(const Origin& origin);

class GraphComparison {
 public:
  struct Subject {
    // Each run takes a graph of its own, in which random nodes start anew.
    std::function<Graph()> import;
    std::vector<Array> inputs;
    std::vector<std::string> output_names;
    ProgramOptions options;
  };

  // ValueError for a negative tolerance.
  GraphComparison(Subject subject, const CompareOptions& tolerance);

  StartingState& state() { return state_; }

  // The whole report, with the graph op by op as its eager side.
  Comparison Compare();

  // Its parts, for a caller that has outcomes of its own. The first gives the verdict, the outputs
  // and the errors. The second finds the first NaN, and unless the report has a cause, that too.
  Comparison Tabulate(const RunOutcome& eager, const RunOutcome& traced) const;
  void Explain(Comparison& report);

 private:
  using Verdict = Comparison::Verdict;

  // The first `ops` ops, silent, with all that later ones would read as their results.
  Graph Prefix(size_t ops) const;
  RunOutcome Interpreted(const Graph& graph,
                         std::optional<Comparison::Node>* non_finite = nullptr) const;
  RunOutcome Compiled(Graph graph, const OptimizeOptions& rewrites) const;
  bool Part(const RunOutcome& eager, const RunOutcome& traced, Verdict degree) const;

  // How many ops it takes to part that far, or 0 if all of them do not.
  size_t Locate(size_t ops, Verdict degree) const;
  bool OnlyAmplifies(size_t ops) const;
  void FindRule(size_t ops, Verdict degree, Comparison& report) const;

  const Subject subject_;
  const CompareOptions tolerance_;
  StartingState state_;
  std::vector<Origin> origins_;  // of the ops, in order
};

}  // namespace tracefn::internal
