// The variable that an op takes as its first input.
#pragma once

#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/state/variable.h"

namespace tracefn::internal {

// Null if `handle` is no array, or is that of another kind of resource.
inline VariableCell* ConstantVariable(const Array& handle) {
  if (!handle || handle.dtype() != DType::kResource || handle.size() != 1) return nullptr;
  return dynamic_cast<VariableCell*>(handle.elements<Handle>()[0].get());
}

inline absl::Status CheckVariableDType(const VariableCell& variable, DType expected) {
  if (expected == DType::kInvalid || variable.dtype() == expected) return absl::OkStatus();
  return InvalidArgument("variable '{}' is {}, but is used as {}", variable.name(),
                         NameOf(variable.dtype()), NameOf(expected));
}

// For `infer`: what the variable declares, if its handle is a constant. kInvalid takes any dtype.
inline absl::StatusOr<Shape> DeclaredShape(const OpContext& context, DType dtype) {
  if (!Compatible(context.shape(0), Shape())) {
    return InvalidArgument("the handle must be a scalar, but has shape {}", context.shape(0));
  }
  const VariableCell* variable = ConstantVariable(context.value(0));
  if (variable == nullptr) return Shape::UnknownRank();
  RETURN_IF_ERROR(CheckVariableDType(*variable, dtype));
  return variable->shape();
}

// For a kernel.
inline absl::StatusOr<VariableCell*> VariableOf(const RunArgs& args, DType dtype) {
  auto* variable = dynamic_cast<VariableCell*>(args.in<Handle>(0)->get());
  if (variable == nullptr) return InvalidArgument("the resource is not a variable");
  RETURN_IF_ERROR(CheckVariableDType(*variable, dtype));
  return variable;
}

}  // namespace tracefn::internal
