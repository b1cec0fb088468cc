// Names and values as C++ source. Nothing that a graph holds can leave its literal.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tracefn/runtime/op/attrs.h"

namespace tracefn::internal {

// Gives each of a file's identifiers once.
class Identifiers {
 public:
  // In snake case, after the end of a node's name: "dense_mat_mul" for "model/dense/MatMul".
  std::string For(std::string_view name);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> last_suffix_;
};

// It is safe in a comment, too. Pass the text that holds it through CppLines.
std::string CppString(std::string_view text);
// A statement or a comment, indented and broken at spaces outside its strings.
std::string CppLines(std::string_view text, size_t indent);

std::string CppDType(DType dtype);
std::string CppShape(const Shape& shape);

// A literal that has the array's dtype by itself: a scalar, or a short list of int32.
std::optional<std::string> CppLiteral(const Array& array);
// A call of tf::constant, for an array of numbers, bools or strings.
std::string CppConstant(const Array& array);
// Whether that call is short enough to read.
bool IsSpeltOut(const Array& array);

// As tf::raw_op and the ops' options take it.
std::string CppAttr(const AttrValue& value);

}  // namespace tracefn::internal
