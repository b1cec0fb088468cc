// Ops that compute each element of their output from the corresponding elements of their inputs.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// One operand.
extern const OpDef kAbs;
extern const OpDef kAcos;
extern const OpDef kAcosh;
extern const OpDef kAsin;
extern const OpDef kAsinh;
extern const OpDef kAtan;
extern const OpDef kAtanh;
extern const OpDef kCeil;
extern const OpDef kCos;
extern const OpDef kCosh;
extern const OpDef kErf;
extern const OpDef kErfc;
extern const OpDef kExp;
extern const OpDef kExpm1;
extern const OpDef kFloor;
extern const OpDef kInv;
extern const OpDef kInvert;
extern const OpDef kIsFinite;
extern const OpDef kIsInf;
extern const OpDef kIsNan;
extern const OpDef kLog;
extern const OpDef kLog1p;
extern const OpDef kLogicalNot;
extern const OpDef kNeg;
extern const OpDef kReciprocal;
extern const OpDef kRint;
extern const OpDef kRound;
extern const OpDef kRsqrt;
extern const OpDef kSigmoid;
extern const OpDef kSign;
extern const OpDef kSin;
extern const OpDef kSinh;
extern const OpDef kSqrt;
extern const OpDef kSquare;
extern const OpDef kTan;
extern const OpDef kTanh;

// Activations.
extern const OpDef kElu;
extern const OpDef kLeakyRelu;
extern const OpDef kRelu;
extern const OpDef kRelu6;
extern const OpDef kSelu;
extern const OpDef kSoftplus;
extern const OpDef kSoftsign;

// Two operands, which broadcast.
extern const OpDef kAdd;
extern const OpDef kAddV2;
extern const OpDef kAtan2;
extern const OpDef kBitwiseAnd;
extern const OpDef kBitwiseOr;
extern const OpDef kBitwiseXor;
extern const OpDef kDiv;
extern const OpDef kDivNoNan;
extern const OpDef kFloorDiv;
extern const OpDef kFloorMod;
extern const OpDef kLeftShift;
extern const OpDef kLogicalAnd;
extern const OpDef kLogicalOr;
extern const OpDef kMaximum;
extern const OpDef kMinimum;
extern const OpDef kMod;
extern const OpDef kMul;
extern const OpDef kMulNoNan;
extern const OpDef kPow;
extern const OpDef kRealDiv;
extern const OpDef kRightShift;
extern const OpDef kSquaredDifference;
extern const OpDef kSub;
extern const OpDef kTruncateDiv;
extern const OpDef kTruncateMod;

// Comparisons, which broadcast too.
extern const OpDef kEqual;
extern const OpDef kGreater;
extern const OpDef kGreaterEqual;
extern const OpDef kLess;
extern const OpDef kLessEqual;
extern const OpDef kNotEqual;

// These have shape rules of their own.
extern const OpDef kAddN;
extern const OpDef kBiasAdd;
extern const OpDef kCast;
extern const OpDef kClipByValue;
extern const OpDef kSelect;
extern const OpDef kSelectV2;

OpList ElementwiseOps();

}  // namespace tracefn::internal
