#include "tracefn/tracer/internal/trace_key.h"

#include <algorithm>

#include "tracefn/tracer/composite.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/symbol.h"

namespace tracefn::internal {
namespace {

void Own(const KeyToken& token, KeyPart& part) {
  part.token = {token.is_tensor() ? &kTensorToken : token.type, nullptr, token.bits};
  if (token.kind() == TokenKind::kTensor) {
    part.dtype = TensorOf(token).dtype();
    part.shape = WithoutSymbols(StaticShape(TensorOf(token)));
    if (token.bits == kAnyLength && part.shape.rank() > 0) part.shape[0] = kUnknown;
    part.token.bits = 0;
  } else if (token.type == &kSparseToken) {
    part.shape = ToShape(static_cast<const SparseTensor*>(token.pointer)->shape());
  } else if (token.type == &kSparseSpecToken) {
    part.token.type = &kSparseToken;
    part.shape = ToShape(static_cast<const TypeSpec*>(token.pointer)->shape());
  } else if (token.kind() == TokenKind::kSpec) {
    const auto& spec = *static_cast<const TensorSpec*>(token.pointer);
    part.dtype = spec.dtype();
    part.shape = ToShape(spec.shape());
    part.name = spec.name();
  } else if (token.kind() == TokenKind::kText) {
    auto text = std::make_shared<const std::string>(token.text());
    part.token.pointer = text->data();
    part.storage = std::move(text);
  } else if (token.kind() == TokenKind::kObject) {
    part.storage = token.type->object->copy(token.pointer);
    part.token.pointer = part.storage.get();
  }
}

bool SameButForShape(const KeyPart& a, const KeyPart& b) {
  if (a.token.type != b.token.type) return false;
  if (!a.token.is_tensor()) return SameValue(a.token, b.token);
  return a.dtype == b.dtype && (a.name.empty() || b.name.empty() || a.name == b.name);
}

}  // namespace

Shape CommonShape(Shape a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return Shape::UnknownRank();
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] != b[axis]) a[axis] = kUnknown;
  }
  return a;
}

TensorSpec KeyPart::spec() const { return TensorSpec(ToTensorShape(shape), dtype, name); }

std::vector<KeyParts> SplitValues(KeyParts row) {
  std::vector<KeyParts> values;
  while (!row.empty()) {
    size_t size = 0;
    for (size_t end = 1; size < end; ++size) end += row[size].token.children();
    values.push_back(row.first(size));
    row = row.subspan(size);
  }
  return values;
}

bool HasTensors(KeyParts parts) {
  return std::ranges::any_of(parts, [](const KeyPart& part) { return part.token.is_tensor(); });
}

bool SameValue(const KeyToken& a, const KeyToken& b) {
  if (a.kind() == TokenKind::kText) return a.text() == b.text();
  if (a.kind() == TokenKind::kObject) return a.type->object->equal(a.pointer, b.pointer);
  return a.bits == b.bits;
}

bool Covers(KeyParts general, KeyParts specific) {
  return std::ranges::equal(general, specific, [](const KeyPart& a, const KeyPart& b) {
    return SameButForShape(a, b) && Covers(a.shape, b.shape);
  });
}

bool CoversDenseShape(const Shape& general, const KeyToken& token) {
  const Array& sizes = TensorAccess::array(
      SparseAccess::dense_shape(*static_cast<const SparseTensor*>(token.pointer)));
  return Covers(general, Shape(sizes.elements<int64_t>()));
}

TraceKey::TraceKey(std::span<const KeyToken> tokens) {
  parts_.reserve(tokens.size());
  for (const KeyToken& token : tokens) Own(token, parts_.emplace_back());
}

bool TraceKey::is_static() const {
  return std::ranges::all_of(parts_, [](const KeyPart& part) { return part.shape.is_static(); });
}

void TraceKey::RelaxToCover(const TraceKey& other) {
  if (!std::ranges::equal(parts_, other.parts_, SameButForShape)) return;
  for (size_t i = 0; i < parts_.size(); ++i) {
    parts_[i].shape = CommonShape(std::move(parts_[i].shape), other.parts_[i].shape);
  }
}

}  // namespace tracefn::internal
