// A tensor that can change between calls.
#pragma once

#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tracefn/tracer/index.h"
#include "tracefn/tracer/operand.h"

namespace tracefn {

class VariableSlice;

namespace internal {
class VariableCell;
struct VariableAccess;
}  // namespace internal

struct VariableOptions {
  // It goes under the present name scope, and need not be unique.
  std::string name = "Variable";
  // Whether tapes watch it unasked, and Module::trainable_variables() lists it.
  bool trainable = true;
  // For an initial value that is plain data. A tensor of another dtype is a TypeError.
  DType dtype = DType::kInvalid;
  // What all its values must suit: by default, the initial value's shape.
  std::optional<TensorShape> shape = std::nullopt;
};

// A handle: copies share the value. Safe to use from several threads: each read and each assignment
// is atomic.
//
// It serves wherever a tensor does, and is read afresh at each use. A function that captures it
// sees its value at the time of each call, and runs its assignments in program order although no
// result needs them.
class Variable {
 public:
  Variable() = default;  // no variable: anything but has_value() and printing throws ValueError

  // A function may make variables in its first trace only. It is then traced again at once, and
  // must make none. The initial value is computed straight away, from the call's own arguments.
  //
  // `Variable(v, {})` is a new variable with the present value of v; `Variable(v)` copies the
  // handle.
  explicit Variable(const Operand& initial_value, const VariableOptions& options = {});
  // For `Variable({1.0f})`, which could otherwise mean a copy of `Variable{1.0f}`. The empty pack
  // keeps that one a scalar: with it, this is no initializer-list constructor.
  template <typename... Nothing>
  explicit Variable(std::initializer_list<Literal> items, Nothing...,
                    SourceLocation location = SourceLocation::Here())
      : Variable(Operand(items, location)) {}

  bool has_value() const noexcept { return handle_.has_value(); }

  // As in "dense/w:0".
  std::string name() const;
  DType dtype() const;
  // As declared, so it may be known only in part.
  TensorShape shape() const;
  bool trainable() const;
  // Whether both are handles to one variable. `==` compares elements.
  bool is(const Variable& other) const;

  // The value now, which later assignments leave as it is. FailedPreconditionError for a loaded
  // variable that has none.
  Tensor read_value(SourceLocation location = SourceLocation::Here()) const;
  operator Tensor() const { return read_value({}); }

  // These return the variable itself. Plain data takes its dtype. A tensor of another dtype is a
  // ValueError, and so is a shape that `assign` can tell not to suit. Nothing is broadcast.
  Variable assign(const Operand& value) const;
  Variable assign_add(const Operand& delta) const;
  Variable assign_sub(const Operand& delta) const;

  // The same for rows: variable[indices[i]] = updates[i]. Where an index repeats, all apply.
  Variable scatter_update(const Operand& indices, const Operand& updates) const;
  Variable scatter_add(const Operand& indices, const Operand& updates) const;
  Variable scatter_sub(const Operand& indices, const Operand& updates) const;

  // As for a tensor, and also `v[0].assign(5)`.
  VariableSlice operator[](const Index& index) const;
  VariableSlice operator[](std::initializer_list<Index> indices) const;

 private:
  friend struct internal::VariableAccess;

  Tensor handle_;
};

// A part of a variable. As a tensor it is that part's value at the time of the subscript.
class VariableSlice : public Tensor {
 public:
  // `value` must broadcast to the part's shape. Returns the whole variable.
  Variable assign(const Operand& value) const;

 private:
  friend class Variable;

  VariableSlice(Tensor value, Variable variable, std::vector<Index> indices)
      : Tensor(std::move(value)), variable_(std::move(variable)), indices_(std::move(indices)) {}

  Variable variable_;
  std::vector<Index> indices_;
};

// `<tf.Variable 'w:0' shape=(2,) dtype=float32, numpy=array([1., 2.], dtype=float32)>`. In a trace,
// or if it has none, the value is left out.
std::string to_string(const Variable& variable);
std::ostream& operator<<(std::ostream& stream, const Variable& variable);

namespace internal {

struct VariableAccess {
  // A scalar resource. It is symbolic for a variable that is a parameter of the function in trace.
  static const Tensor& handle(const Variable& variable) { return variable.handle_; }
  // For such a parameter it has no value, and only describes. ValueError if there is no variable.
  static VariableCell& cell(const Variable& variable);

  static Variable Make(std::shared_ptr<VariableCell> cell);
  static Variable Make(Tensor handle) {
    Variable variable;
    variable.handle_ = std::move(handle);
    return variable;
  }
};

}  // namespace internal
}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::Variable> : tracefn::internal::FormatsAsString {};
template <>
struct fmt::formatter<tracefn::VariableSlice> : fmt::formatter<tracefn::Tensor> {};
