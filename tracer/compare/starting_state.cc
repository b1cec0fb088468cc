#include "tracefn/tracer/compare/starting_state.h"

#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {
namespace {

Array ValueOf(const VariableCell& variable) { return variable.Read().value_or(Array()); }

bool AreTheSameElements(const Array& a, const Array& b) {
  return a && b ? a.data() == b.data() && a.shape() == b.shape() : !a && !b;
}

}  // namespace

void StartingState::Include(std::span<const Array> arrays) {
  for (const Array& array : arrays) {
    if (array.dtype() != DType::kResource) continue;
    const Handle& handle = array.elements<Handle>()[0];
    if (!known_.insert(handle.get()).second) continue;
    if (const auto variable = std::dynamic_pointer_cast<VariableCell>(handle)) {
      variables_.push_back({variable, ValueOf(*variable)});
    }
    // A constant table is filled once, and the same again changes nothing.
    if (const auto table = std::dynamic_pointer_cast<Table>(handle);
        table && table->spec().is_mutable) {
      if (const auto entries = table->Export(); entries.ok()) tables_.push_back({table, *entries});
    }
  }
}

void StartingState::Include(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (node.Is(kConst) && !node.is_removed()) Include({&node.output().constant(), 1});
    for (const Graph& body : node.bodies()) Include(body);
  }
}

RunOutcome StartingState::Run(absl::FunctionRef<absl::StatusOr<std::vector<Array>>()> run) const {
  RunOutcome outcome;
  try {
    absl::StatusOr<std::vector<Array>> results = run();
    outcome.status = results.status();
    if (results.ok()) outcome.results = *std::move(results);
    for (const SavedVariable& saved : variables_) outcome.variables.push_back(ValueOf(*saved.cell));
  } catch (...) {
    Restore();
    throw;
  }
  Restore();
  return outcome;
}

const std::string& StartingState::VariableName(size_t variable) const {
  return variables_[variable].cell->name();
}

bool StartingState::HasChanged(size_t variable, const RunOutcome& outcome) const {
  return !AreTheSameElements(variables_[variable].value, outcome.variables[variable]);
}

void StartingState::Restore() const {
  // One that has not changed is left alone, or the plans that have packed it would go stale.
  for (const auto& [cell, value] : variables_) {
    if (AreTheSameElements(value, ValueOf(*cell))) continue;
    if (value) {
      cell->Assign(value).IgnoreError();
    } else {
      cell->Clear();
    }
  }
  for (const auto& [table, entries] : tables_) {
    table->Import(entries.keys.data(), entries.keys.size(), entries.values.data()).IgnoreError();
  }
  streams_.Restore();
}

}  // namespace tracefn::internal
