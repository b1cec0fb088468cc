#include "tracefn/tracer/internal/traced_result.h"

#include <algorithm>

#include "tracefn/tracer/internal/bridge.h"

namespace tracefn::internal {
namespace {

constexpr const TokenType* kArraySpecToken = &kTokenType<TensorArraySpec>;

// A blank array has no element that could contradict what the other has learnt.
TensorArraySpec CommonSpec(TensorArraySpec a, const TensorArraySpec& b) {
  const Shape first = ToShape(a.element_shape);
  const Shape second = ToShape(b.element_shape);
  if (a.is_blank && Covers(first, second)) {
    a.element_shape = b.element_shape;
  } else if (!b.is_blank || !Covers(second, first)) {
    a.element_shape = ToTensorShape(CommonShape(first, second));
  }
  if (a.size != b.size) a.size = -1;
  a.is_blank = a.is_blank && b.is_blank;
  return a;
}

}  // namespace

TracedResult::TracedResult(std::shared_ptr<const void> pattern, std::span<const KeyToken> tokens)
    : pattern_(std::move(pattern)), key_(tokens) {
  for (const KeyToken& token : tokens) {
    if (token.type != kArraySpecToken) continue;
    arrays_.push_back(static_cast<TensorArraySpec*>(const_cast<void*>(token.pointer)));
  }
}

bool TracedResult::Widen(const TraceKey& other) {
  if (!SameStructure(key_.parts(), other.parts()) ||
      !std::ranges::equal(key().parts(), other.parts(), {}, DTypeIn, DTypeIn)) {
    return false;
  }
  auto array = arrays_.begin();
  auto theirs = other.parts().begin();
  for (KeyPart& part : key_.parts()) {
    part.shape = CommonShape(std::move(part.shape), theirs->shape);
    if (const TensorArraySpec* spec = AsTensorArraySpec(*theirs++)) {
      **array = CommonSpec(**array, *spec);
      part.storage = std::make_shared<TensorArraySpec>(**array++);
      part.token.pointer = part.storage.get();
    }
  }
  return true;
}

const TensorArraySpec* AsTensorArraySpec(const KeyPart& part) {
  if (part.token.type != kArraySpecToken) return nullptr;
  return static_cast<const TensorArraySpec*>(part.token.pointer);
}

DType DTypeIn(const KeyPart& part) {
  const TensorArraySpec* array = AsTensorArraySpec(part);
  return array != nullptr ? array->dtype : part.dtype;
}

bool SameStructure(KeyParts a, KeyParts b) {
  return std::ranges::equal(a, b, [](const KeyPart& x, const KeyPart& y) {
    if (x.token.type != y.token.type) return false;
    if (const TensorArraySpec* array = AsTensorArraySpec(x)) {
      return array->dynamic_size == AsTensorArraySpec(y)->dynamic_size &&
             array->infer_shape == AsTensorArraySpec(y)->infer_shape;
    }
    return x.token.is_tensor() || SameValue(x.token, y.token);
  });
}

std::vector<TensorInfo> InfosOf(KeyParts parts) {
  std::vector<TensorInfo> infos;
  for (const KeyPart& part : parts) {
    if (part.token.is_tensor()) infos.push_back({part.dtype, part.shape});
  }
  return infos;
}

}  // namespace tracefn::internal
