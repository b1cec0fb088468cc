// The variables, tables and random streams from which every run of a comparison starts.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tracefn/ops/lookup/table.h"
#include "tracefn/ops/random/streams.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/graph.h"
#include "tracefn/runtime/state/variable.h"

namespace tracefn::internal {

struct RunOutcome {
  absl::Status status = absl::OkStatus();
  std::vector<Array> results = {};
  std::vector<Array> variables = {};  // as the run has left those of the starting state
};

class StartingState {
 public:
  // Remembers the resources among these, or that the graph holds, as they are now.
  void Include(std::span<const Array> arrays);
  void Include(const Graph& graph);

  // Restores the state afterwards, whatever happens.
  RunOutcome Run(absl::FunctionRef<absl::StatusOr<std::vector<Array>>()> run) const;

  const std::string& VariableName(size_t variable) const;
  bool HasChanged(size_t variable, const RunOutcome& outcome) const;

 private:
  struct SavedVariable {
    std::shared_ptr<VariableCell> cell;
    Array value;  // while this is held, an assignment must put its elements elsewhere
  };
  struct SavedTable {
    std::shared_ptr<Table> table;
    Table::Entries entries;
  };

  void Restore() const;

  std::vector<SavedVariable> variables_;
  std::vector<SavedTable> tables_;
  HashSet<const Object*> known_;
  StreamsSnapshot streams_;
};

}  // namespace tracefn::internal
