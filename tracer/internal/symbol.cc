#include "tracefn/tracer/internal/symbol.h"

#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/thread_state.h"

namespace tracefn::internal {

std::string Symbol::InputName() const {
  return output == 0 ? node : fmt::format("{}:{}", node, output);
}

std::string Symbol::Describe() const {
  return fmt::format("<tf.Tensor '{}:{}' shape={} dtype={}>", node, output,
                     ToTensorShape(info.shape), info.dtype);
}

const Symbol& SymbolOf(const Tensor& tensor, SourceLocation use) {
  const Symbol* symbol = TensorAccess::symbol(tensor);
  if (symbol == nullptr) {
    throw ValueError(AtLine("this Tensor has no value: it was never set, or was moved from", use));
  }
  return *symbol;
}

void ThrowOutOfScope(const Tensor& tensor, SourceLocation use) {
  const Symbol& symbol = SymbolOf(tensor, use);
  std::string message = symbol.Describe() + " is out of scope and cannot be used here.";
  if (symbol.location.file != nullptr) {
    message += fmt::format(" It was made at {}:{}.", symbol.location.file, symbol.location.line);
  }
  if (symbol.in_body && thread_state.trace != nullptr) {
    throw InaccessibleTensorError(
        AtLine(message + " A tensor of a branch or a loop may leave it only as its result.", use));
  }
  message +=
      " A symbolic tensor is valid only in its own trace, on the thread that traces: return"
      " it from the function instead.";
  throw TypeError(AtLine(message, use));
}

}  // namespace tracefn::internal
