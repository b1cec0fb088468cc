#include "tracefn/tracer/internal/composites.h"

#include <algorithm>
#include <numeric>
#include <ostream>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/formats/composite_info.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/symbol.h"
#include "tracefn/tracer/structure.h"

namespace tracefn {
namespace {

using Kind = TypeSpec::Kind;

constexpr size_t kSparseParts = 3;

std::vector<TensorSpec> RaggedComponents(const TensorShape& shape, DType dtype,
                                         std::optional<int> given_rank, DType splits_dtype) {
  if (!given_rank && !shape.has_rank()) {
    throw ValueError("A RaggedTensorSpec needs a ragged_rank, or a shape of known rank");
  }
  const int ragged_rank = given_rank ? *given_rank : shape.rank() - 1;
  if (ragged_rank < 1 || ragged_rank >= (shape.has_rank() ? shape.rank() : internal::kMaxRank)) {
    throw ValueError(
        fmt::format("ragged_rank must be at least 1 and below the rank, but is {} for shape {}",
                    ragged_rank, shape));
  }
  if (splits_dtype != int32 && splits_dtype != int64) {
    throw ValueError(fmt::format("row_splits must be int32 or int64, not {}", splits_dtype));
  }
  std::vector<TensorSpec> components(ragged_rank + 1, TensorSpec({none}, splits_dtype));
  components[0] = TensorSpec(none, dtype);
  if (!shape.has_rank()) return components;
  std::vector<int64_t> values(shape.as_list().begin() + ragged_rank, shape.as_list().end());
  values[0] = -1;
  components[0] = TensorSpec(std::move(values), dtype);
  if (shape[0] != none) components[1] = TensorSpec({internal::AddDims(shape[0], 1)}, splits_dtype);
  return components;
}

std::vector<TensorSpec> SparseComponents(const TensorShape& shape, DType dtype) {
  const int64_t rank = shape.has_rank() ? shape.rank() : -1;
  return {TensorSpec({none, rank}, int64), TensorSpec({none}, dtype), TensorSpec({rank}, int64)};
}

std::string ShapeText(const TensorShape& shape) {
  if (!shape.has_rank()) return "TensorShape(None)";
  std::string dims;
  for (const int64_t dim : shape.as_list()) {
    dims += (dims.empty() ? "" : ", ") + (dim == none ? "None" : std::to_string(dim));
  }
  return fmt::format("TensorShape([{}])", dims);
}

}  // namespace

TypeSpec TypeSpec::with_name(const std::string& name) const {
  TypeSpec named = *this;
  for (TensorSpec& spec : named.components_) spec = TensorSpec(spec.shape(), spec.dtype(), name);
  return named;
}

RaggedTensorSpec::RaggedTensorSpec(const TensorShape& shape, DType dtype,
                                   std::optional<int> ragged_rank, DType row_splits_dtype)
    : TypeSpec(Kind::kRagged, shape, dtype,
               RaggedComponents(shape, dtype, ragged_rank, row_splits_dtype)) {}

SparseTensorSpec::SparseTensorSpec(const TensorShape& shape, DType dtype)
    : TypeSpec(Kind::kSparse, shape, dtype, SparseComponents(shape, dtype)) {}

std::string to_string(const TypeSpec& spec) {
  if (spec.kind() == Kind::kDense) return to_string(spec.component_specs()[0]);
  const std::string start = fmt::format("{}, tf.{}", ShapeText(spec.shape()), spec.dtype());
  if (spec.kind() == Kind::kSparse) return fmt::format("SparseTensorSpec({})", start);
  return fmt::format("RaggedTensorSpec({}, {}, tf.{})", start, spec.ragged_rank(),
                     spec.component_specs()[1].dtype());
}

std::ostream& operator<<(std::ostream& stream, const TypeSpec& spec) {
  return stream << to_string(spec);
}

namespace internal {
namespace {

KeyToken OfAnyLength(const Tensor& tensor) { return {&kTensorToken, &tensor, kAnyLength}; }

KeyToken LengthToken(int64_t length) {
  return {&kTokenType<int64_t>, nullptr, static_cast<uint64_t>(length)};
}

int64_t UniformLength(const TypeSpec& spec, int level) {
  return spec.shape().has_rank() ? spec.shape()[level + 1] : -1;
}

std::string_view KindName(Kind kind) {
  return kind == Kind::kDense ? "Tensor" : kind == Kind::kRagged ? "RaggedTensor" : "SparseTensor";
}

TypeSpec RaggedSpecOf(KeyParts leaf) {
  const auto tensors = std::ranges::count_if(leaf, &KeyToken::is_tensor, &KeyPart::token);
  const int ragged_rank = static_cast<int>(tensors) - 1;
  const KeyPart& values = leaf[1];
  const KeyPart& splits = leaf[2];
  if (values.shape.rank() == 0) {
    return RaggedTensorSpec(none, values.dtype, ragged_rank, splits.dtype);
  }
  std::vector<int64_t> dims(ragged_rank + 1, -1);
  if (splits.shape.rank() == 1 && splits.shape[0] > 0) dims[0] = splits.shape[0] - 1;
  std::ranges::transform(leaf.subspan(1 + tensors), dims.begin() + 1, [](const KeyPart& length) {
    return static_cast<int64_t>(length.token.bits);
  });
  const TensorShape inner = ToTensorShape(values.shape);
  dims.insert(dims.end(), inner.as_list().begin() + 1, inner.as_list().end());
  return RaggedTensorSpec(dims, values.dtype, ragged_rank, splits.dtype);
}

}  // namespace

void FlattenComposite(const MaybeRagged& value, KeyTokens& tokens) {
  const std::vector<Partition>& partitions = RaggedAccess::partitions(value);
  if (partitions.empty()) return tokens.Add(TensorToken(RaggedAccess::flat_values(value)));
  const bool has_uniform = std::ranges::any_of(
      partitions, [](const Partition& rows) { return rows.uniform_length >= 0; });
  tokens.Add({&kRaggedToken, nullptr, 1 + partitions.size() * (has_uniform ? 2 : 1)});
  tokens.Add(OfAnyLength(RaggedAccess::flat_values(value)));
  for (const Partition& rows : partitions) {
    tokens.Add(&rows == partitions.data() ? TensorToken(rows.splits) : OfAnyLength(rows.splits));
  }
  if (!has_uniform) return;
  for (const Partition& rows : partitions) tokens.Add(LengthToken(rows.uniform_length));
}

void FlattenComposite(const SparseTensor& value, KeyTokens& tokens) {
  if (!value.has_value()) return tokens.Add(TensorToken(SparseAccess::values(value)));
  tokens.Add({&kSparseToken, &value, kSparseParts});
  tokens.Add(OfAnyLength(SparseAccess::indices(value)));
  tokens.Add(OfAnyLength(SparseAccess::values(value)));
  tokens.Add(TensorToken(SparseAccess::dense_shape(value)));
}

void FlattenComposite(const TypeSpec& spec, KeyTokens& tokens) {
  const size_t levels = spec.ragged_rank();
  bool has_uniform = false;
  for (int level = 0; level < spec.ragged_rank(); ++level) {
    has_uniform |= UniformLength(spec, level) >= 0;
  }
  if (levels > 0) tokens.Add({&kRaggedToken, nullptr, 1 + levels * (has_uniform ? 2 : 1)});
  if (spec.kind() == Kind::kSparse) tokens.Add({&kSparseSpecToken, &spec, kSparseParts});
  for (const TensorSpec& component : spec.component_specs()) tokens.Add(TensorToken(component));
  for (int level = 0; has_uniform && level < spec.ragged_rank(); ++level) {
    tokens.Add(LengthToken(UniformLength(spec, level)));
  }
}

const TypeSpec& RequireKind(const TypeSpec& spec, Kind kind) {
  if (spec.kind() == kind) return spec;
  throw TypeError(fmt::format("{}{} does not stand for a {}",
                              spec.name().empty() ? "" : fmt::format("'{}': ", spec.name()), spec,
                              KindName(kind)));
}

MaybeRagged RaggedFromComponents(const TypeSpec& spec, std::vector<Tensor> components) {
  if (spec.kind() != Kind::kDense) RequireKind(spec, Kind::kRagged);
  std::vector<Partition> partitions;
  partitions.reserve(spec.ragged_rank());
  for (int level = 0; level < spec.ragged_rank(); ++level) {
    partitions.push_back({std::move(components[level + 1]), UniformLength(spec, level)});
  }
  return RaggedAccess::Make(std::move(components[0]), std::move(partitions));
}

SparseTensor SparseFromComponents(const TypeSpec& spec, std::vector<Tensor> components) {
  RequireKind(spec, Kind::kSparse);
  return SparseAccess::Make(std::move(components[0]), std::move(components[1]),
                            std::move(components[2]));
}

std::vector<KeyParts> LeavesOf(KeyParts parts) {
  std::vector<KeyParts> leaves;
  for (size_t i = 0; i < parts.size(); ++i) {
    const KeyToken& token = parts[i].token;
    if (!token.is_tensor() && !token.is_composite()) continue;
    leaves.push_back(parts.subspan(i, 1 + token.children()));
    i += token.children();
  }
  return leaves;
}

TypeSpec SpecOf(KeyParts leaf) {
  if (leaf[0].token.is_tensor()) return leaf[0].spec();
  if (leaf[0].token.kind() == TokenKind::kRagged) return RaggedSpecOf(leaf);
  return SparseTensorSpec(ToTensorShape(leaf[0].shape), leaf[2].dtype);
}

void CheckCast(const TypeSpec& given, const TypeSpec& allowed, std::string_view context,
               SourceLocation location) {
  const auto same_dtype = [](const TensorSpec& a, const TensorSpec& b) {
    return a.dtype() == b.dtype();
  };
  if (given.kind() == allowed.kind() &&
      std::ranges::equal(given.component_specs(), allowed.component_specs(), same_dtype) &&
      Covers(ToShape(allowed.shape()), ToShape(given.shape()))) {
    return;
  }
  throw TypeError(
      AtLine(fmt::format("Can not cast {} to {}, for {}", given, allowed, context), location));
}

Composites CompositesOf(KeyParts parts, std::span<const std::string> names) {
  Composites composites;
  size_t first = 0;
  for (const KeyParts leaf : LeavesOf(parts)) {
    if (leaf[0].token.is_tensor()) {
      ++first;
      continue;
    }
    const TypeSpec spec = SpecOf(leaf);
    std::string name = names[first];
    if (const std::string suffix = ComponentName("", spec.kind(), 0); name.ends_with(suffix)) {
      name.resize(name.size() - suffix.size());
    }
    std::vector<size_t> components(spec.component_specs().size());
    std::iota(components.begin(), components.end(), first);
    first += components.size();
    composites.push_back({spec.with_name(name), std::move(components)});
  }
  return composites;
}

const NamedComposite* FindComposite(const Composites& composites, std::string_view name) {
  const auto found = std::ranges::find_if(
      composites, [&](const NamedComposite& value) { return value.spec.name() == name; });
  return found != composites.end() ? &*found : nullptr;
}

const NamedComposite* CompositeWith(const Composites& composites, size_t position) {
  const auto found = std::ranges::find_if(composites, [&](const NamedComposite& value) {
    return std::ranges::count(value.components, position) > 0;
  });
  return found != composites.end() ? &*found : nullptr;
}

std::vector<TypeSpec> Structured(std::span<const TensorSpec> flat, const Composites& composites) {
  std::vector<TypeSpec> specs;
  for (size_t position = 0; position < flat.size(); ++position) {
    const NamedComposite* whole = CompositeWith(composites, position);
    if (whole == nullptr) {
      specs.emplace_back(flat[position]);
    } else if (whole->components[0] == position) {
      specs.push_back(whole->spec);
    }
  }
  return specs;
}

CompositeInfo InfoOf(const TypeSpec& spec) {
  CompositeInfo info = {spec.dtype(), ToShape(spec.shape()), spec.ragged_rank()};
  if (info.is_ragged()) info.splits_dtype = spec.component_specs()[1].dtype();
  return info;
}

TypeSpec SpecOf(const CompositeInfo& info) {
  const TensorShape shape = ToTensorShape(info.shape);
  if (!info.is_ragged()) return SparseTensorSpec(shape, info.dtype);
  return RaggedTensorSpec(shape, info.dtype, info.ragged_rank, info.splits_dtype);
}

std::string ComponentName(std::string_view name, Kind kind, size_t component) {
  constexpr std::string_view kSparseNames[] = {"indices", "values", "dense_shape"};
  if (kind == Kind::kDense) return std::string(name);
  return kind == Kind::kRagged ? fmt::format("{}/{}", name, component)
                               : fmt::format("{}/{}", name, kSparseNames[component]);
}

Tensor WithKnownDenseShape(Tensor symbol, KeyParts parts, const KeyPart& part) {
  const ptrdiff_t start = &part - parts.data() - static_cast<ptrdiff_t>(kSparseParts);
  if (start < 0 || parts[start].token.kind() != TokenKind::kSparse) return symbol;
  const Shape& known = parts[start].shape;
  if (!known.has_rank() || part.shape != Shape{known.rank()}) return symbol;
  auto informed = std::make_shared<Symbol>(SymbolOf(symbol));
  (known.is_static() ? informed->info.value : informed->info.partial_value) =
      MakeIndexArray(int64, part.shape, known.dims());
  return TensorAccess::Make(std::move(informed));
}

}  // namespace internal
}  // namespace tracefn
