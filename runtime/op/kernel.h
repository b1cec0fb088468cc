// What `prepare` returns: the arithmetic of one op for one set of shapes.
#pragma once

#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/object.h"
#include "tracefn/runtime/core/parallel.h"
#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// Where an op with the trait kSizesOutputs gets its outputs.
class OutputAllocator {
 public:
  virtual absl::StatusOr<void*> Allocate(int output, const Shape& shape) = 0;

 protected:
  ~OutputAllocator() = default;
};

// Operands are dense, row-major, aligned only to an element, and not padded. Outputs and scratch
// start with arbitrary contents, strings too.
struct RunArgs {
  const void* const* inputs = nullptr;
  void* const* outputs = nullptr;
  std::byte* scratch = nullptr;  // aligned to kAlignment
  Parallel parallel{1};
  OutputAllocator* allocator = nullptr;
  // Bit i says that input i is a variant that nothing reads after this step.
  uint64_t last_uses = 0;

  template <typename T>
  const T* in(int input) const {
    return static_cast<const T*>(inputs[input]);
  }
  template <typename T>
  T* out(int output = 0) const {
    return static_cast<T*>(outputs[output]);
  }
  // A variant's handle, moved out on its last use, so that a list can change in place.
  Handle Take(int input) const {
    Handle& handle = *const_cast<Handle*>(in<Handle>(input));
    return input < 64 && (last_uses >> input & 1) != 0 ? std::move(handle) : Handle(handle);
  }
  absl::StatusOr<void*> Allocate(int output, const Shape& shape) const {
    return allocator->Allocate(output, shape);
  }
};

struct KernelNeeds {
  // A rough time on one core. It decides what is folded and what runs in parallel.
  double nanos = 0;
  size_t scratch_bytes = 0;
  // Bit i says that output 0 may lie exactly where input i does. The planner uses that only if
  // both have the same number and size of elements, and other inputs that share the memory have
  // their bits set too.
  uint64_t overwritable_inputs = 0;
  // Of a product or a convolution as it is defined, for profiles.
  double flops = 0;
};

// An output that is a run of an input's elements, and so costs nothing.
struct OutputView {
  int input = 0;
  int64_t offset = 0;  // in elements
};

// Immutable, and run by many threads at once. Run allocates nothing, but for strings and sized
// outputs. It fails only on bad data, such as an index out of range.
class Kernel {
 public:
  explicit Kernel(KernelNeeds needs) : needs_(needs) {}
  virtual ~Kernel() = default;

  virtual absl::Status Run(const RunArgs& args) const = 0;

  // One for each output, of a kernel from MakeViews. Such a kernel is never run.
  virtual std::span<const OutputView> views() const { return {}; }

  const KernelNeeds& needs() const { return needs_; }

 private:
  KernelNeeds needs_;
};

// return MakeKernel({.nanos = 0.3 * n}, [n](const RunArgs& args) { ... });
// `run` returns absl::Status, or nothing if it cannot fail.
template <typename F>
KernelPtr MakeKernel(KernelNeeds needs, F run) {
  class Lambda final : public Kernel {
   public:
    Lambda(KernelNeeds needs, F&& run) : Kernel(needs), run_(std::move(run)) {}
    absl::Status Run(const RunArgs& args) const override {
      if constexpr (std::is_void_v<decltype(run_(args))>) {
        run_(args);
        return absl::OkStatus();
      } else {
        return run_(args);
      }
    }

   private:
    F run_;
  };
  return KernelPtr(new Lambda(needs, std::move(run)));
}

// MakeViews({{}}) makes output 0 the whole of input 0.
KernelPtr MakeViews(std::vector<OutputView> views);

}  // namespace tracefn::internal
