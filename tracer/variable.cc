#include "tracefn/tracer/variable.h"

#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/symbol.h"

namespace tracefn {
namespace {

// A trace would keep the value that it saw, and lose the assignment.
void CheckNotTracing(const std::string& name) {
  if (!internal::IsTracing()) return;
  throw UnimplementedError(fmt::format(
      "variable '{}' cannot be read or assigned in a trace, but by its model's functions", name));
}

}  // namespace

internal::VariableCell& Variable::cell() const {
  if (!cell_) throw ValueError("this Variable has no value");
  return *cell_;
}

const std::string& Variable::name() const { return cell().name(); }

DType Variable::dtype() const { return cell().dtype(); }

TensorShape Variable::shape() const { return internal::ToTensorShape(cell().shape()); }

Tensor Variable::read_value() const {
  CheckNotTracing(name());
  return internal::TensorAccess::Make(internal::ValueOrThrow(cell().Read()));
}

void Variable::assign(const Operand& value) const {
  CheckNotTracing(name());
  const Tensor tensor = internal::ToTensor(value, dtype());
  internal::ThrowIfError(cell().Assign(internal::EagerArray(tensor, value.location())));
}

}  // namespace tracefn
