#include "tracefn/tracer/outputs.h"

#include <ostream>

#include "tracefn/tracer/errors.h"
#include "tracefn/tracer/internal/composites.h"
#include "tracefn/tracer/internal/names.h"

namespace tracefn {
namespace {

std::string SoleOf(const std::vector<std::string>& names) {
  internal::CheckSole(names, "output");
  return names[0];
}

}  // namespace

Outputs internal::MakeOutputs(std::vector<Tensor> tensors,
                              std::shared_ptr<const std::vector<std::string>> names,
                              std::shared_ptr<const Composites> composites) {
  Outputs outputs;
  outputs.tensors_ = std::move(tensors);
  outputs.names_ = std::move(names);
  outputs.composites_ = std::move(composites);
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
  if (const internal::NamedComposite* whole = FindComposite(name)) {
    throw TypeError(fmt::format("output '{}' is a {}: read it with {}(name)", name, whole->spec,
                                whole->spec.ragged_rank() > 0 ? "ragged" : "sparse"));
  }
  return tensors_[internal::PositionOf(name, names(), "output")];
}

Outputs::operator Tensor() const {
  if (composites_) return (*this)[SoleOf(WholeNames())];
  internal::CheckSole(names(), "output");
  return tensors_[0];
}

Outputs::operator RaggedTensor() const { return ragged(SoleOf(WholeNames())); }

Outputs::operator SparseTensor() const { return sparse(SoleOf(WholeNames())); }

RaggedTensor Outputs::ragged(std::string_view name) const {
  const internal::NamedComposite& whole = CompositeNamed(name);
  return internal::RaggedFromComponents(whole.spec, ComponentsOf(whole));
}

SparseTensor Outputs::sparse(std::string_view name) const {
  const internal::NamedComposite& whole = CompositeNamed(name);
  return internal::SparseFromComponents(whole.spec, ComponentsOf(whole));
}

std::string to_string(const Outputs& outputs) {
  const auto text_of = [&](const std::string& name) {
    const internal::NamedComposite* whole = outputs.FindComposite(name);
    if (whole == nullptr) return to_string(outputs[name]);
    return whole->spec.ragged_rank() > 0 ? to_string(outputs.ragged(name))
                                         : to_string(outputs.sparse(name));
  };
  const std::vector<std::string> names = outputs.WholeNames();
  if (names.size() == 1) return text_of(names[0]);
  std::string text;
  for (const std::string& name : names) {
    text += fmt::format("{}'{}': {}", text.empty() ? "" : ", ", name, text_of(name));
  }
  return '{' + text + '}';
}

std::ostream& operator<<(std::ostream& stream, const Outputs& outputs) {
  return stream << to_string(outputs);
}

std::vector<std::string> Outputs::WholeNames() const {
  if (!composites_) return names();
  std::vector<std::string> wholes;
  for (size_t position = 0; position < size(); ++position) {
    const internal::NamedComposite* whole = internal::CompositeWith(*composites_, position);
    if (whole == nullptr || whole->components[0] == position) {
      wholes.push_back(whole != nullptr ? whole->spec.name() : names()[position]);
    }
  }
  return wholes;
}

const internal::NamedComposite* Outputs::FindComposite(std::string_view name) const {
  return composites_ ? internal::FindComposite(*composites_, name) : nullptr;
}

const internal::NamedComposite& Outputs::CompositeNamed(std::string_view name) const {
  if (const internal::NamedComposite* whole = FindComposite(name)) return *whole;
  internal::PositionOf(name, WholeNames(), "output");
  throw TypeError(fmt::format("output '{}' is a dense tensor", name));
}

std::vector<Tensor> Outputs::ComponentsOf(const internal::NamedComposite& composite) const {
  std::vector<Tensor> components;
  components.reserve(composite.components.size());
  for (const size_t position : composite.components) components.push_back(tensors_[position]);
  return components;
}

}  // namespace tracefn
