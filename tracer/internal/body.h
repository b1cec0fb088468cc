// The functions that conditionals and loops own, and the nodes that own them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/tracer/internal/replay.h"

namespace tracefn::internal {

// A loop's body also returns its captures, for the next turn.
enum class Captures { kOnlyTaken, kHandedOn };

// Its name is `<stem>_<id>`. It takes the parameters of `body`, then `captures`, which must include
// those of `body`.
Callee ToCallee(std::string_view stem, const Traced& body, std::span<const Tensor> captures,
                Captures use = Captures::kOnlyTaken);

// Traces a branch or a part of a loop within this thread's trace, if there is one, and its present
// name scope. TypeError if it returns a variable, which no node may choose.
Traced TraceBody(std::span<const TensorInfo> parameters, Script::Run run, SourceLocation location);

// What the bodies capture, each tensor once.
std::vector<Tensor> CapturesOf(std::span<const Traced> bodies);

// The op and attributes of a node that owns functions, but for those that its inputs imply.
struct ControlOp {
  const OpDef* op = nullptr;
  Attrs attrs;
};
// `branches` are for true and for false.
ControlOp IfOf(std::span<const Callee> branches, std::span<const TensorInfo> outputs);
ControlOp CaseOf(std::span<const Callee> branches, std::span<const TensorInfo> outputs);
// `parts` are the condition and the body.
ControlOp WhileOf(std::span<const Callee> parts, std::span<const TensorInfo> outputs);

// A tensor of one element as a scalar. If its shape is open, a call fails for any other number.
Tensor AsScalar(const Tensor& tensor);

}  // namespace tracefn::internal
