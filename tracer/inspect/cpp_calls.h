// How the public API spells an op.
#pragma once

#include <span>
#include <string>

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// A value in generated code.
struct CppOperand {
  enum class Kind { kTensor, kVariable, kNumber, kList };

  std::string text;
  Kind kind = Kind::kTensor;

  // An expression whose type is tf::Tensor.
  std::string AsTensor() const;
};

struct CppCall {
  std::string text;
  bool gives_list = false;  // to be indexed by output; else it is the one output, if there is one
};

// An operator or a function where one does just what the node does, and else tf::raw_op.
CppCall SpellCall(const Node& node, std::span<const CppOperand> inputs);

}  // namespace tracefn::internal
