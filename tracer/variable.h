// A tensor that can change between calls.
#pragma once

#include <memory>
#include <string>

#include "tracefn/tracer/operand.h"

namespace tracefn {

namespace internal {
class VariableCell;
struct VariableAccess;
}  // namespace internal

// A handle: copies share the value. Safe to use from several threads. Model::variables() gives
// those of a loaded model.
class Variable {
 public:
  Variable() = default;  // no variable: anything but has_value() throws ValueError
  bool has_value() const noexcept { return cell_ != nullptr; }

  const std::string& name() const;
  DType dtype() const;
  // As declared, so it may be known only in part.
  TensorShape shape() const;

  // These two throw UnimplementedError in a trace.
  //
  // The value now, which later assignments leave as it is. FailedPreconditionError if there is
  // none.
  Tensor read_value() const;
  // The next call of any function sees it. InvalidArgumentError for another dtype or shape.
  void assign(const Operand& value) const;

 private:
  friend struct internal::VariableAccess;

  internal::VariableCell& cell() const;

  std::shared_ptr<internal::VariableCell> cell_;
};

namespace internal {

struct VariableAccess {
  static Variable Make(std::shared_ptr<VariableCell> cell) {
    Variable variable;
    variable.cell_ = std::move(cell);
    return variable;
  }
};

}  // namespace internal
}  // namespace tracefn
