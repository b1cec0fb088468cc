// What a symbolic tensor holds, and what can be known of any tensor without running it.
#pragma once

#include <cstdint>
#include <string>

#include "tracefn/runtime/core/source_location.h"
#include "tracefn/runtime/op/tensor_info.h"
#include "tracefn/tracer/tensor.h"

namespace tracefn::internal {

// An output of a node of a trace. It may outlive the trace, so it holds all that describes it.
struct Symbol {
  uint64_t trace_id = 0;
  std::string node;
  int output = 0;
  TensorInfo info;
  SourceLocation location;
  size_t position = 0;   // of its node in the trace
  bool in_body = false;  // of a conditional or a loop

  // As the input of a node: "add" or "split:1".
  std::string InputName() const;
  // "<tf.Tensor 'add:0' shape=() dtype=int32>".
  std::string Describe() const;
};

// Of a tensor that is not eager. Throws ValueError if it has no value at all.
const Symbol& SymbolOf(const Tensor& tensor, SourceLocation use = {});

// For a tensor that is not eager, where no trace has it in scope.
[[noreturn]] void ThrowOutOfScope(const Tensor& tensor, SourceLocation use = {});

// The elements of a tensor that must be eager.
inline const Array& EagerArray(const Tensor& tensor, SourceLocation use = {}) {
  const Array& array = TensorAccess::array(tensor);
  if (!array) [[unlikely]]
    ThrowOutOfScope(tensor, use);
  return array;
}

// The dimensions of a symbolic tensor may be symbols: test them with IsKnown.
inline const Shape& StaticShape(const Tensor& tensor) {
  const Array& array = TensorAccess::array(tensor);
  return array ? array.shape() : SymbolOf(tensor).info.shape;
}

}  // namespace tracefn::internal
