// What a traced callable returned, and what holds for several such results at once.
#pragma once

#include <memory>
#include <vector>

#include "tracefn/runtime/op/tensor_info.h"
#include "tracefn/tracer/internal/trace_key.h"
#include "tracefn/tracer/tensor_array.h"

namespace tracefn::internal {

class TracedResult {
 public:
  TracedResult() = default;
  // Nothing else may hold `pattern`, into which the tokens of its TensorArrays point.
  TracedResult(std::shared_ptr<const void> pattern, std::span<const KeyToken> tokens);

  // The value from which results are rebuilt.
  const std::shared_ptr<const void>& pattern() const { return pattern_; }
  const TraceKey& key() const { return key_; }

  // Makes it hold for `other` too. False, with no change, if structure or dtypes differ.
  bool Widen(const TraceKey& other);

 private:
  std::shared_ptr<const void> pattern_;
  TraceKey key_;
  std::vector<TensorArraySpec*> arrays_;  // within the pattern
};

// Null unless the part is one.
const TensorArraySpec* AsTensorArraySpec(const KeyPart& part);
// Of a tensor, or of a TensorArray's elements.
DType DTypeIn(const KeyPart& part);

// Whether the two differ at most in dtypes, shapes, and what is known of TensorArrays.
bool SameStructure(KeyParts a, KeyParts b);

// The dtype and shape of each tensor.
std::vector<TensorInfo> InfosOf(KeyParts parts);

}  // namespace tracefn::internal
