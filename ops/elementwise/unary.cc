// Elementwise ops of one input.
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/elementwise/map_kernel.h"
#include "tracefn/ops/fusion/elementwise_chains.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

template <Operation kOperation>
constexpr OpDef Unary(std::string_view name, std::string_view attrs = "T: floating",
                      std::string_view inputs = "x: T",
                      std::string_view outputs = GivesBool(kOperation) ? "y: bool" : "y: T") {
  return {.name = name,
          .inputs = inputs,
          .outputs = outputs,
          .attrs = attrs,
          .traits = kElementwise,
          .infer = InferSameShape,
          .prepare = PrepareMap<kOperation>,
          .rules = kElementwiseRules};
}

template <Operation kOperation>
constexpr OpDef Activation(std::string_view name, std::string_view attrs = "T: floating") {
  return Unary<kOperation>(name, attrs, "features: T", "activations: T");
}

absl::StatusOr<KernelPtr> PrepareLeakyRelu(PrepareContext& context) {
  const DType dtype = context.dtype(0);
  const void* const given = &context.attr<float>("alpha");
  Array alpha(dtype, {});
  CastRow(DType::kFloat32, dtype)(&given, alpha.mutable_data(), 1, 0);

  const Row row(Operation::kLeakyRelu, dtype);
  const int64_t count = context.shape(0).num_elements();
  const KernelNeeds needs = {.nanos = static_cast<double>(count) * row.nanos_per_element(),
                             .overwritable_inputs = 1};
  return MakeKernel(needs, [=](const RunArgs& args) {
    args.parallel.ForRanges(count, row.nanos_per_element(), [&](int64_t begin, int64_t end, int) {
      const void* const inputs[] = {Advance(dtype, args.inputs[0], begin), alpha.data()};
      row(inputs, Advance(dtype, args.outputs[0], begin), end - begin, 0b10);
    });
  });
}

}  // namespace

constinit const OpDef kAbs = Unary<Operation::kAbs>("Abs", "T: floating|signed");
constinit const OpDef kAcos = Unary<Operation::kAcos>("Acos");
constinit const OpDef kAcosh = Unary<Operation::kAcosh>("Acosh");
constinit const OpDef kAsin = Unary<Operation::kAsin>("Asin");
constinit const OpDef kAsinh = Unary<Operation::kAsinh>("Asinh");
constinit const OpDef kAtan = Unary<Operation::kAtan>("Atan");
constinit const OpDef kAtanh = Unary<Operation::kAtanh>("Atanh");
constinit const OpDef kCeil = Unary<Operation::kCeil>("Ceil");
constinit const OpDef kCos = Unary<Operation::kCos>("Cos", "T: floating|complex");
constinit const OpDef kCosh = Unary<Operation::kCosh>("Cosh", "T: floating|complex");
constinit const OpDef kErf = Unary<Operation::kErf>("Erf");
constinit const OpDef kErfc = Unary<Operation::kErfc>("Erfc");
constinit const OpDef kExp = Unary<Operation::kExp>("Exp", "T: floating|complex");
constinit const OpDef kExpm1 = Unary<Operation::kExpm1>("Expm1");
constinit const OpDef kFloor = Unary<Operation::kFloor>("Floor");
constinit const OpDef kInv = Unary<Operation::kReciprocal>("Inv", "T: floating|complex");
constinit const OpDef kInvert = Unary<Operation::kInvert>("Invert", "T: integer");
constinit const OpDef kIsFinite = Unary<Operation::kIsFinite>("IsFinite");
constinit const OpDef kIsInf = Unary<Operation::kIsInf>("IsInf");
constinit const OpDef kIsNan = Unary<Operation::kIsNan>("IsNan");
constinit const OpDef kLog = Unary<Operation::kLog>("Log", "T: floating|complex");
constinit const OpDef kLog1p = Unary<Operation::kLog1p>("Log1p");
constinit const OpDef kNeg = Unary<Operation::kNeg>("Neg", "T: floating|signed|complex");
constinit const OpDef kReciprocal =
    Unary<Operation::kReciprocal>("Reciprocal", "T: floating|complex");
constinit const OpDef kRint = Unary<Operation::kRound>("Rint");
constinit const OpDef kRound = Unary<Operation::kRound>("Round", "T: real");
constinit const OpDef kRsqrt = Unary<Operation::kRsqrt>("Rsqrt", "T: floating|complex");
constinit const OpDef kSigmoid = Unary<Operation::kSigmoid>("Sigmoid", "T: floating|complex");
constinit const OpDef kSign = Unary<Operation::kSign>("Sign", "T: number");
constinit const OpDef kSin = Unary<Operation::kSin>("Sin", "T: floating|complex");
constinit const OpDef kSinh = Unary<Operation::kSinh>("Sinh", "T: floating|complex");
constinit const OpDef kSqrt = Unary<Operation::kSqrt>("Sqrt", "T: floating|complex");
constinit const OpDef kSquare = Unary<Operation::kSquare>("Square", "T: number");
constinit const OpDef kTan = Unary<Operation::kTan>("Tan", "T: floating|complex");
constinit const OpDef kTanh = Unary<Operation::kTanh>("Tanh", "T: floating|complex");
constinit const OpDef kLogicalNot = Unary<Operation::kIsZero>("LogicalNot", "", "x: bool");

constinit const OpDef kElu = Activation<Operation::kElu>("Elu");
constinit const OpDef kRelu = Activation<Operation::kRelu>("Relu", "T: real");
constinit const OpDef kRelu6 = Activation<Operation::kRelu6>("Relu6", "T: real");
constinit const OpDef kSelu = Activation<Operation::kSelu>("Selu");
constinit const OpDef kSoftplus = Activation<Operation::kSoftplus>("Softplus");
constinit const OpDef kSoftsign = Activation<Operation::kSoftsign>("Softsign");

constinit const OpDef kLeakyRelu = {.name = "LeakyRelu",
                                    .inputs = "features: T",
                                    .outputs = "activations: T",
                                    .attrs = "alpha: float = 0.2, T: floating = float32",
                                    .traits = kElementwise,
                                    .infer = InferSameShape,
                                    .prepare = PrepareLeakyRelu,
                                    .rules = kElementwiseRules};

}  // namespace tracefn::internal
