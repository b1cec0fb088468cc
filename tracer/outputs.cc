#include "tracefn/tracer/outputs.h"

#include "tracefn/tracer/errors.h"
#include "tracefn/tracer/internal/names.h"

namespace tracefn {

Outputs internal::MakeOutputs(std::vector<Tensor> tensors,
                              std::shared_ptr<const std::vector<std::string>> names) {
  Outputs outputs;
  outputs.tensors_ = std::move(tensors);
  outputs.names_ = std::move(names);
  return outputs;
}

const std::vector<std::string>& Outputs::names() const {
  static const std::vector<std::string> no_names;
  return names_ ? *names_ : no_names;
}

const Tensor& Outputs::operator[](size_t position) const& {
  if (position >= size()) {
    throw IndexError(fmt::format("output {} is not in [0, {})", position, size()));
  }
  return tensors_[position];
}

const Tensor& Outputs::operator[](std::string_view name) const& {
  return tensors_[internal::PositionOf(name, names(), "output")];
}

Outputs::operator Tensor() const {
  internal::CheckSole(names(), "output");
  return tensors_[0];
}

}  // namespace tracefn
