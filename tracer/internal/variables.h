// Variables as the rest of the tracer sees them: by their handles.
#pragma once

#include <optional>

#include "tracefn/tracer/internal/trace_key.h"
#include "tracefn/tracer/variable.h"

namespace tracefn::internal {

// What a resource tensor refers to, eager or symbolic. Null if that is not known, or no variable.
VariableCell* CellOf(const Tensor& handle);

// Applies ReadVariableOp. Eagerly, with no tape open, it shares the elements instead.
Tensor ReadVariable(const Tensor& handle, SourceLocation location);

// What a key says of a variable among the arguments.
struct VariableKey {
  Array described;         // the handle of a variable like it, which has no value
  size_t first_of_it = 0;  // counts the variables before the first that is this very one
};
// For a tensor of `parts`. Nothing unless it is a variable's handle.
std::optional<VariableKey> VariableKeyAt(KeyParts parts, const KeyPart& tensor);

// ValueError if `value` is a tensor of another dtype.
void CheckAssignable(const Variable& variable, const Operand& value);

}  // namespace tracefn::internal
