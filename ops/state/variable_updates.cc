// Ops that change a variable.
#include <algorithm>
#include <optional>

#include "tracefn/ops/array/indices.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/array/runs.h"
#include "tracefn/ops/array/slice.h"
#include "tracefn/ops/elementwise/row.h"
#include "tracefn/ops/state/operand.h"
#include "tracefn/ops/state/variable_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

absl::Status CheckSameShape(const Shape& variable, const Shape& operand) {
  if (Compatible(variable, operand)) return absl::OkStatus();
  return InvalidArgument(
      "Cannot update variable with shape {} using a Tensor with shape {}, shapes must be equal.",
      variable, operand);
}

// The variable itself checks the value, and names itself if it refuses.
absl::Status InferAssign(InferContext& context) {
  return DeclaredShape(context, DType::kInvalid).status();
}

absl::StatusOr<KernelPtr> PrepareAssign(PrepareContext& context) {
  const DType dtype = context.dtype(1);
  const Shape& shape = context.shape(1);
  return MakeKernel({.nanos = NanosToCopyRun(dtype, shape.num_elements())},
                    [dtype, shape](const RunArgs& args) -> absl::Status {
                      ASSIGN_OR_RETURN(VariableCell* const variable,
                                       VariableOf(args, DType::kInvalid));
                      return variable->Assign(dtype, shape, args.inputs[1]);
                    });
}

// For an op whose last input has the variable's shape.
absl::Status InferUpdate(InferContext& context) {
  const int last = context.num_inputs() - 1;
  ASSIGN_OR_RETURN(const Shape variable, DeclaredShape(context, context.dtype(last)));
  return CheckSameShape(variable, context.shape(last));
}

// Calls update(args, elements, operand, count) on runs of the variable and of the last input.
template <typename Update>
KernelPtr MakeUpdate(const PrepareContext& context, double nanos_per_element, Update update) {
  const int last = context.num_inputs() - 1;
  const DType dtype = context.dtype(last);
  const Shape& shape = context.shape(last);
  const double nanos = nanos_per_element * static_cast<double>(shape.num_elements());
  return MakeKernel({.nanos = nanos}, [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(VariableCell* const variable, VariableOf(args, dtype));
    return variable->Update([&](Array& value) {
      RETURN_IF_ERROR(CheckSameShape(value.shape(), shape));
      if (value.size() == 0) return absl::OkStatus();
      args.parallel.ForRanges(value.size(), nanos_per_element,
                              [&](int64_t begin, int64_t end, int) {
                                update(args, Advance(dtype, value.mutable_data(), begin),
                                       Advance(dtype, args.inputs[last], begin), end - begin);
                              });
      return absl::OkStatus();
    });
  });
}

void Combine(const Row& row, void* target, const void* operand, int64_t count,
             bool operand_is_scalar = false) {
  const void* const inputs[] = {target, operand};
  row(inputs, target, count, operand_is_scalar ? 2 : 0);
}

template <Operation kOperation>
absl::StatusOr<KernelPtr> PrepareUpdate(PrepareContext& context) {
  const Row row(kOperation, context.dtype(1));
  return MakeUpdate(context, row.nanos_per_element(),
                    [row](const RunArgs&, void* elements, const void* operand, int64_t count) {
                      Combine(row, elements, operand, count);
                    });
}

absl::Status InferGradientDescent(InferContext& context) {
  RETURN_IF_ERROR(CheckRank(context.shape(1), 0, "alpha"));
  return InferUpdate(context);
}

absl::StatusOr<KernelPtr> PrepareGradientDescent(PrepareContext& context) {
  const DType dtype = context.dtype(1);
  const Row multiply(Operation::kMul, dtype);
  const Row subtract(Operation::kSub, dtype);
  const auto descend = [=](const RunArgs& args, void* elements, const void* delta, int64_t count) {
    alignas(kAlignment) std::byte steps[4096];
    const auto tile = static_cast<int64_t>(sizeof(steps) / SizeOf(dtype));
    for (int64_t begin = 0; begin < count; begin += tile) {
      const int64_t length = std::min(tile, count - begin);
      const void* const factors[] = {Advance(dtype, delta, begin), args.inputs[1]};
      multiply(factors, steps, length, 2);
      Combine(subtract, Advance(dtype, elements, begin), steps, length);
    }
  };
  return MakeUpdate(context, multiply.nanos_per_element() + subtract.nanos_per_element(), descend);
}

absl::Status CheckScatter(const Shape& variable, const Shape& indices, const Shape& updates) {
  RETURN_IF_ERROR(CheckMinRank(variable, 1, "the variable"));
  if (!variable.has_rank() || !indices.has_rank() || updates.rank() == 0) return absl::OkStatus();
  Dims expected = indices.dims();
  AppendDims(expected, variable, 1, variable.rank());
  if (Compatible(updates, expected)) return absl::OkStatus();
  return InvalidArgument(
      "Must have updates.shape = indices.shape + params.shape[1:] or updates.shape = [], got "
      "updates.shape {}, indices.shape {}, params.shape {}",
      updates, indices, variable);
}

absl::Status InferScatter(InferContext& context) {
  ASSIGN_OR_RETURN(const Shape variable, DeclaredShape(context, context.dtype(2)));
  return CheckScatter(variable, context.shape(1), context.shape(2));
}

