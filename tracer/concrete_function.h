// One graph with typed inputs and outputs: a trace of a tf::function.
#pragma once

#include <array>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/tracer/graph.h"
#include "tracefn/tracer/outputs.h"
#include "tracefn/tracer/structure.h"

namespace tracefn {
namespace internal {

class Concrete;
struct ConcreteAccess;

// An argument of any type. The function knows only at run time whether `2` is a tensor or a value.
struct AnyArgument {
  template <typename T>
  explicit AnyArgument(const T& given)
      : value(&given), is_tensor(std::convertible_to<const T&, Tensor>) {
    if constexpr (RaggedLike<T>) is_composite = given.is_ragged();
    if constexpr (std::same_as<T, SparseTensor>) is_composite = given.has_value();
    if constexpr (std::same_as<T, Tensor>) tensor = &given;
    if constexpr (Traceable<ParameterFor<T>>) {
      flatten = [](const void* value, KeyTokens& tokens) {
        Flatten<ParameterFor<T>>(*static_cast<const T*>(value), tokens);
      };
    }
    if constexpr (std::convertible_to<const T&, TensorArgument>) {
      as_operand = [](const void* value) { return Operand(*static_cast<const T*>(value), {}); };
    }
  }

  const void* value;
  bool is_tensor;  // or something that gives one
  bool is_composite = false;
  const Tensor* tensor = nullptr;
  void (*flatten)(const void* value, KeyTokens& tokens) = nullptr;
  Operand (*as_operand)(const void* value) = nullptr;
};

// A value for an input of any kind.
struct InputValue {
  template <typename T>
    requires(!CompositeType<T> && OperandLike<T>)
  InputValue(const T& value, SourceLocation at = SourceLocation::Here())
      : operand(OperandAt(value, at)) {}
  InputValue(std::initializer_list<Literal> items, SourceLocation at = SourceLocation::Here())
      : operand(items, at) {}
  template <RaggedLike R>
  InputValue(const R& value, SourceLocation at = SourceLocation::Here())
      : operand(value.flat_values(), at), ragged(value) {}
  InputValue(const SparseTensor& value, SourceLocation at = SourceLocation::Here())
      : operand(value.values(), at), sparse(value) {}

  Operand operand;  // of a composite, its values
  MaybeRagged ragged;
  SparseTensor sparse;
};

}  // namespace internal

// Copies share the graph, which is compiled on the first call. Safe to call from several threads.
// Results own their memory. Called in a trace, it becomes a node of that graph.
//
// An argument whose dtype or shape the graph does not allow is a TypeError. Plain data is
// converted.
class ConcreteFunction {
 public:
  struct NamedInput {
    std::string_view name;
    internal::InputValue value;
  };

  ConcreteFunction() = default;  // no function: anything but has_value() throws ValueError
  bool has_value() const noexcept { return concrete_ != nullptr; }

  // Takes its inputs in order, or arguments like those that it was traced for. Arguments without
  // tensors are bound: they may be left out, and another value is a TypeError.
  template <typename... Given>
    requires((internal::Traceable<internal::ParameterFor<Given>> ||
              std::convertible_to<const Given&, internal::TensorArgument>) &&
             ...)
  Outputs operator()(const Given&... arguments) const {
    return Call(
        std::array<internal::AnyArgument, sizeof...(Given)>{internal::AnyArgument(arguments)...});
  }
  // By name: f({{"image", image}}). A ragged or sparse input is given whole, or as its components.
  // Plain data for a ragged one is nested lists, unless its other components are given too.
  Outputs operator()(std::initializer_list<NamedInput> inputs) const;
  Outputs operator()(const std::map<std::string, Tensor>& inputs) const;
  // One tensor for each input.
  Outputs call_flat(const std::vector<Tensor>& inputs) const;

  const std::string& name() const;
  // Each has its name. An input is named as its placeholder is. An output is named by its key or
  // member if the function returns a map or a struct of tensors, and else output_0, output_1...
  std::vector<TensorSpec> inputs() const;
  std::vector<TensorSpec> outputs() const;
  // The same, with each ragged or sparse one as a whole in place of its components.
  std::vector<TypeSpec> structured_inputs() const;
  std::vector<TypeSpec> structured_outputs() const;
  std::string pretty_printed_signature() const;

  Graph graph() const;

 private:
  friend struct internal::ConcreteAccess;

  const internal::Concrete& concrete() const;
  Outputs Call(std::span<const internal::AnyArgument> arguments) const;

  std::shared_ptr<const internal::Concrete> concrete_;
};

}  // namespace tracefn
