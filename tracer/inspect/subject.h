// What is being inspected: a graph with named inputs and outputs, which need not be able to run.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tracefn/runtime/exec/program.h"
#include "tracefn/runtime/formats/meta_graph.h"
#include "tracefn/runtime/graph/import.h"

namespace tracefn::internal {

class Concrete;

struct Subject {
  struct Port {
    std::string name;
    std::string tensor;
    // As far as they are declared.
    DType dtype = DType::kInvalid;
    Shape shape = Shape::UnknownRank();
    bool is_optional = false;
  };

  std::string name;
  std::string heading = {};  // lines that say what else the model has
  SourceGraph graph = {};
  std::vector<Port> inputs = {};
  std::vector<Port> outputs = {};
  std::vector<std::string> targets = {};
  const Registry* registry = nullptr;
  ProgramOptions options = {};
  bool is_loaded = false;

  // Not if its dtype is unknown, or is one that a file's callers cannot give.
  bool IsFed(const Port& input) const;
  Endpoints endpoints() const;
  // Unlike the compiler's first graph, it knows the shapes inside bodies.
  absl::StatusOr<Graph> Import() const;
  // Sets the shape of an input, which must suit the declared one.
  absl::Status Specialize(std::string_view input, const Shape& shape);
};

struct Selection {
  // Null means the first, unless there are outputs.
  const ModelSignature* signature = nullptr;
  // With none: the signature's, or else the nodes that nothing consumes.
  std::span<const std::string> outputs = {};
  // Whether a graph without signatures keeps the nodes that the outputs do not need.
  bool keeps_pruned = false;
};

// Leaves out the nodes that save and restore.
absl::StatusOr<Subject> SubjectOf(const MetaGraph& model, const Selection& selection,
                                  const Registry& registry);
// Only its name, inputs and outputs.
Subject Outline(const Concrete& function);
// What a trace has captured becomes constants.
absl::StatusOr<Subject> SubjectOf(const Concrete& function, const Registry& registry);

// The shape with 1 for each open dimension.
Shape WithOnes(Shape shape);

}  // namespace tracefn::internal
