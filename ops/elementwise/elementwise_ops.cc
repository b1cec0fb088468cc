#include "tracefn/ops/elementwise/elementwise_ops.h"

namespace tracefn::internal {

OpList ElementwiseOps() {
  static constexpr const OpDef* kOps[] = {
      &kAbs,        &kAcos,       &kAcosh,        &kAdd,         &kAddN,
      &kAddV2,      &kAsin,       &kAsinh,        &kAtan,        &kAtan2,
      &kAtanh,      &kBiasAdd,    &kBitwiseAnd,   &kBitwiseOr,   &kBitwiseXor,
      &kCast,       &kCeil,       &kClipByValue,  &kCos,         &kCosh,
      &kDiv,        &kDivNoNan,   &kElu,          &kEqual,       &kErf,
      &kErfc,       &kExp,        &kExpm1,        &kFloor,       &kFloorDiv,
      &kFloorMod,   &kGreater,    &kGreaterEqual, &kInv,         &kInvert,
      &kIsFinite,   &kIsInf,      &kIsNan,        &kLeakyRelu,   &kLeftShift,
      &kLess,       &kLessEqual,  &kLog,          &kLog1p,       &kLogicalAnd,
      &kLogicalNot, &kLogicalOr,  &kMaximum,      &kMinimum,     &kMod,
      &kMul,        &kMulNoNan,   &kNeg,          &kNotEqual,    &kPow,
      &kRealDiv,    &kReciprocal, &kRelu,         &kRelu6,       &kRightShift,
      &kRint,       &kRound,      &kRsqrt,        &kSelect,      &kSelectV2,
      &kSelu,       &kSigmoid,    &kSign,         &kSin,         &kSinh,
      &kSoftplus,   &kSoftsign,   &kSqrt,         &kSquare,      &kSquaredDifference,
      &kSub,        &kTan,        &kTanh,         &kTruncateDiv, &kTruncateMod};
  return kOps;
}

}  // namespace tracefn::internal
