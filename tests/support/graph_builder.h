// Builds small source graphs for tests of passes, rules and plans.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tracefn/runtime/exec/program.h"
#include "tracefn/runtime/graph/import.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {

// Each method that adds a node returns its name, which is also that of its first output.
// A fetch "^node" runs the node and gives no result.
class GraphBuilder {
 public:
  // A placeholder that calls feed with `value`. It declares the value's shape, or `declared`.
  std::string Input(const Array& value);
  std::string Input(const Array& value, const Shape& declared);
  std::string Constant(const Array& value);
  // A node of a registered op. It is named "<op>_<number of nodes before it>".
  std::string Op(std::string_view op, std::vector<std::string> inputs, Attrs attrs = {});

  absl::StatusOr<Graph> Import(const std::vector<std::string>& fetches) const;
  // Op by op, and as an optimized plan.
  absl::StatusOr<std::vector<Array>> Interpret(const std::vector<std::string>& fetches) const;
  absl::StatusOr<std::vector<Array>> Run(const std::vector<std::string>& fetches,
                                         const ProgramOptions& options = {.threads = 1}) const;

  // The ops of the optimized graph in order, without placeholders and constants.
  std::vector<std::string> OptimizedOps(const std::vector<std::string>& fetches,
                                        const OptimizeOptions& options = {}) const;
  // Whether plans on one thread and on two give what Interpret does.
  testing::AssertionResult PlanAgrees(const std::vector<std::string>& fetches,
                                      Tolerance tolerance = {}) const;

  SourceGraph& source() { return source_; }
  const std::vector<Array>& inputs() const { return inputs_; }

 private:
  SourceGraph source_;
  std::vector<Feed> feeds_;
  std::vector<Array> inputs_;
};

// Program::Call with plain vectors.
absl::StatusOr<std::vector<Array>> CallProgram(const Program& program,
                                               const std::vector<Array>& inputs);

}  // namespace tracefn::internal
