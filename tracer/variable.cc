#include "tracefn/tracer/variable.h"

#include <ostream>

#include "tracefn/ops/state/variable_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/formats/array_text.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/initial_value.h"
#include "tracefn/tracer/internal/literals.h"
#include "tracefn/tracer/internal/trace.h"
#include "tracefn/tracer/internal/variables.h"
#include "tracefn/tracer/name_scope.h"

namespace tracefn {

using namespace internal;

namespace {

Array InitialValueOf(const Operand& operand, DType dtype) {
  const SourceLocation location = thread_state.call_site;
  if (operand.literal() != nullptr) return ToArray(*operand.literal(), dtype, location);
  const Tensor tensor = convert_to_tensor(operand, dtype);
  if (!kAllTypes.contains(tensor.dtype())) {
    throw TypeError(AtLine(fmt::format("a variable cannot hold a {}", tensor.dtype()), location));
  }
  return ComputeInitialValue(tensor, location);
}

// Applies an op that takes the handle, then `indices` if there are any, then `value`.
Variable Change(const Variable& variable, const OpDef& op, const Operand& value,
                const Operand* indices = nullptr) {
  const CallSite site(value.location());
  CheckAssignable(variable, value);
  const Tensor& handle = VariableAccess::handle(variable);
  const Attrs attrs = {{"dtype", variable.dtype()}};
  if (indices != nullptr) {
    Apply(op, {handle, *indices, value}, attrs);
  } else {
    Apply(op, {handle, value}, attrs);
  }
  return variable;
}

}  // namespace

Variable::Variable(const Operand& initial_value, const VariableOptions& options) {
  const CallSite site(initial_value.location());
  if (Trace* trace = thread_state.trace) trace->NoteNewVariable(site.location());
  const Array value = InitialValueOf(initial_value, options.dtype);
  auto cell = std::make_shared<VariableCell>(
      PresentNameScope() + options.name, value.dtype(),
      options.shape ? ToShape(*options.shape) : value.shape(), options.trainable);
  ThrowAs<ValueError>(cell->Assign(value), site.location());
  *this = VariableAccess::Make(std::move(cell));
}

std::string Variable::name() const { return VariableAccess::cell(*this).name() + ":0"; }

DType Variable::dtype() const { return VariableAccess::cell(*this).dtype(); }

TensorShape Variable::shape() const { return ToTensorShape(VariableAccess::cell(*this).shape()); }

bool Variable::trainable() const { return VariableAccess::cell(*this).trainable(); }

bool Variable::is(const Variable& other) const {
  return &VariableAccess::cell(*this) == &VariableAccess::cell(other);
}

Tensor Variable::read_value(SourceLocation location) const {
  return *Operand(*this, location).tensor();
}

Variable Variable::assign(const Operand& value) const {
  const CallSite site(value.location());
  const Shape shape = WithoutSymbols(StaticShapeOf(value));
  if (const VariableCell& cell = VariableAccess::cell(*this); !Compatible(cell.shape(), shape)) {
    throw ValueError(AtLine(fmt::format("Cannot assign to variable '{}'. The variable shape {}, "
                                        "and the assigned value shape {} are incompatible.",
                                        cell.name(), this->shape(), ToTensorShape(shape)),
                            site.location()));
  }
  return Change(*this, kAssignVariableOp, value);
}

Variable Variable::assign_add(const Operand& delta) const {
  return Change(*this, kAssignAddVariableOp, delta);
}

Variable Variable::assign_sub(const Operand& delta) const {
  return Change(*this, kAssignSubVariableOp, delta);
}

Variable Variable::scatter_update(const Operand& indices, const Operand& updates) const {
  return Change(*this, kResourceScatterUpdate, updates, &indices);
}

Variable Variable::scatter_add(const Operand& indices, const Operand& updates) const {
  return Change(*this, kResourceScatterAdd, updates, &indices);
}

Variable Variable::scatter_sub(const Operand& indices, const Operand& updates) const {
  return Change(*this, kResourceScatterSub, updates, &indices);
}

std::string to_string(const Variable& variable) {
  if (!variable.has_value()) return "None";
  std::string text = fmt::format("<tf.Variable '{}' shape={} dtype={}", variable.name(),
                                 variable.shape(), variable.dtype());
  if (const VariableCell& cell = VariableAccess::cell(variable);
      !IsTracing() && cell.is_initialized()) {
    const std::string value = ArrayRepr(ValueOrThrow(cell.Read()));
    text += (value.find('\n') != value.npos ? ", numpy=\n" : ", numpy=") + value;
  }
  return text + '>';
}

std::ostream& operator<<(std::ostream& stream, const Variable& variable) {
  return stream << to_string(variable);
}

}  // namespace tracefn
