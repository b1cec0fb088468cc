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

namespace internal {
// As many names as tensors.
Outputs MakeOutputs(std::vector<Tensor> tensors,
                    std::shared_ptr<const std::vector<std::string>> names);
}  // namespace internal

// Tensors in order, each with a name.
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

  // A sole output needs no name. ValueError if there are more, or none.
  operator Tensor() const;

 private:
  friend Outputs internal::MakeOutputs(std::vector<Tensor>,
                                       std::shared_ptr<const std::vector<std::string>>);

  std::vector<Tensor> tensors_;
  std::shared_ptr<const std::vector<std::string>> names_;
};

}  // namespace tracefn
