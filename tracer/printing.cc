#include <ostream>

#include "tracefn/runtime/formats/array_text.h"
#include "tracefn/tracer/internal/symbol.h"
#include "tracefn/tracer/tensor.h"

namespace tracefn {

std::string to_string(const Tensor& tensor) {
  if (!tensor.has_value()) return "None";
  if (!tensor.is_symbolic()) return internal::TensorText(internal::EagerArray(tensor));
  const internal::Symbol& symbol = internal::SymbolOf(tensor);
  const TensorShape shape = tensor.shape();
  return fmt::format("Tensor(\"{}:{}\", {}dtype={})", symbol.node, symbol.output,
                     shape.has_rank() ? fmt::format("shape={}, ", shape) : "", tensor.dtype());
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace tracefn
