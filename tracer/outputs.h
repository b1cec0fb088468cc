// The results of a call whose signature is known only at run time.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tracefn/tracer/tensor.h"

namespace tracefn {

class Outputs;
class RaggedTensor;
class SparseTensor;

namespace internal {
struct NamedComposite;
// As many names as tensors.
Outputs MakeOutputs(std::vector<Tensor> tensors,
                    std::shared_ptr<const std::vector<std::string>> names,
                    std::shared_ptr<const std::vector<NamedComposite>> composites = nullptr);
}  // namespace internal

// Tensors in order, each with a name. A ragged or sparse output is listed as its components:
// NAME/0, NAME/1..., or NAME/indices, NAME/values and NAME/dense_shape.
class Outputs {
 public:
  Outputs() = default;

  size_t size() const { return tensors_.size(); }
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }
  const std::vector<std::string>& names() const;

  // IndexError and KeyError if there is none.
  const Tensor& operator[](size_t position) const&;
  const Tensor& operator[](std::string_view name) const&;
  Tensor operator[](size_t position) const&& { return (*this)[position]; }
  Tensor operator[](std::string_view name) const&& { return (*this)[name]; }

  // A ragged or sparse output as a whole. KeyError if there is none, and TypeError for another
  // kind.
  RaggedTensor ragged(std::string_view name) const;
  SparseTensor sparse(std::string_view name) const;

  // A sole output needs no name. ValueError if there are more, or none.
  operator Tensor() const;
  operator RaggedTensor() const;
  operator SparseTensor() const;

 private:
  friend Outputs internal::MakeOutputs(
      std::vector<Tensor>, std::shared_ptr<const std::vector<std::string>>,
      std::shared_ptr<const std::vector<internal::NamedComposite>>);
  friend std::string to_string(const Outputs& outputs);

  // Those of the outputs as wholes.
  std::vector<std::string> WholeNames() const;
  const internal::NamedComposite* FindComposite(std::string_view name) const;
  const internal::NamedComposite& CompositeNamed(std::string_view name) const;
  std::vector<Tensor> ComponentsOf(const internal::NamedComposite& composite) const;

  std::vector<Tensor> tensors_;
  std::shared_ptr<const std::vector<std::string>> names_;
  std::shared_ptr<const std::vector<internal::NamedComposite>> composites_;
};

// A sole output as it prints itself, and several as "{'a': ..., 'b': ...}".
std::string to_string(const Outputs& outputs);
std::ostream& operator<<(std::ostream& stream, const Outputs& outputs);

}  // namespace tracefn
