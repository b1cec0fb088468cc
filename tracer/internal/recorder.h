// Where the tracer tells a thread's open gradient tapes what happens. Only a tape sets
// ThreadState::recorder, so a program without one links nothing of gradients.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tracefn/tracer/internal/trace.h"

namespace tracefn::internal {

class Concrete;

// The arguments of Trace::AddOwner.
struct OwnerNode {
  const OpDef& op;
  const Attrs& attrs;
  std::span<const Callee> callees;
  std::span<const Tensor> inputs;
  std::span<const TensorInfo> outputs;
  const std::string& node;
  SourceLocation location;
};

struct Recorder {
  // After an op, eager or traced.
  void (*note_op)(const OpDef& op, const Attrs& attrs, std::vector<Tensor> inputs,
                  std::span<const Tensor> outputs, SourceLocation location);
  // In place of an eager call.
  std::vector<Tensor> (*call)(const Concrete& function, std::vector<Tensor> inputs,
                              SourceLocation location);
  // In place of adding the node, unless it gives nothing: then no tape cares.
  std::optional<std::vector<Tensor>> (*add_owner)(const OwnerNode& owner);
};

}  // namespace tracefn::internal
