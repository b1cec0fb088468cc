// A graph prepared for one set of input shapes: a flat list of steps over one arena. Immutable.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tracefn/runtime/exec/schedule.h"
#include "tracefn/runtime/graph/graph.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

class PlanCache;

struct Buffer {
  enum class Kind {
    kArena,
    kConstant,
    kInput,    // the caller's
    kResult,   // the caller's
    kObjects,  // strings or handles, which have destructors and so lie outside the arena
    kSized,    // its shape is known only when its step runs
  };

  Kind kind = Kind::kArena;
  size_t bytes = 0;
  size_t arena_offset = 0;
  DType dtype = DType::kInvalid;
  Array constant = {};
  // The operands that lie in a caller's buffer, and so change when it is bound.
  std::vector<int> operands = {};
};

// Where a tensor lies. A view shares the buffer of what it views.
struct Place {
  int buffer = -1;
  size_t offset = 0;  // in bytes
  size_t bytes = 0;
};

struct Step {
  const Node* node = nullptr;  // null for a copy into a result
  // Null for a conditional or a loop, and for a dynamic step, which is prepared when it runs: its
  // shapes depend on data, or preparing it has failed and the error waits until it is reached.
  KernelPtr kernel = nullptr;
  int first_operand = 0;
  int num_inputs = 0;
  int num_outputs = 0;
  size_t scratch_offset = 0;
  uint64_t last_uses = 0;  // as in RunArgs
  // Of a step without a kernel: what is known of its inputs, and then of its outputs.
  std::vector<TensorInfo> infos = {};
  std::vector<std::shared_ptr<PlanCache>> bodies = {};
};

struct PlanOptions {
  int threads = 1;
  bool exact = false;
  // Steps may move the variants out of this many of the first inputs.
  int movable_inputs = 0;
  // Raised when a variable has changed that the graph holds as a constant.
  std::shared_ptr<const std::atomic<bool>> stale = nullptr;

  PrepareOptions ForNode(const Node& node) const { return {threads, !exact, node.state()}; }
  bool IsStale() const { return stale != nullptr && stale->load(std::memory_order_relaxed); }
};

struct Plan {
  struct Port {
    DType dtype;
    Shape shape;
    int buffer;
  };

  std::span<const Place> inputs_of(const Step& step) const {
    return std::span(operands).subspan(step.first_operand, step.num_inputs);
  }
  std::span<const Place> outputs_of(const Step& step) const {
    return std::span(operands).subspan(step.first_operand + step.num_inputs, step.num_outputs);
  }

  bool IsSized(int result) const {
    return buffers[results[result].buffer].kind == Buffer::Kind::kSized;
  }

  std::shared_ptr<const Graph> graph;
  PlanOptions options;
  std::vector<Port> inputs;
  std::vector<Port> results;
  std::vector<Buffer> buffers;
  std::vector<Place> operands;
  std::vector<Step> steps;
  std::vector<Stage> stages;
  size_t arena_bytes = 0;
};

// The graph must be compact, and the shapes must suit its inputs. A node that is wrong for these
// shapes is no error here: it becomes a dynamic step.
std::shared_ptr<const Plan> MakePlan(std::shared_ptr<const Graph> graph,
                                     std::span<const Shape> inputs, PlanOptions options);

}  // namespace tracefn::internal
