// A trace serves any variable as its argument, so a tape in it takes a parameter and a capture for
// two variables. Where they are one, each would get only a part of the gradient. So a trace keeps
// what its tapes have taken to be distinct, and each call checks that.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tracefn/tracer/internal/trace_key.h"
#include "tracefn/tracer/tensor.h"

namespace tracefn::internal {

class DistinctHandles {
 public:
  class Collector;

  // Tells the function that is being traced, if any, of a gradient with respect to `sources` of ops
  // that have `used` those variables.
  static void Note(std::span<const Tensor> sources, std::span<const Tensor> used,
                   SourceLocation location);

  // ValueError if these inputs, for the function with that key, make two handles one. A function
  // that is being traced around the call takes over the notes.
  void Check(KeyParts key, std::span<const Tensor* const> inputs) const;

  // If not, the key of an eager call already says which of the handles are one.
  bool has_captures() const { return has_captures_; }

 private:
  struct Gradient {
    std::vector<Tensor> sources;
    std::vector<Tensor> used;
    SourceLocation location;
  };

  std::vector<Gradient> gradients_;
  bool has_captures_ = false;
};

// Takes the notes of the function that this thread traces while it lives.
class DistinctHandles::Collector {
 public:
  Collector();
  Collector(const Collector&) = delete;
  ~Collector();

  // Null if no tape has met a parameter.
  std::shared_ptr<const DistinctHandles> Finish() && { return std::move(noted_); }

 private:
  friend class DistinctHandles;

  Collector* const outer_;
  std::shared_ptr<DistinctHandles> noted_;
};

}  // namespace tracefn::internal
