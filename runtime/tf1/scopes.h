// Finds the conditionals and loops that Switch, Merge, Enter and their kin spell out.
//
// A scope is a condition under which nodes run: always, when a predicate has one value, or once in
// each turn of a loop. Scopes form a tree, and a node's is the deepest of its inputs'.
#pragma once

#include <array>

#include "tracefn/runtime/tf1/work_graph.h"

namespace tracefn::internal::tf1 {

inline constexpr std::string_view kControlFlowOps[] = {"Enter", "Exit",          "LoopCond",
                                                       "Merge", "NextIteration", "Switch"};

bool IsControlFlowOp(std::string_view op);

struct Scope {
  enum class Kind { kTop, kBranch, kFrame };

  Kind kind = Kind::kTop;
  int parent = -1;
  int owner = -1;  // the index of its Conditional or Loop
  int depth = 0;
};

// All that one predicate steers from one scope, be it one `cond` of the user's or many.
struct Conditional {
  Edge predicate;
  std::array<int, 2> branches;  // the scopes for false and for true
  // Their two inputs lie in those scopes, in that order, and they themselves in the parent.
  std::vector<int> merges = {};
  bool steers_loop = false;
};

struct Loop {
  struct Variable {
    int first = -1;    // in the frame's parent
    int current = -1;  // in the frame: an Identity of `first`
    int next = -1;     // in the body
    std::vector<int> exits = {};
  };

  std::string name;
  // The scope of what runs in every turn and once more: the condition, above all.
  int frame = -1;
  int condition = -1;  // the node that was the LoopCond
  int body = -1;       // the scope in which the condition holds
  std::vector<Variable> variables = {};
};

struct Structure {
  std::vector<Scope> scopes;  // each comes after its parent
  std::vector<Conditional> conditionals;
  std::vector<Loop> loops;
};

// A branch may read what its own conditional has merged, as gradients do. It then has to run as
// several Ifs. `kAtMerges` cuts all branches where that could be so: it is always right, but
// slower.
enum class Cuts { kNone, kAtMerges };

// Sets each node's scope. Of the control flow ops only the conditionals' Merges remain, and the
// Exits, which have no inputs. A tensor that is needed outside its branch gets Merges of its own.
absl::StatusOr<Structure> FindStructure(WorkGraph& graph, const Registry& registry, Cuts cuts);

}  // namespace tracefn::internal::tf1
