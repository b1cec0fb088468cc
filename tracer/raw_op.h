// Any op, by TensorFlow's name for it.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tracefn/tracer/operand.h"
#include "tracefn/tracer/outputs.h"

namespace tracefn {

// {"axis", 1}, {"strides", {1, 2, 2, 1}}, {"DstT", tf::int32}, {"shape",
// tf::TensorShape{tf::none}}. The value is converted to the kind that the op declares.
class Attribute {
 public:
  using Value =
      std::variant<Operand, DType, TensorShape, std::vector<DType>, std::vector<TensorShape>>;

  Attribute(std::string name, Operand value) : name_(std::move(name)), value_(std::move(value)) {}
  template <typename T>
    requires std::same_as<T, DType> || std::same_as<T, TensorShape> ||
                 std::same_as<T, std::vector<DType>> || std::same_as<T, std::vector<TensorShape>>
  Attribute(std::string name, T value)
      : name_(std::move(name)), value_(std::in_place_type<T>, std::move(value)) {}
  template <std::same_as<DType> T>
  Attribute(std::string name, std::initializer_list<T> dtypes)
      : Attribute(std::move(name), std::vector<DType>(dtypes)) {}

  const std::string& name() const { return name_; }
  const Value& value() const { return value_; }

 private:
  std::string name_;
  Value value_;
};

// Runs the op, or records it in a trace. The items of a list argument are given in a row, and a
// resource as its Variable.
// Attributes that have a default or that the inputs imply may be left out. Outputs have the names
// of the op's own, with ":0", ":1"... in a list.
//
// NotFoundError for an unknown op, and TypeError for an attribute that it lacks or of a wrong kind.
// Calling this links every op into the program.
Outputs raw_op(std::string_view op, std::initializer_list<Operand> inputs,
               const std::vector<Attribute>& attributes = {}, std::string_view name = {},
               SourceLocation location = SourceLocation::Here());
Outputs raw_op(std::string_view op, const std::vector<Tensor>& inputs,
               const std::vector<Attribute>& attributes = {}, std::string_view name = {},
               SourceLocation location = SourceLocation::Here());

}  // namespace tracefn
