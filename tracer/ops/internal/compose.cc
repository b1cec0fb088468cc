#include "tracefn/tracer/ops/internal/compose.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/tracer/index.h"
#include "tracefn/tracer/internal/literals.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"

namespace tracefn::internal {
namespace {

// The first tensor in the list, or null.
const Tensor* FirstTensor(const IntList& list) {
  if (const Operand* whole = list.whole()) return whole->tensor();
  for (const IntList& item : list.items()) {
    if (const Tensor* tensor = FirstTensor(item)) return tensor;
  }
  return nullptr;
}

// Appends the integers and returns their shape, or nothing if one is not known now.
std::optional<Shape> AppendInts(const IntList& list, Ints& values) {
  if (const Operand* whole = list.whole()) {
    const Array known = ConstantValueOf(*whole);
    if (!known) return std::nullopt;
    const Array wide = ToArray(LiteralAccess::Make(known), int64, CallerLine());
    values.insert(values.end(), wide.elements<int64_t>().begin(), wide.elements<int64_t>().end());
    return wide.shape();
  }
  std::optional<Shape> row;
  for (const IntList& item : list.items()) {
    const std::optional<Shape> shape = AppendInts(item, values);
    if (!shape) return std::nullopt;
    if (row && row != shape) {
      Fail("Can't convert a non-rectangular sequence to Tensor: its items have shapes {} and {}",
           *row, *shape);
    }
    row = shape;
  }
  Dims dims = row ? row->dims() : Dims();
  dims.insert(dims.begin(), std::ssize(list.items()));
  return dims;
}

Operand PackAs(const IntList& list, std::string_view name) {
  const NameScope scope(name, {});
  std::vector<Operand> items;
  std::vector<std::string> names;
  for (const IntList& item : list.items()) {
    names.push_back(std::to_string(names.size()));
    items.push_back(Packed(item, names.back()));
  }
  std::vector<Input> inputs;
  inputs.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) inputs.emplace_back(items[i], names[i]);
  return Apply(kPack, inputs, {}, scope.name());
}

Operand ScalarOf(int value, DType dtype) {
  if (dtype == bool_) return value != 0;
  return LiteralAccess::Make(ToArray(value, dtype, CallerLine()));
}

}  // namespace

Operand IntOperand(int64_t value) {
  if (std::in_range<int32_t>(value)) return static_cast<int32_t>(value);
  return value;
}

Operand Packed(const IntList& list, std::string_view name) {
  if (FirstTensor(list) != nullptr) return list.whole() ? *list.whole() : PackAs(list, name);
  Ints values;
  const Shape shape = *AppendInts(list, values);
  const bool fits = std::ranges::all_of(values, [](auto v) { return std::in_range<int32_t>(v); });
  return LiteralAccess::Make(MakeIndexArray(fits ? int32 : int64, shape, values));
}

Operand PackedInt32(const IntList& list, std::string_view name) {
  Operand packed = Packed(list, name);
  if (packed.literal() == nullptr && DTypeOf(packed) == int64) return cast(packed, int32);
  return packed;
}

Operand AsVector(const Operand& integers) {
  return StaticShapeOf(integers) == Shape() ? Packed({integers}, "vector") : integers;
}

Ints RequireInts(const IntList& list, std::string_view what) {
  Ints values;
  if (!AppendInts(list, values)) Fail("{} must be known while tracing, but is symbolic", what);
  return values;
}

std::vector<Input> InputsOf(const Operands& operands, std::string_view what) {
  if (operands.items().empty()) Fail("{} must hold at least one tensor", what);
  return {operands.items().begin(), operands.items().end()};
}

DType SharedDType(absl::Span<const Operand> operands) {
  for (const Operand& operand : operands) {
    if (operand.literal() == nullptr) return DTypeOf(operand);
  }
  DType common = DType::kInvalid;
  for (const Operand& operand : operands) {
    common = CommonDType(common, NaturalDType(*operand.literal(), CallerLine()), CallerLine());
  }
  return common == DType::kInvalid ? float32 : common;
}

DType FloatDTypeOf(absl::Span<const Operand> operands) {
  const DType dtype = SharedDType(operands);
  const bool is_plain = std::ranges::none_of(operands, &Operand::tensor);
  return is_plain && kIntegerTypes.contains(dtype) ? float32 : dtype;
}

DType RangeDType(absl::Span<const Operand> bounds) {
  DType of_tensors = DType::kInvalid;
  DType of_numbers = DType::kInvalid;
  for (const Operand& bound : bounds) {
    DType& common = bound.literal() == nullptr ? of_tensors : of_numbers;
    common = CommonDType(common, DTypeOf(bound), CallerLine());
  }
  const bool numbers_decide =
      of_tensors == DType::kInvalid ||
      (kIntegerTypes.contains(of_tensors) && kFloatingTypes.contains(of_numbers));
  const DType dtype = numbers_decide ? of_numbers : of_tensors;
  return kIntegerTypes.contains(dtype) && dtype != int32 ? int64 : dtype;
}

Tensor Unchanged(const Operand& operand, DType dtype) {
  Tensor tensor = ToTensor(operand, dtype);
  if (IsTracing() && tensor.is_symbolic()) return tensor;
  return TensorAccess::Make(EagerArray(tensor, CallerLine()).Owned());
}

Tensor Plus(const Operand& x, const Operand& y, std::string_view name) {
  const bool joins = DTypeOf(x.literal() == nullptr ? x : y) == string;
  return Apply(joins ? kAdd : kAddV2, {x, y}, {}, name);
}

Operand ZeroOperand(DType dtype) { return dtype == string ? Operand("") : ScalarOf(0, dtype); }

Operand OneOperand(DType dtype) { return ScalarOf(1, dtype); }

int RequireRank(const Operand& operand, std::string_view function) {
  const Shape shape = StaticShapeOf(operand);
  if (!shape.has_rank()) Fail("{} needs a tensor of known rank: use tf::ensure_shape", function);
  return shape.rank();
}

int RequireAxis(int64_t axis, int rank) {
  const absl::StatusOr<int> normalized = NormalizeAxis(axis, rank);
  ThrowAs<ValueError>(normalized.status(), CallerLine());
  return *normalized;
}

Operand DimensionOf(const Tensor& tensor, int64_t axis) {
  if (const Shape known = StaticShapeOf(tensor); known.has_rank()) {
    const int64_t size = known[RequireAxis(axis, known.rank())];
    if (IsKnown(size)) return IntOperand(size);
  }
  return shape(tensor)[axis];
}

Tensor SwapWithLastAxis(const Tensor& tensor, int64_t axis) {
  if (axis == -1) return tensor;
  if (const Shape known = StaticShapeOf(tensor); known.has_rank()) {
    const int moved = RequireAxis(axis, known.rank());
    if (moved == known.rank() - 1) return tensor;
    Ints perm(known.rank());
    std::iota(perm.begin(), perm.end(), 0);
    std::swap(perm[moved], perm.back());
    return transpose(tensor, perm);
  }
  const Tensor axes = range(rank(tensor));
  const Tensor moved = axes[axis];
  const Tensor last = axes[-1];
  const Tensor with_last_moved = where(axes == last, moved, axes);
  return transpose(tensor, where(axes == moved, last, with_last_moved));
}

}  // namespace tracefn::internal
