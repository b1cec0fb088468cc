// The one door through which every op function goes: it records under a trace, else computes.
//
//   Tensor gather(const Operand& params, const Operand& indices, int axis) {
//     return Apply(kGatherV2, {params, indices, {axis, "axis"}});
//   }
#pragma once

#include <absl/types/span.h>

#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/op/attrs.h"
#include "tracefn/runtime/op/op_def.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/symbol.h"
#include "tracefn/tracer/operand.h"

namespace tracefn::internal {

// Refers to an input of an op, so it must not outlive it.
//
// In a trace, plain data and captured tensors get a node named `<node>/<argument>`, with `_<i>`
// after it in a list, and a variable is read by `<node>/ReadVariableOp`. `name` replaces the op's
// own name for the argument.
struct Input {
  Input(const Operand& operand, std::string_view name = {})
      : tensor(operand.literal_ ? nullptr : &operand.tensor_),
        literal(operand.literal()),
        read(operand.read_),
        name(name),
        location(operand.location()) {}
  Input(const Tensor& tensor, std::string_view name = {}) : tensor(&tensor), name(name) {}

  const Tensor* tensor = nullptr;
  const Literal* literal = nullptr;
  ReadFunction read = nullptr;  // set for a variable, of which `tensor` is the handle
  std::string_view name;
  SourceLocation location;
};

// Applies `op`, and returns its first output, or no tensor if it has none. Attributes that have a
// default or that the inputs imply may be left out.
//
// Plain data takes the dtype that the op fixes, that `attrs` gives, or that a tensor with the same
// type attribute has; else the common dtype of all plain data with that attribute.
//
// The node is called `name`, or as its op is, within the current scope and made unique. A name that
// ends in a slash, such as NameScope::name(), is a whole one that is already reserved.
//
// Errors and the node get the line of the outermost CallSite, or else of the first Operand. Eagerly
// errors are OpErrors. In a trace, a wrong dtype is a TypeError and a wrong shape a ValueError.
Tensor Apply(const OpDef& op, absl::Span<const Input> inputs, const Attrs& attrs = {},
             std::string_view name = {});
// The same, with every output.
std::vector<Tensor> ApplyAll(const OpDef& op, absl::Span<const Input> inputs,
                             const Attrs& attrs = {}, std::string_view name = {});

// `value` as an eager tensor, or in a trace as a Const node that is named as by Apply.
Tensor Constant(Array value, std::string_view name = "Const");

// A tensor as it is, and plain data as a Constant of `dtype`, or of its own with kInvalid.
Tensor ToTensor(const Operand& operand, DType dtype = DType::kInvalid,
                std::string_view name = "Const");

bool IsTracing();

// For plain data, its own dtype and shape. The dimensions of a symbolic tensor may be symbols.
DType DTypeOf(const Operand& operand);
Shape StaticShapeOf(const Operand& operand);
// The elements if they are known now, else no array.
Array ConstantValueOf(const Operand& operand);

// While it lives, ops on this thread count as written at `location`, unless there is an outer one.
// A function that is made of other op functions opens one, or errors would name the library's line.
class CallSite {
 public:
  explicit CallSite(SourceLocation location);
  CallSite(const CallSite&) = delete;
  ~CallSite();

  // The outermost one's, which is the user's line.
  SourceLocation location() const;

 private:
  bool outermost_;
};

// A CallSite that, in a trace, also puts nodes under `<name>/`, made unique:
//
//   const NameScope scope("truediv", x.location());
//   return Apply(kRealDiv, {cast(x, float64), cast(y, float64)}, {}, scope.name());
//
// gives truediv/Cast, truediv/Cast_1 and truediv.
class NameScope : public CallSite {
 public:
  NameScope(std::string_view name, SourceLocation location);
  ~NameScope();

  // For the one node that takes the scope's own name.
  std::string_view name() const { return prefix_; }

 private:
  std::string prefix_;
  std::string outer_prefix_;
};

}  // namespace tracefn::internal
