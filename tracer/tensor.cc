#include "tracefn/tracer/tensor.h"

#include "tracefn/runtime/core/visit.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/replay.h"
#include "tracefn/tracer/internal/symbol.h"

namespace tracefn {

DType Tensor::dtype() const {
  return array_ ? array_.dtype() : internal::SymbolOf(*this).info.dtype;
}

TensorShape Tensor::shape() const { return internal::ToTensorShape(internal::StaticShape(*this)); }

const internal::Array& Tensor::Readable(DType wanted) const {
  if (!array_) {
    throw OperatorNotAllowedInGraphError(internal::AtLine(
        fmt::format("{} is symbolic: it has no elements to read while its function is traced. Use "
                    "tf::print to see them in each call, or return the tensor.",
                    internal::SymbolOf(*this).Describe()),
        symbol_->location));
  }
  if (array_.dtype() != wanted) {
    throw TypeError(fmt::format("cannot read a {} tensor as {}", array_.dtype(), wanted));
  }
  return array_;
}

const void* Tensor::SoleElement(DType wanted) const {
  if (Readable(wanted).size() != 1) {
    throw ValueError(fmt::format("item() needs exactly one element, but the shape is {}", shape()));
  }
  return array_.data();
}

Tensor::operator bool() const {
  if (!internal::MayHaveOneElement(internal::StaticShape(*this))) {
    throw ValueError(fmt::format(
        "The truth value of a tensor of shape {} is ambiguous: it needs exactly one element. Use "
        "tf::reduce_any, tf::reduce_all or tf::array_equal.",
        shape()));
  }
  if (!array_) return internal::DecideBranch(*this);
  return internal::Visit<internal::kAllTypes>(dtype(), [&]<typename T>() {
    using Wide = internal::Widened<T>;
    return static_cast<Wide>(array_.elements<T>()[0]) != Wide{};
  });
}

}  // namespace tracefn
