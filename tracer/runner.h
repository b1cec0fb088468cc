// The call path for hot loops: bind memory once, then run without allocating.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "tracefn/tracer/concrete_function.h"
#include "tracefn/tracer/errors.h"

namespace tracefn {

// For one thread at a time. Any number of runners may share a function. Bindings last until they
// are replaced, and their memory must too. A sole input or output needs no name.
//
// Binding throws: KeyError for a wrong name, TypeError for a dtype or a shape that the function
// does not allow, and ValueError for a wrong size. A runner that was moved from may only be
// assigned.
class Runner {
 public:
  // Compiles the function, unless a call already has.
  explicit Runner(ConcreteFunction function);
  Runner(Runner&& other) noexcept;
  Runner& operator=(Runner&& other) noexcept;
  ~Runner();

  // Each run reads the memory of a borrowed tensor anew. Binding another tensor of the same shape
  // allocates nothing; with another shape, the next run does.
  void bind_input(std::string_view name, const Tensor& tensor);
  void bind_input(const Tensor& tensor);

  // If the function leaves the output's shape open, `elements` may be longer than a run needs. They
  // must overlap no other binding.
  template <internal::ElementType T, size_t N>
  void bind_output(std::string_view name, std::span<T, N> elements)
    requires(!std::is_const_v<T>)
  {
    BindOutput(OutputNamed(name), internal::kDTypeOf<T>, elements.data(), elements.size());
  }
  template <internal::ElementType T, size_t N>
  void bind_output(std::span<T, N> elements)
    requires(!std::is_const_v<T>)
  {
    BindOutput(SoleOutput(), internal::kDTypeOf<T>, elements.data(), elements.size());
  }

  // Does the slow part of the first run now, on any thread: plans for the shapes of the inputs,
  // which must be bound, allocates, and touches its memory. It runs no effect, draws no random
  // number, and neither reads nor writes the bound memory. Throws an OpError where a run would fail
  // for its bindings or for lack of memory. Call it again after new shapes or new weights.
  void prepare();

  // Fails if an input is not bound, an output's memory is too short or overlaps, or an op fails.
  // The outputs are then unspecified, and the runner is still usable. Once it has run for the same
  // shapes, on one thread and without strings or shapes that depend on the data, a run makes no
  // allocation, never waits and makes no system call. docs/embedding.md has the exact terms.
  Status run() noexcept;

  // A copy of an output of the last run, bound or not, and its shape. FailedPreconditionError
  // unless that run succeeded, and since then no output was bound and prepare() was not called.
  Tensor output(std::string_view name) const;
  Tensor output() const;
  TensorShape output_shape(std::string_view name) const;
  TensorShape output_shape() const;

 private:
  class State;

  size_t OutputNamed(std::string_view name) const;
  size_t SoleOutput() const;
  void BindOutput(size_t output, DType dtype, void* elements, size_t size);

  std::unique_ptr<State> state_;
};

}  // namespace tracefn
