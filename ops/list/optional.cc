// What one branch of a conditional returns for a tensor that only the other computes.
#include "tracefn/ops/list/container.h"
#include "tracefn/ops/list/list_ops.h"
#include "tracefn/ops/list/transfers.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

struct Optional final : Container {
  static constexpr std::string_view kKind = "an optional";

  std::optional<std::vector<Array>> value;
};

absl::Status InferNew(InferContext& context) {
  SetScalar(context);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareFromValue(PrepareContext& context) {
  TensorInfos components;
  KernelNeeds needs;
  for (int i = 0; i < context.num_inputs(); ++i) {
    components.push_back({context.dtype(i), context.shape(i)});
    needs.nanos += NeedsToCopy(context.shape(i)).nanos;
  }
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    auto optional = std::make_shared<Optional>();
    std::vector<Array>& value = optional->value.emplace(components.size());
    for (size_t i = 0; i < value.size(); ++i) {
      const DType dtype = components[i].dtype;
      ASSIGN_OR_RETURN(value[i], Allocate(dtype, components[i].shape));
      RETURN_IF_ERROR(optional->Admit(dtype, value[i].size(), args.inputs[i]));
      CopyElements(dtype, args.inputs[i], value[i].size(), value[i].mutable_data());
    }
    *args.out<Handle>() = std::move(optional);
    return absl::OkStatus();
  });
}

absl::StatusOr<KernelPtr> PrepareNone(PrepareContext&) {
  return MakeKernel({}, [none = std::make_shared<Optional>()](const RunArgs& args) {
    *args.out<Handle>() = none;
  });
}

absl::Status InferHasValue(InferContext& context) {
  SetScalar(context);
  return CheckRank(context.shape(0), 0, "the optional");
}

absl::StatusOr<KernelPtr> PrepareHasValue(PrepareContext&) {
  return MakeKernel({}, [](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const Optional* optional, ObjectAs<Optional>(*args.in<Handle>(0)));
    *args.out<bool>() = optional->value.has_value();
    return absl::OkStatus();
  });
}

absl::Status InferGetValue(InferContext& context) {
  const auto& shapes = context.attr<std::vector<Shape>>("output_shapes");
  if (std::ssize(shapes) != context.num_outputs()) {
    return InvalidArgument("there are {} output_shapes for {} output_types", shapes.size(),
                           context.num_outputs());
  }
  for (int i = 0; i < context.num_outputs(); ++i) context.set_shape(i, shapes[i]);
  return CheckRank(context.shape(0), 0, "the optional");
}

absl::StatusOr<KernelPtr> PrepareGetValue(PrepareContext& context) {
  TensorInfos wanted;
  for (int i = 0; i < context.num_outputs(); ++i) {
    wanted.push_back({context.output_dtype(i), context.output_shape(i)});
  }
  return MakeKernel(NeedsToCopy({}), [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const Optional* optional, ObjectAs<Optional>(*args.in<Handle>(0)));
    if (!optional->value) return InvalidArgument("The given optional does not have a value");
    const std::vector<Array>& value = *optional->value;
    if (value.size() != wanted.size()) {
      return InvalidArgument("the optional has {} components, not {}", value.size(), wanted.size());
    }
    for (int i = 0; i < std::ssize(value); ++i) {
      const Array& component = value[i];
      if (component.dtype() != wanted[i].dtype || !Compatible(component.shape(), wanted[i].shape)) {
        return InvalidArgument("component {} is {} of shape {}, not {} of shape {}", i,
                               NameOf(component.dtype()), component.shape(),
                               NameOf(wanted[i].dtype), wanted[i].shape);
      }
      ASSIGN_OR_RETURN(void* const output, args.Allocate(i, component.shape()));
      CopyElements(component.dtype(), component.data(), component.size(), output);
    }
    return absl::OkStatus();
  });
}

// As in TensorFlow, an unknown dimension is 0, and an unknown rank that of a scalar.
absl::Status InferFakeParam(InferContext& context) {
  Dims dims = context.attr<Shape>("shape").dims();
  std::ranges::replace(dims, kUnknown, 0);
  context.set_shape(kHandleTypes.contains(context.output_dtype()) ? Dims() : std::move(dims));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareFakeParam(PrepareContext& context) {
  const DType dtype = context.output_dtype();
  const int64_t count = context.output_shape().num_elements();
  return MakeKernel(NeedsToCopy(context.output_shape()),
                    [=](const RunArgs& args) { FillWithZeros(dtype, count, args.outputs[0]); });
}

}  // namespace

constinit const OpDef kOptionalFromValue = {.name = "OptionalFromValue",
                                            .inputs = "components: Toutput_types",
                                            .outputs = "optional: variant",
                                            .attrs = "Toutput_types: types",
                                            .infer = InferNew,
                                            .prepare = PrepareFromValue};

constinit const OpDef kOptionalNone = {.name = "OptionalNone",
                                       .outputs = "optional: variant",
                                       .infer = InferNew,
                                       .prepare = PrepareNone};

constinit const OpDef kOptionalHasValue = {.name = "OptionalHasValue",
                                           .inputs = "optional: variant",
                                           .outputs = "has_value: bool",
                                           .infer = InferHasValue,
                                           .prepare = PrepareHasValue};

constinit const OpDef kOptionalGetValue = {.name = "OptionalGetValue",
                                           .inputs = "optional: variant",
                                           .outputs = "components: output_types",
                                           .attrs = "output_types: types, output_shapes: shapes",
                                           .traits = kSizesOutputs,
                                           .infer = InferGetValue,
                                           .prepare = PrepareGetValue};

constinit const OpDef kFakeParam = {.name = "FakeParam",
                                    .outputs = "output: dtype",
                                    .attrs = "dtype: any|resource|variant, shape: shape",
                                    .infer = InferFakeParam,
                                    .prepare = PrepareFakeParam};

}  // namespace tracefn::internal