// Without a `row` the updates overwrite. Where an index repeats, they apply in order.
KernelPtr MakeScatter(const PrepareContext& context, std::optional<Row> row) {
  const DType index_dtype = context.dtype(1);
  const DType dtype = context.dtype(2);
  const Shape& index_shape = context.shape(1);
  const Shape& update_shape = context.shape(2);
  const auto scatter = [=](const RunArgs& args, Array& value, const Watch* watch) {
    RETURN_IF_ERROR(CheckScatter(value.shape(), index_shape, update_shape));
    const Indices indices(index_dtype, args.inputs[1]);
    RETURN_IF_ERROR(indices.CheckBelow(value.shape()[0], index_shape, "indices"));
    const int64_t width = value.shape().Product(1, value.shape().rank());
    const int64_t rows = width == 0 ? 0 : index_shape.num_elements();
    const bool scalar = update_shape.rank() == 0;
    // One scalar for many repeats of a wide row takes far longer than a pass over the operands.
    // That must be open to an interrupt, so it works on a copy.
    constexpr int64_t kLongWork = 1 << 24;
    const bool is_long =
        watch != nullptr && scalar && MultiplyDims(rows, width) > kLongWork + value.size();
    Array copy = is_long ? value.Clone() : Array();
    void* const elements = (is_long ? copy : value).mutable_data();
    for (int64_t i = 0; i < rows; ++i) {
      if (is_long) RaiseIfDue(*watch);
      void* target = Advance(dtype, elements, indices[i] * width);
      const void* update = Advance(dtype, args.inputs[2], scalar ? 0 : i * width);
      if (row) {
        Combine(*row, target, update, width, scalar);
      } else if (!scalar) {
        CopyElements(dtype, update, width, target);
      } else {
        for (int64_t k = 0; k < width; ++k)
          CopyElements(dtype, update, 1, Advance(dtype, target, k));
      }
    }
    if (is_long) value = std::move(copy);
    return absl::OkStatus();
  };
  return MakeKernel({.nanos = 4 * NanosToCopyRun(dtype, update_shape.num_elements())},
                    [dtype, scatter](const RunArgs& args) -> absl::Status {
                      ASSIGN_OR_RETURN(VariableCell* const variable, VariableOf(args, dtype));
                      return variable->Update([&, watch = current_watch](Array& value) {
                        return scatter(args, value, watch);
                      });
                    });
}

template <Operation kOperation>
absl::StatusOr<KernelPtr> PrepareScatter(PrepareContext& context) {
  return MakeScatter(context, Row(kOperation, context.dtype(2)));
}

absl::StatusOr<KernelPtr> PrepareScatterUpdate(PrepareContext& context) {
  return MakeScatter(context, std::nullopt);
}

absl::Status InferSliceAssign(InferContext& context) {
  ASSIGN_OR_RETURN(const Shape variable, DeclaredShape(context, context.dtype(4)));
  return SlicedShape(context, variable).status();
}

absl::StatusOr<KernelPtr> PrepareSliceAssign(PrepareContext& context) {
  const DType dtype = context.dtype(4);
  const Shape& shape = context.shape(4);
  const SliceSpec spec = SliceSpec::Of(context);
  return MakeKernel({.nanos = NanosToCopyRun(dtype, shape.num_elements())},
                    [dtype, shape, spec](const RunArgs& args) -> absl::Status {
                      ASSIGN_OR_RETURN(VariableCell* const variable, VariableOf(args, dtype));
                      return variable->Update([&](Array& value) -> absl::Status {
                        ASSIGN_OR_RETURN(const StridedCopy copy,
                                         CopyIntoSlice(dtype, value.shape(), spec, shape));
                        if (copy.num_elements() > 0) copy.Run(args.inputs[4], value.mutable_data());
                        return absl::OkStatus();
                      });
                    });
}

template <Operation kOperation>
constexpr OpDef Update(std::string_view name) {
  return {.name = name,
          .inputs = "resource: resource, value: dtype",
          .attrs = "dtype: number",
          .traits = kEffect,
          .infer = InferUpdate,
          .prepare = PrepareUpdate<kOperation>};
}

constexpr OpDef Scatter(std::string_view name, decltype(OpDef::prepare) prepare,
                        std::string_view attrs = "dtype: number, Tindices: index") {
  return {.name = name,
          .inputs = "resource: resource, indices: Tindices, updates: dtype",
          .attrs = attrs,
          .traits = kEffect,
          .infer = InferScatter,
          .prepare = prepare};
}

}  // namespace

constinit const OpDef kAssignVariableOp = {.name = "AssignVariableOp",
                                           .inputs = "resource: resource, value: dtype",
                                           .attrs = "dtype: any, validate_shape: bool = false",
                                           .traits = kEffect,
                                           .infer = InferAssign,
                                           .prepare = PrepareAssign};

constinit const OpDef kAssignAddVariableOp = Update<Operation::kAdd>("AssignAddVariableOp");
constinit const OpDef kAssignSubVariableOp = Update<Operation::kSub>("AssignSubVariableOp");

constinit const OpDef kResourceStridedSliceAssign = {
    .name = "ResourceStridedSliceAssign",
    .inputs = "ref: resource, begin: known Index, end: known Index, strides: known Index, value: T",
    .attrs = kStridedSliceAttrs,
    .traits = kEffect,
    .infer = InferSliceAssign,
    .prepare = PrepareSliceAssign};

constinit const OpDef kResourceScatterAdd =
    Scatter("ResourceScatterAdd", PrepareScatter<Operation::kAdd>);
constinit const OpDef kResourceScatterSub =
    Scatter("ResourceScatterSub", PrepareScatter<Operation::kSub>);
constinit const OpDef kResourceScatterUpdate =
    Scatter("ResourceScatterUpdate", PrepareScatterUpdate, "dtype: any, Tindices: index");

constinit const OpDef kResourceApplyGradientDescent = {
    .name = "ResourceApplyGradientDescent",
    .inputs = "var: resource, alpha: T, delta: T",
    .attrs = "T: floating|complex, use_locking: bool = false",
    .traits = kEffect,
    .infer = InferGradientDescent,
    .prepare = PrepareGradientDescent};

}  // namespace tracefn::internal
