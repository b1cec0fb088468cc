// What a trace is cached under.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/core/source_location.h"
#include "tracefn/tracer/key_token.h"
#include "tracefn/tracer/tensor.h"

namespace tracefn::internal {

// A token that owns its value. Of a tensor it keeps only what a spec has, and of a sparse one
// the dense shape.
struct KeyPart {
  KeyToken token;
  DType dtype = DType::kInvalid;
  Shape shape = {};
  std::string name = {};  // that a spec gave it
  std::shared_ptr<const void> storage = {};

  TensorSpec spec() const;
};

// Values in a row, each followed by its children.
using KeyParts = std::span<const KeyPart>;

// The values of a row, or the children of a structure (`structure.subspan(1)`), each with its own.
std::vector<KeyParts> SplitValues(KeyParts row);
bool HasTensors(KeyParts parts);

inline const Tensor& TensorOf(const KeyToken& token) {
  return *static_cast<const Tensor*>(token.pointer);
}

// Whether every tensor of shape `specific` has shape `general`.
inline bool Covers(const Shape& general, const Shape& specific) {
  if (!general.has_rank()) return true;
  if (!specific.has_rank() || general.rank() != specific.rank()) return false;
  for (int axis = 0; axis < general.rank(); ++axis) {
    if (general[axis] != specific[axis] && general[axis] != kUnknown) return false;
  }
  return true;
}

// The narrowest shape that covers both.
Shape CommonShape(Shape a, const Shape& b);

// For tokens of one type, which is no tensor's.
bool SameValue(const KeyToken& a, const KeyToken& b);

// Whether a trace for `general` serves `specific` too.
bool Covers(KeyParts general, KeyParts specific);

// Whether the dense shape of the eager sparse tensor behind `token` is one of `general`.
bool CoversDenseShape(const Shape& general, const KeyToken& token);

class TraceKey {
 public:
  TraceKey() = default;
  // Literals must have been converted.
  explicit TraceKey(std::span<const KeyToken> tokens);

  KeyParts parts() const { return parts_; }
  std::span<KeyPart> parts() { return parts_; }
  // Whether all of its shapes are.
  bool is_static() const;

  // Whether a trace for this serves a call, all of whose tensors are eager.
  bool Matches(std::span<const KeyToken> call) const {
    if (call.size() != parts_.size()) return false;
    const KeyPart* part = parts_.data();
    for (const KeyToken& token : call) {
      if (token.type != part->token.type) return false;
      if (token.type == &kTensorToken) {
        const Array& array = TensorAccess::array(TensorOf(token));
        if (array.dtype() != part->dtype || !Covers(part->shape, array.shape())) return false;
      } else if (token.type == &kSparseToken) {
        if (!CoversDenseShape(part->shape, token)) return false;
      } else if (!SameValue(token, part->token)) {
        return false;
      }
      ++part;
    }
    return true;
  }

  // Opens dimensions and ranks until it covers `other` too, if they differ in nothing else.
  void RelaxToCover(const TraceKey& other);

 private:
  std::vector<KeyPart> parts_;
};

}  // namespace tracefn::internal
