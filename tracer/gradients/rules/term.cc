#include "tracefn/tracer/gradients/rules/term.h"

#include <algorithm>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/ops/signal/signal_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tracer/internal/literals.h"
#include "tracefn/tracer/ops/internal/compose.h"

namespace tracefn::internal::rules {
namespace {

// Larger results stay nodes, so that a graph holds no large constant.
constexpr int64_t kMostFoldedBytes = 1024;

Array IndexArray(const Shape& shape, std::span<const int64_t> values) {
  const bool fits = std::ranges::all_of(values, [](auto v) { return std::in_range<int32_t>(v); });
  return MakeIndexArray(fits ? int32 : int64, shape, values);
}

Array KnownIntegers(const Term& term) {
  const DType dtype = term.dtype();
  return dtype == int32 || dtype == int64 ? ConstantValueOf(term.operand()) : Array();
}

// Empty unless every input is a known integer. A failure is left to the recorded op.
Terms Folded(const OpDef& op, std::span<const Term> inputs, const Attrs& attrs) {
  Arrays arrays;
  for (const Term& input : inputs) {
    if (!arrays.emplace_back(KnownIntegers(input))) return {};
  }
  const absl::StatusOr<Arrays> results =
      RunEager(op, attrs, arrays, {.max_output_bytes = kMostFoldedBytes});
  if (!results.ok()) return {};
  return {results->begin(), results->end()};
}

}  // namespace

Term::Term() : Term(Tensor()) {}
Term::Term(const Tensor& tensor) : operand_(tensor, {}) {}
Term::Term(int value) : Term(int64_t{value}) {}
Term::Term(int64_t value) : Term(IndexArray({}, {&value, 1})) {}
Term::Term(double value) : Term(MakeScalar(value)) {}
Term::Term(const Ints& vector) : Term(IndexArray({std::ssize(vector)}, vector)) {}
Term::Term(Array plain) : operand_(LiteralAccess::Make(std::move(plain)), {}) {}
Term::Term(const Term& other) = default;
Term& Term::operator=(const Term& other) = default;
Term::~Term() = default;

Term::operator bool() const { return !operand_.tensor() || operand_.tensor()->has_value(); }

DType Term::dtype() const {
  const Literal* plain = operand_.literal();
  return plain != nullptr ? LiteralAccess::values(*plain).dtype() : DTypeOf(operand_);
}

Shape Term::shape() const { return StaticShapeOf(operand_); }

std::optional<Dims> Term::ints() const {
  const Array known = KnownIntegers(*this);
  return known ? std::optional(ReadIndices(known)) : std::nullopt;
}

Attrs AttrsOf(Settings settings) {
  Attrs attrs;
  for (const auto& [name, value] : settings) {
    if (const auto* number = std::get_if<int64_t>(&value)) attrs.Set(name, *number);
    if (const auto* flag = std::get_if<bool>(&value)) attrs.Set(name, *flag);
    if (const auto* dtype = std::get_if<DType>(&value)) attrs.Set(name, *dtype);
    if (const auto* text = std::get_if<std::string_view>(&value))
      attrs.Set(name, std::string(*text));
    if (const auto* list = std::get_if<const Ints*>(&value)) attrs.Set(name, **list);
  }
  return attrs;
}

Terms OpOutputs(const OpDef& op, std::span<const Term> inputs, const Attrs& attrs) {
  if (IsTracing()) {
    if (Terms folded = Folded(op, inputs, attrs); !folded.empty()) return folded;
  }
  absl::InlinedVector<Input, 5> operands;
  for (const Term& input : inputs) operands.emplace_back(input.operand());
  const std::vector<Tensor> outputs = ApplyAll(op, operands, attrs);
  return {outputs.begin(), outputs.end()};
}

Terms OpOutputs(const OpDef& op, std::span<const Term> inputs, Settings settings) {
  return OpOutputs(op, inputs, AttrsOf(settings));
}

Term Op(const OpDef& op, std::span<const Term> inputs, Settings settings) {
  return OpOutputs(op, inputs, settings)[0];
}

Term Op(const OpDef& op, std::initializer_list<Term> inputs, Settings settings) {
  return Op(op, std::span(inputs.begin(), inputs.end()), settings);
}

Term Op(const OpDef& op, const Term& input) { return Op(op, std::span(&input, 1)); }

namespace {

[[gnu::noinline]] Term Binary(const OpDef& op, const Term& x, const Term& y) {
  return Op(op, {x, y});
}

}  // namespace

Term operator-(const Term& x) { return Op(kNeg, x); }
Term operator+(const Term& x, const Term& y) { return Binary(kAddV2, x, y); }
Term operator-(const Term& x, const Term& y) { return Binary(kSub, x, y); }
Term operator*(const Term& x, const Term& y) { return Binary(kMul, x, y); }
Term operator%(const Term& x, const Term& y) { return Binary(kFloorMod, x, y); }
Term operator<(const Term& x, const Term& y) { return Binary(kLess, x, y); }
Term operator>(const Term& x, const Term& y) { return Binary(kGreater, x, y); }
Term Equal(const Term& x, const Term& y) { return Binary(kEqual, x, y); }
Term Maximum(const Term& x, const Term& y) { return Binary(kMaximum, x, y); }
Term Square(const Term& x) { return Op(kSquare, x); }

Term operator/(const Term& x, const Term& y) {
  const bool integers = kIntegerTypes.contains(x.dtype()) && kIntegerTypes.contains(y.dtype());
  return Binary(integers ? kFloorDiv : kRealDiv, x, y);
}

Term Where(const Term& condition, const Term& x, const Term& y) {
  return Op(kSelectV2, {condition, x, y});
}

Term Cast(const Term& x, DType dtype) {
  return x.dtype() == dtype ? x : Op(kCast, {x}, {{"DstT", dtype}});
}

Term Conj(const Term& x) { return kComplexTypes.contains(x.dtype()) ? Op(kConj, x) : x; }

Term Scalar(double value, DType dtype) {
  if (!kIntegerTypes.contains(dtype)) return Term(ToArray(value, dtype, {}));
  return Term(ToArray(static_cast<int64_t>(value), dtype, {}));
}

Term DimsOf(const Term& x) {
  const Shape known = x.shape();
  return known.is_static() ? Term(IndexArray({known.rank()}, known.dims())) : Op(kShape, x);
}

Term DimOf(const Term& x, const Term& axis) {
  const Shape known = x.shape();
  if (const std::optional<Dims> at = axis.ints(); at && known.has_rank()) {
    const int64_t size = known[RequireAxis(at->front(), known.rank())];
    if (IsKnown(size)) return size;
  }
  const Term begin = Reshape(Cast(axis, int32), Ints{1});
  return Op(kStridedSlice, {DimsOf(x), begin, begin + 1, Ints{1}}, {{"shrink_axis_mask", 1}});
}

Term RankOf(const Term& x) {
  const Shape known = x.shape();
  return known.has_rank() ? Term(known.rank()) : Op(kRank, x);
}

Term CountOf(const Term& x) {
  const Shape known = x.shape();
  return known.is_static() ? Term(known.num_elements()) : Op(kSize, x);
}

Term Product(const Term& vector) { return Binary(kProd, vector, 0); }

Term Vector(std::initializer_list<Term> scalars) { return Op(kPack, scalars); }

Term Join(std::initializer_list<Term> vectors) {
  Terms inputs(vectors);
  inputs.emplace_back(0);
  return Op(kConcatV2, inputs);
}

Term Between(const Term& vector, const Term& begin, const Term& end) {
  const auto bound = [](const Term& at) { return at ? Reshape(at, Ints{1}) : Term(Ints{0}); };
  return Op(kStridedSlice, {vector, bound(begin), bound(end), Ints{1}},
            {{"begin_mask", begin ? 0 : 1}, {"end_mask", end ? 0 : 1}});
}

Term Iota(const Term& count) { return Op(kRange, {0, count, 1}); }

Term Zeros(const Term& dims, DType dtype) { return Binary(kFill, dims, Scalar(0, dtype)); }

Term ZerosLike(const Term& x) {
  return x.shape().is_static() ? Zeros(DimsOf(x), x.dtype()) : Op(kZerosLike, x);
}

Term Reshape(const Term& x, const Term& dims) { return Binary(kReshape, x, dims); }

Term ReshapeLike(const Term& x, const Term& model) {
  return SurelyEqual(x.shape(), model.shape()) ? x : Reshape(x, DimsOf(model));
}

Term BroadcastLike(const Term& x, const Term& model) {
  return SurelyEqual(x.shape(), model.shape()) ? x : Binary(kBroadcastTo, x, DimsOf(model));
}

Term ExpandDims(const Term& x, const Term& axis) { return Binary(kExpandDims, x, axis); }

Term Sum(const Term& x, const Term& axes, bool keep_dims) {
  return Op(kSum, {x, axes}, {{"keep_dims", keep_dims}});
}

Term Gather(const Term& params, const Term& indices, int axis) {
  return Op(kGatherV2, {params, indices, axis});
}

Term SumByIds(const Term& rows, const Term& ids, const Term& count) {
  return Op(kUnsortedSegmentSum, {rows, ids, count});
}

namespace {

// The axes of `whole` along which `own` was repeated, unless that depends on open dimensions.
std::optional<Ints> RepeatedAxes(const Shape& whole, const Shape& own, const Shape& other) {
  if (!whole.has_rank() || !own.has_rank()) return std::nullopt;
  const auto from_end = [](const Shape& shape, int back) {
    return back <= shape.rank() ? shape[shape.rank() - back] : 1;
  };
  Ints axes;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int back = whole.rank() - axis;
    const int64_t size = from_end(own, back);
    if (back > own.rank() || (size == 1 && whole[axis] != 1)) {
      axes.push_back(axis);
    } else if (!IsKnown(size) && !(other.has_rank() && from_end(other, back) == 1)) {
      return std::nullopt;
    }
  }
  return axes;
}

}  // namespace

Term SumLike(const Term& gradient, const Term& x, const Shape& other) {
  if (other == Shape()) return gradient;
  const Shape whole = gradient.shape();
  const Shape own = x.shape();
  const std::optional<Ints> axes = RepeatedAxes(whole, own, other);
  if (!axes) {
    const Term shapes[] = {DimsOf(x), DimsOf(gradient)};
    return ReshapeLike(Sum(gradient, OpOutputs(kBroadcastGradientArgs, shapes)[0]), x);
  }
  if (axes->empty()) return gradient;
  if (std::ssize(*axes) == whole.rank() - own.rank()) return Sum(gradient, *axes);
  const Term sum = Sum(gradient, *axes, true);
  return whole.rank() == own.rank() ? sum : ReshapeLike(sum, x);
}

}  // namespace tracefn::internal::rules
