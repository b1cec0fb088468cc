#include "tracefn/tracer/ops/generate.h"

#include <algorithm>
#include <numeric>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tracer/internal/literals.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/linalg.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/reduce.h"

namespace tracefn {

using namespace internal;

namespace {

// As in TensorFlow, a graph holds smaller tensors of zeros or ones as one Const.
constexpr int64_t kMaxFilledConstant = 999;

using ScalarMaker = Operand (*)(DType);

Tensor Filled(const NameScope& scope, const IntList& shape, const Operand& value) {
  const Operand dims = AsVector(Packed(shape, "packed"));
  if (IsTracing() && dims.literal() != nullptr) {
    const Array inputs[] = {ConstantValueOf(dims), ConstantValueOf(value)};
    const int64_t max_bytes = kMaxFilledConstant * static_cast<int64_t>(inputs[1].bytes());
    const auto filled = RunEager(kFill, {}, inputs, {.max_output_bytes = max_bytes});
    if (filled.ok()) return Constant(filled->front(), scope.name());
  }
  return Apply(kFill, {{dims, "shape_as_tensor"}, {value, "Const"}}, {}, scope.name());
}

Tensor FilledLike(std::string_view name, const OpDef& op, ScalarMaker value, const Operand& input,
                  DType dtype) {
  const NameScope scope(name, input.location());
  if (dtype == DType::kInvalid) dtype = DTypeOf(input);
  if (const Shape known = StaticShapeOf(input); IsTracing() && known.is_static()) {
    return Filled(scope, ToTensorShape(known), value(dtype));
  }
  if (dtype == DTypeOf(input)) return Apply(op, {input}, {}, scope.name());
  return Filled(scope, shape(input, {.out_type = int64}), value(dtype));
}

Operand CastIfTensor(const Operand& operand, DType dtype) {
  return operand.literal() == nullptr ? cast(operand, dtype) : operand;
}

}  // namespace

Tensor zeros(const IntList& shape, const ZerosOptions& options) {
  const NameScope scope("zeros", shape.location());
  return Filled(scope, shape, ZeroOperand(options.dtype));
}

Tensor ones(const IntList& shape, const ZerosOptions& options) {
  const NameScope scope("ones", shape.location());
  return Filled(scope, shape, OneOperand(options.dtype));
}

Tensor zeros_like(const Operand& input, const ZerosLikeOptions& options) {
  return FilledLike("zeros_like", kZerosLike, ZeroOperand, input, options.dtype);
}

Tensor ones_like(const Operand& input, const ZerosLikeOptions& options) {
  return FilledLike("ones_like", kOnesLike, OneOperand, input, options.dtype);
}

Tensor fill(const IntList& dims, const Operand& value) {
  const NameScope scope("Fill", dims.location());
  return Apply(kFill, {Packed(dims, "dims"), value}, {}, scope.name());
}

Tensor eye(const Operand& num_rows, const EyeOptions& options) {
  const NameScope scope("eye", num_rows.location());
  const Operand& num_columns = options.num_columns.has_value() ? *options.num_columns : num_rows;
  Tensor matrix = linalg::band_part(ones({num_rows, num_columns}, options.dtype), 0, 0);
  if (!options.batch_shape.has_value()) return matrix;
  const Operand batch = Packed(*options.batch_shape, "batch_shape");
  return broadcast_to(matrix, concat({batch, shape(matrix, {.out_type = DTypeOf(batch)})}, 0));
}

Tensor range(const Operand& limit, const RangeOptions& options) {
  return Range(Operand(0, limit.location()), limit, options);
}

Tensor internal::Range(const Operand& start, const Operand& limit, const RangeOptions& options) {
  const NameScope scope("range", start.location());
  const DType dtype =
      options.dtype != DType::kInvalid ? options.dtype : RangeDType({start, limit, options.delta});
  return Apply(
      kRange,
      {CastIfTensor(start, dtype), CastIfTensor(limit, dtype), CastIfTensor(options.delta, dtype)},
      {{"Tidx", dtype}}, scope.name());
}

Tensor linspace(const Operand& start, const Operand& stop, const Operand& num,
                const LinspaceOptions& options) {
  const NameScope scope("linspace", start.location());
  const DType given = SharedDType({start, stop});
  const auto as_column = [&](const Operand& end) {
    const Tensor column = expand_dims(convert_to_tensor(end, given), -1);
    return kIntegerTypes.contains(given) ? cast(column, float64) : column;
  };
  const Tensor first = as_column(start);
  const Tensor last = as_column(stop);
  if (!kIntegerTypes.contains(DTypeOf(num))) {
    Fail<TypeError>("num must be an integer, but is {}", DTypeOf(num));
  }
  const Tensor count = cast(num, int64);
  const Tensor steps = range(count);
  const Tensor last_step = count - 1;
  const Tensor span = last - first;
  const Tensor delta = span / cast(maximum(last_step, 1), first.dtype());
  Tensor values = first + delta * cast(steps, first.dtype());
  // The ends are exact, however the steps round.
  values = where(equal(steps, last_step), last, values);
  values = where(equal(steps, 0), first, values);
  if (options.axis == -1) return values;

  const int rank = RequireRank(values, "linspace");
  if (RequireAxis(options.axis, rank) == rank - 1) return values;
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + RequireAxis(options.axis, rank), perm.end() - 1, perm.end());
  return transpose(values, perm);
}

Tensor one_hot(const Operand& indices, const Operand& depth, const OneHotOptions& options) {
  const CallSite site(indices.location());
  std::vector<Operand> given;
  if (options.on_value.has_value()) given.push_back(*options.on_value);
  if (options.off_value.has_value()) given.push_back(*options.off_value);
  const DType dtype = options.dtype != DType::kInvalid ? options.dtype : SharedDType(given);
  return Apply(
      kOneHot,
      {indices, depth, options.on_value.has_value() ? *options.on_value : OneOperand(dtype),
       options.off_value.has_value() ? *options.off_value : ZeroOperand(dtype)},
      {{"T", dtype}, {"axis", options.axis}}, "one_hot");
}

Tensor sequence_mask(const Operand& lengths, const SequenceMaskOptions& options) {
  const NameScope scope("SequenceMask", lengths.location());
  const Tensor limits = ToTensor(lengths);
  const Tensor positions =
      range(options.maxlen.has_value() ? *options.maxlen : maximum(reduce_max(limits), 0));
  const Tensor column = cast(expand_dims(limits, -1), positions.dtype());
  return cast(positions < column, options.dtype);
}

}  // namespace tracefn
