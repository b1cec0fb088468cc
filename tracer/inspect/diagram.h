// A graph as it is shown: one flat list of nodes, with calls inlined and bodies as scopes.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tracefn/runtime/exec/plan.h"
#include "tracefn/runtime/exec/profile.h"
#include "tracefn/tracer/inspect/subject.h"

namespace tracefn::internal {

class VariableCell;

struct DiagramEdge {
  static constexpr int kControl = -1;

  int node = 0;
  int output = 0;
};

struct DiagramNode {
  enum class Role {
    kOp,
    kInput,
    kArgument,  // what a loop carries
    kOwner,     // a conditional or a loop: it reads the results of its bodies
    // A constant or a variable, or a plain read of one. It is listed in the nodes that read it.
    kParameter,
  };

  std::string name;  // as it is fed and fetched
  std::string path;  // the same, with a scope for each body: "cond/then/add"
  std::string op;
  Role role = Role::kOp;
  std::vector<DiagramEdge> inputs = {};
  std::vector<TensorInfo> outputs = {};
  Attrs attrs = {};
  SourceLocation location = {};
  bool is_pruned = false;
  bool is_unsupported = false;

  // These are for the nodes of a plan.
  std::vector<Origin> origins = {};
  int depth = 0;       // of bodies
  int step = 0;        // from 1; 0 for a view, or what the plan has folded
  double micros = -1;  // in one call, if it has been timed
};

struct Diagram {
  struct Port {
    std::string name;
    DiagramEdge tensor;  // its node is negative if there is none
  };

  std::string title;
  std::vector<DiagramNode> nodes = {};
  std::vector<Port> inputs = {};
  std::vector<Port> outputs = {};
  absl::Status import_status = {};
  std::string note = {};  // on the plan, in a sentence
  std::optional<size_t> arena_bytes = {};

  // Unknown if the node does not have that output.
  TensorInfo TypeOf(DiagramEdge edge) const;
  // Gives the nodes of that role their role. `order` lists producers before their readers.
  void FindParameters(std::span<const int> order);
};

// Any graph has one: what is unsupported or damaged has outputs of unknown types.
Diagram DrawSource(const Subject& subject);

// What will run.
struct Compiled {
  std::shared_ptr<const Graph> graph;
  std::unique_ptr<Workspace> workspace;  // null if the rank of an input is unknown
};
// Plans for inputs whose open dimensions are 1. Fails if Import does.
absl::StatusOr<Compiled> Compile(const Subject& subject);

// `plan` and `profile` may be null. The profile is that of `calls` runs of the plan.
Diagram DrawPlan(const Subject& subject, const Graph& graph, const Plan* plan,
                 const Profile* profile = nullptr, double calls = 1);

// The scope of body `index`: "then", "else", "branch_2", "cond" or "body".
std::string BodyName(bool is_loop, bool by_index, size_t index);
// `name` within the scope `body` of the conditional or loop at `owner_name`.
std::string PathInBody(std::string_view body, std::string_view owner_name, std::string_view name);

// Null unless the node is a constant that holds a variable's handle.
const VariableCell* CellIn(const DiagramNode& node);
// The variable whose handle the node gives, as its dtype and shape. Unknown for any other node.
TensorInfo VariableOf(const DiagramNode& node);

}  // namespace tracefn::internal
