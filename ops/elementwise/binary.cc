// Elementwise ops of two inputs, which broadcast.
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/elementwise/map_kernel.h"
#include "tracefn/ops/fusion/elementwise_chains.h"
#include "tracefn/ops/fusion/layer_rules.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr const Rule* kMulRules[] = {&kFuseGelu, &kFuseElementwise};

template <Operation kOperation>
constexpr OpDef Binary(std::string_view name, std::string_view attrs,
                       std::string_view inputs = "x: T, y: T",
                       std::string_view outputs = GivesBool(kOperation) ? "z: bool" : "z: T") {
  return {.name = name,
          .inputs = inputs,
          .outputs = outputs,
          .attrs = attrs,
          .traits = kElementwise,
          .infer = InferBroadcast,
          .prepare = PrepareMap<kOperation>,
          .rules = kOperation == Operation::kMul ? std::span<const Rule* const>(kMulRules)
                                                 : kElementwiseRules};
}

template <Operation kOperation>
constexpr OpDef Logical(std::string_view name) {
  return Binary<kOperation>(name, "", "x: bool, y: bool", "z: bool");
}

// Without `incompatible_shape_error`, shapes that do not broadcast give a scalar.
absl::Status InferEquality(InferContext& context) {
  if (SurelyBroadcast(context.shape(0), context.shape(1)) ||
      context.attr<bool>("incompatible_shape_error")) {
    return InferBroadcast(context);
  }
  const bool may_broadcast = BroadcastShapes(context.shape(0), context.shape(1)).ok();
  context.set_shape(may_broadcast ? Shape::UnknownRank() : Shape());
  return absl::OkStatus();
}

template <Operation kOperation>
absl::StatusOr<KernelPtr> PrepareEquality(PrepareContext& context) {
  if (SurelyBroadcast(context.shape(0), context.shape(1))) return PrepareMap<kOperation>(context);
  return MakeKernel(
      {}, [](const RunArgs& args) { *args.out<bool>() = kOperation == Operation::kNotEqual; });
}

template <Operation kOperation>
constexpr OpDef Equality(std::string_view name) {
  return {.name = name,
          .inputs = "x: T, y: T",
          .outputs = "z: bool",
          .attrs = "T: any, incompatible_shape_error: bool = true",
          .traits = kElementwise,
          .infer = InferEquality,
          .prepare = PrepareEquality<kOperation>,
          .rules = kElementwiseRules};
}

}  // namespace

constinit const OpDef kAdd = Binary<Operation::kAdd>("Add", "T: number|string");
constinit const OpDef kAddV2 = Binary<Operation::kAdd>("AddV2", "T: number|string");
constinit const OpDef kDiv = Binary<Operation::kDiv>("Div", "T: number");
constinit const OpDef kDivNoNan = Binary<Operation::kDivNoNan>("DivNoNan", "T: floating|complex");
constinit const OpDef kFloorDiv = Binary<Operation::kFloorDiv>("FloorDiv", "T: real");
constinit const OpDef kFloorMod = Binary<Operation::kFloorMod>("FloorMod", "T: real");
constinit const OpDef kMaximum = Binary<Operation::kMaximum>("Maximum", "T: real");
constinit const OpDef kMinimum = Binary<Operation::kMinimum>("Minimum", "T: real");
constinit const OpDef kMod = Binary<Operation::kMod>("Mod", "T: real");
constinit const OpDef kMul = Binary<Operation::kMul>("Mul", "T: number");
constinit const OpDef kMulNoNan = Binary<Operation::kMulNoNan>("MulNoNan", "T: floating|complex");
constinit const OpDef kPow = Binary<Operation::kPow>("Pow", "T: number");
constinit const OpDef kRealDiv = Binary<Operation::kDiv>("RealDiv", "T: floating|complex");
constinit const OpDef kSquaredDifference =
    Binary<Operation::kSquaredDifference>("SquaredDifference", "T: real");
constinit const OpDef kSub = Binary<Operation::kSub>("Sub", "T: number");
constinit const OpDef kTruncateDiv = Binary<Operation::kTruncateDiv>("TruncateDiv", "T: real");
constinit const OpDef kTruncateMod = Binary<Operation::kMod>("TruncateMod", "T: real");
constinit const OpDef kAtan2 = Binary<Operation::kAtan2>("Atan2", "T: floating", "y: T, x: T");

constinit const OpDef kBitwiseAnd = Binary<Operation::kBitwiseAnd>("BitwiseAnd", "T: integer");
constinit const OpDef kBitwiseOr = Binary<Operation::kBitwiseOr>("BitwiseOr", "T: integer");
constinit const OpDef kBitwiseXor = Binary<Operation::kBitwiseXor>("BitwiseXor", "T: integer");
constinit const OpDef kLeftShift = Binary<Operation::kLeftShift>("LeftShift", "T: integer");
constinit const OpDef kRightShift = Binary<Operation::kRightShift>("RightShift", "T: integer");

constinit const OpDef kLogicalAnd = Logical<Operation::kMul>("LogicalAnd");
constinit const OpDef kLogicalOr = Logical<Operation::kMaximum>("LogicalOr");

constinit const OpDef kEqual = Equality<Operation::kEqual>("Equal");
constinit const OpDef kNotEqual = Equality<Operation::kNotEqual>("NotEqual");
constinit const OpDef kGreater = Binary<Operation::kGreater>("Greater", "T: real");
constinit const OpDef kGreaterEqual = Binary<Operation::kGreaterEqual>("GreaterEqual", "T: real");
constinit const OpDef kLess = Binary<Operation::kLess>("Less", "T: real");
constinit const OpDef kLessEqual = Binary<Operation::kLessEqual>("LessEqual", "T: real");

}  // namespace tracefn::internal
