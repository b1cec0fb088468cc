#include "tracefn/runtime/op/structural.h"

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/control.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {
namespace {

absl::Status InferConst(InferContext& context) {
  const Array& value = context.attr<Array>("value");
  if (value.dtype() != context.output_dtype()) {
    return InvalidArgument("attribute 'dtype' is {}, but 'value' holds {}",
                           NameOf(context.output_dtype()), NameOf(value.dtype()));
  }
  context.set_shape(value.shape());
  return absl::OkStatus();
}

// Only an eager call gets here: a graph holds a constant as its output's value.
absl::StatusOr<KernelPtr> PrepareConst(PrepareContext& context) {
  return MakeKernel({}, [value = context.attr<Array>("value")](const RunArgs& args) {
    CopyElements(value.dtype(), value.data(), value.size(), args.outputs[0]);
  });
}

absl::Status InferPlaceholder(InferContext& context) {
  context.set_shape(context.attr<Shape>("shape"));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareNoOp(PrepareContext&) {
  return MakeKernel({}, [](const RunArgs&) {});
}

constexpr std::string_view kCallAttrs =
    "Tin: types, Tout: types, f: func, config: bytes = '', config_proto: bytes = '', "
    "executor_type: bytes = ''";

}  // namespace

absl::Status InferIdentity(InferContext& context) {
  for (int i = 0; i < context.num_outputs(); ++i) context.set_shape(i, context.shape(i));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareIdentity(PrepareContext& context) {
  std::vector<OutputView> views(context.num_outputs());
  for (int i = 0; i < context.num_outputs(); ++i) views[i].input = i;
  return MakeViews(std::move(views));
}

constinit const OpDef kConst = {.name = "Const",
                                .outputs = "output: dtype",
                                .attrs = "value: tensor, dtype: any",
                                .infer = InferConst,
                                .prepare = PrepareConst};

constinit const OpDef kIdentity = {.name = "Identity",
                                   .inputs = "input: T",
                                   .outputs = "output: T",
                                   .attrs = "T: any|resource|variant",
                                   .traits = kForwardsInputs,
                                   .infer = InferIdentity,
                                   .prepare = PrepareIdentity};

constinit const OpDef kIdentityN = {.name = "IdentityN",
                                    .inputs = "input: T",
                                    .outputs = "output: T",
                                    .attrs = "T: types",
                                    .traits = kForwardsInputs,
                                    .infer = InferIdentity,
                                    .prepare = PrepareIdentity};

constinit const OpDef kNoOp = {.name = "NoOp", .prepare = PrepareNoOp};

constinit const OpDef kPlaceholder = {.name = "Placeholder",
                                      .outputs = "output: dtype",
                                      .attrs = "dtype: any, shape: shape = ?",
                                      .infer = InferPlaceholder};

constinit const OpDef kPlaceholderWithDefault = {.name = "PlaceholderWithDefault",
                                                 .inputs = "input: dtype",
                                                 .outputs = "output: dtype",
                                                 .attrs = "dtype: any, shape: shape",
                                                 .traits = kForwardsInputs,
                                                 .infer = InferIdentity,
                                                 .prepare = PrepareIdentity};

constinit const OpDef kPartitionedCall = {.name = "PartitionedCall",
                                          .inputs = "args: Tin",
                                          .outputs = "output: Tout",
                                          .attrs = kCallAttrs};

constinit const OpDef kStatefulPartitionedCall = {.name = "StatefulPartitionedCall",
                                                  .inputs = "args: Tin",
                                                  .outputs = "output: Tout",
                                                  .attrs = kCallAttrs,
                                                  .traits = kStateful};

OpList StructuralOps() {
  static constexpr const OpDef* kOps[] = {&kConst,
                                          &kIdentity,
                                          &kIdentityN,
                                          &kNoOp,
                                          &kPartitionedCall,
                                          &kPlaceholder,
                                          &kPlaceholderWithDefault,
                                          &kStatefulPartitionedCall,
                                          &kCase,
                                          &kIf,
                                          &kStatelessCase,
                                          &kStatelessIf,
                                          &kStatelessWhile,
                                          &kWhile};
  return kOps;
}

}  // namespace tracefn::internal
