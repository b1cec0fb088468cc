#include "tracefn/tracer/ops/array.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/ops/debugging.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/reduce.h"

namespace tracefn {

using namespace internal;

namespace {

// Whether a trace can hold these sizes as a constant. If not, the op finds them or says why not.
bool IsConstant(const Dims& sizes, DType dtype) {
  return IsTracing() && kIndexTypes.contains(dtype) && std::ranges::all_of(sizes, [&](auto size) {
           return IsKnown(size) && (dtype == int64 || std::in_range<int32_t>(size));
         });
}

Operand ReversedAxes(const Operand& input) {
  const Shape known = StaticShapeOf(input);
  if (!known.has_rank()) return range(rank(input) - 1, -1, -1);
  std::vector<int32_t> axes(known.rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return axes;
}

// For each item of the result of repeat, the item that it copies.
Tensor RepeatedIndices(const Tensor& count, const Tensor& repeats) {
  if (StaticShape(repeats).num_elements() == 1) {
    const Tensor each = reshape(repeats, {});
    return reshape(tile(expand_dims(range(count), 1), {1, cast(each, int64)}), {-1});
  }
  debugging::assert_non_negative(repeats, {.message = "repeats"});
  const Tensor counts = cast(broadcast_to(repeats, {count}), int64);
  // The index goes up by one wherever the copies of an item end.
  return cumsum(Apply(kDenseBincount, {cumsum(counts), reduce_sum(counts), zeros({0}, int64)}));
}

}  // namespace

Tensor shape(const Operand& input, const ShapeOptions& options) {
  const CallSite site(input.location());
  const Shape known = StaticShapeOf(input);
  if (known.has_rank() && IsConstant(known.dims(), options.out_type)) {
    return Constant(MakeIndexArray(options.out_type, {known.rank()}, known.dims()), "Shape");
  }
  return Apply(kShape, {input}, {{"out_type", options.out_type}});
}

std::vector<Tensor> shape_n(const Operands& input, const ShapeOptions& options) {
  const CallSite site(input.location());
  return ApplyAll(kShapeN, InputsOf(input, "input"), {{"out_type", options.out_type}});
}

Tensor size(const Operand& input, const ShapeOptions& options) {
  const CallSite site(input.location());
  const Dims count = {StaticShapeOf(input).num_elements()};
  if (IsConstant(count, options.out_type)) {
    return Constant(MakeIndexArray(options.out_type, {}, count), "Size");
  }
  return Apply(kSize, {input}, {{"out_type", options.out_type}});
}

Tensor rank(const Operand& input) {
  const CallSite site(input.location());
  const Shape known = StaticShapeOf(input);
  return IsTracing() && known.has_rank() ? Constant(MakeScalar<int32_t>(known.rank()), "Rank")
                                         : Apply(kRank, {input});
}

Tensor broadcast_dynamic_shape(const IntList& shape_x, const IntList& shape_y) {
  const NameScope scope("BroadcastArgs", shape_x.location());
  return Apply(kBroadcastArgs, {Packed(shape_x, "s0"), Packed(shape_y, "s1")}, {}, scope.name());
}

Tensor ensure_shape(const Operand& x, const TensorShape& shape) {
  return Apply(kEnsureShape, {x}, {{"shape", ToShape(shape)}});
}

Tensor identity(const Operand& input, const IdentityOptions& options) {
  return Apply(kIdentity, {input}, {}, options.name);
}

std::vector<Tensor> identity_n(const Operands& input) {
  const CallSite site(input.location());
  return ApplyAll(kIdentityN, InputsOf(input, "input"));
}

Tensor stop_gradient(const Operand& input) { return Apply(kStopGradient, {input}); }

Tensor reshape(const Operand& tensor, const IntList& shape) {
  const NameScope scope("Reshape", tensor.location());
  return Apply(kReshape, {tensor, Packed(shape, "shape")}, {}, scope.name());
}

Tensor expand_dims(const Operand& input, const Operand& axis) {
  return Apply(kExpandDims, {input, axis});
}

Tensor squeeze(const Operand& input, const SqueezeOptions& options) {
  const CallSite site(input.location());
  if (!options.axis.has_value()) return Apply(kSqueeze, {input});
  return Apply(kSqueeze, {input}, {{"squeeze_dims", RequireInts(*options.axis, "axis")}});
}

Tensor broadcast_to(const Operand& input, const IntList& shape) {
  const NameScope scope("BroadcastTo", input.location());
  return Apply(kBroadcastTo, {input, Packed(shape, "shape")}, {}, scope.name());
}

Tensor transpose(const Operand& a, const TransposeOptions& options) {
  const NameScope scope("transpose", a.location());
  const Operand perm =
      AsVector(options.perm.has_value() ? Packed(*options.perm, "perm") : ReversedAxes(a));
  return Apply(kTranspose, {a, perm}, {}, scope.name());
}

Tensor reverse(const Operand& tensor, const IntList& axis) {
  const NameScope scope("ReverseV2", tensor.location());
  return Apply(kReverseV2, {tensor, Packed(axis, "axis")}, {}, scope.name());
}

Tensor reverse_sequence(const Operand& input, const Operand& seq_lengths,
                        const ReverseSequenceOptions& options) {
  return Apply(kReverseSequence, {input, seq_lengths},
               {{"batch_dim", options.batch_axis}, {"seq_dim", options.seq_axis}});
}

Tensor roll(const Operand& input, const IntList& shift, const IntList& axis) {
  const NameScope scope("Roll", input.location());
  return Apply(kRoll, {input, Packed(shift, "shift"), Packed(axis, "axis")}, {}, scope.name());
}

Tensor concat(const Operands& values, const Operand& axis) {
  const CallSite site(values.location());
  std::vector<Input> inputs = InputsOf(values, "values");
  if (inputs.size() == 1) return Apply(kIdentity, inputs, {}, "concat");
  inputs.emplace_back(axis);
  return Apply(kConcatV2, inputs, {}, "concat");
}

Tensor stack(const Operands& values, const StackOptions& options) {
  const CallSite site(values.location());
  return Apply(kPack, InputsOf(values, "values"), {{"axis", options.axis}}, "stack");
}

std::vector<Tensor> unstack(const Operand& value, const UnstackOptions& options) {
  const CallSite site(value.location());
  const Shape known = StaticShapeOf(value);
  const int64_t num = options.num.value_or(
      known.has_rank() ? known[RequireAxis(options.axis, known.rank())] : kUnknown);
  if (!IsKnown(num)) Fail("Cannot infer argument `num` from shape {}", ToTensorShape(known));
  return ApplyAll(kUnpack, {value}, {{"axis", options.axis}, {"num", num}}, "unstack");
}

std::vector<Tensor> split(const Operand& value, const IntList& num_or_size_splits,
                          const SplitOptions& options) {
  const NameScope scope("split", value.location());
  const Operand parts = Packed(num_or_size_splits, "size_splits");
  const Shape known = StaticShapeOf(parts);
  if (known.has_rank() && known.rank() == 0) {
    const int64_t num = RequireInts(parts, "the number of parts")[0];
    return ApplyAll(kSplit, {IntOperand(options.axis), value}, {{"num_split", num}}, scope.name());
  }
  const int64_t num = options.num.value_or(known.num_elements());
  if (!IsKnown(num)) Fail("Cannot infer argument `num` from shape {}", ToTensorShape(known));
  return ApplyAll(kSplitV, {value, parts, IntOperand(options.axis)}, {{"num_split", num}},
                  scope.name());
}

Tensor tile(const Operand& input, const IntList& multiples) {
  const NameScope scope("Tile", input.location());
  return Apply(kTile, {input, Packed(multiples, "multiples")}, {}, scope.name());
}

Tensor repeat(const Operand& input, const IntList& repeats, const RepeatOptions& options) {
  const NameScope scope("Repeat", input.location());
  Tensor items = ToTensor(input);
  if (!options.axis || StaticShapeOf(items) == Shape()) items = reshape(items, {-1});
  const int64_t axis = options.axis.value_or(0);
  const Tensor counts = ToTensor(Packed(repeats, "repeats"));
  if (!kIntegerTypes.contains(DTypeOf(counts))) {
    Fail<TypeError>("repeats must be integers, but are {}", counts.dtype());
  }
  return gather(items, RepeatedIndices(ToTensor(DimensionOf(items, axis)), counts), {.axis = axis});
}

Tensor pad(const Operand& tensor, const IntList& paddings, const PadOptions& options) {
  const CallSite site(tensor.location());
  const std::string mode = absl::AsciiStrToUpper(options.mode);
  if (mode == "REFLECT" || mode == "SYMMETRIC") {
    const NameScope scope("MirrorPad", {});
    return Apply(kMirrorPad, {tensor, Packed(paddings, "paddings")}, {{"mode", mode}},
                 scope.name());
  }
  if (mode != "CONSTANT") {
    Fail("mode must be one of \"CONSTANT\", \"REFLECT\" or \"SYMMETRIC\", but is \"{}\"",
         options.mode);
  }
  if (!options.constant_values.has_value()) {
    const NameScope scope("Pad", {});
    return Apply(kPad, {tensor, Packed(paddings, "paddings")}, {}, scope.name());
  }
  const NameScope scope("PadV2", {});
  return Apply(kPadV2, {tensor, Packed(paddings, "paddings"), *options.constant_values},
               {{"T", DTypeOf(tensor)}}, scope.name());
}

Tensor space_to_batch(const Operand& input, const IntList& block_shape, const IntList& paddings) {
  const NameScope scope("SpaceToBatchND", input.location());
  return Apply(kSpaceToBatchND,
               {input, Packed(block_shape, "block_shape"), Packed(paddings, "paddings")}, {},
               scope.name());
}

Tensor space_to_batch_nd(const Operand& input, const IntList& block_shape,
                         const IntList& paddings) {
  return space_to_batch(input, block_shape, paddings);
}

Tensor batch_to_space(const Operand& input, const IntList& block_shape, const IntList& crops) {
  const NameScope scope("BatchToSpaceND", input.location());
  Operand block = Packed(block_shape, "block_shape");
  if (StaticShapeOf(block) == Shape()) block = Packed({block, block}, "block_shape");
  return Apply(kBatchToSpaceND, {input, block, Packed(crops, "crops")}, {}, scope.name());
}

}  // namespace tracefn
