// Float32 elementwise kernels: one operation along a row, or a program of them in one pass.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tracefn::internal {

// A function of corresponding elements. Several ops may share one, as Add and AddV2 do.
enum class Operation : uint8_t {
  // One operand.
  kAbs,
  kAcos,
  kAcosh,
  kAsin,
  kAsinh,
  kAtan,
  kAtanh,
  kCeil,
  kCos,
  kCosh,
  kElu,
  kErf,
  kErfc,
  kExp,
  kExpm1,
  kFloor,
  kFromBool,  // to float32
  kLog,
  kLog1p,
  kNeg,
  kReciprocal,
  kRelu,
  kRelu6,
  kRound,
  kRsqrt,
  kSelu,
  kSigmoid,
  kSign,
  kSin,
  kSinh,
  kSoftplus,
  kSoftsign,
  kSqrt,
  kSquare,
  kTan,
  kTanh,
  // One operand, and a bool result.
  kIsFinite,
  kIsInf,
  kIsNan,
  kIsNonzero,
  kIsZero,
  // Two operands, and a bool result.
  kEqual,
  kGreater,
  kGreaterEqual,
  kLess,
  kLessEqual,
  kNotEqual,
  // Two operands.
  kAdd,
  kAtan2,
  kDiv,  // truncates integers
  kDivNoNan,
  kFloorDiv,
  kFloorMod,
  kLeakyRelu,  // of x and alpha
  kMaximum,
  kMinimum,
  kMod,
  kMul,
  kMulNoNan,
  kPow,
  kSquaredDifference,
  kSub,
  kTruncateDiv,
  // A bool and two operands to choose from.
  kSelect,
  // The rest have no float32 row. These are for integers.
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kLeftShift,
  kRightShift,
  kInvert,
  // These are for programs.
  kReversedDiv,  // operand / accumulator
  kReversedSub,
  kLoad,
  kSave,   // to a temporary
  kStore,  // to the output, which ends the program
  kStoreBools,
};

inline constexpr double kSeluScale = 1.0507009873554805;
inline constexpr double kSeluScaledAlpha = 1.7580993408473768;

constexpr bool GivesBool(Operation operation) {
  return operation >= Operation::kIsFinite && operation <= Operation::kNotEqual;
}

constexpr int ArityOf(Operation operation) {
  if (operation < Operation::kEqual || operation == Operation::kInvert) return 1;
  return operation == Operation::kSelect ? 3 : 2;
}

// Computes `count` elements, at least one. Bit i of `repeated` says that input i is one element,
// which serves for all; a sole input never is. The output may lie exactly where an input does.
using RowFunction = void(const void* const* inputs, void* output, size_t count, unsigned repeated);

// For an operation up to kSelect.
RowFunction* Float32Row(Operation operation);
// Casts to float32 from uint8 and int32, and to int32 from float32.
RowFunction* UInt8ToFloat32Row();
RowFunction* Int32ToFloat32Row();
RowFunction* Float32ToInt32Row();

// A program is run on a block of elements at a time. The running value, or accumulator, stays in
// vector registers, and is the first operand of each operation. A bool is 0.0 or 1.0 there. Results
// equal those of Float32Row bit for bit.
inline constexpr size_t kMaxBlockElements = 128;

struct InstructionOperand {
  enum class Kind : uint8_t { kRow, kTemporary, kRepeated };
  Kind kind = Kind::kTemporary;
  uint16_t index = 0;  // of the input or the temporary
};

struct Instruction {
  // kFromBool, kLoad and kSave name their one operand; the others, those after the accumulator.
  explicit Instruction(Operation operation, InstructionOperand operand = {},
                       InstructionOperand third = {});

  uint8_t code;  // what the interpreter jumps by
  InstructionOperand operand;
  InstructionOperand third;
  RowFunction* row;  // for the operations that are too rare or long to be part of the interpreter
};

// `temporaries` has kMaxBlockElements for each, at least for one, and is aligned to a vector.
using Interpreter = void(const Instruction* program, const void* const* inputs, void* output,
                         size_t count, float* temporaries);
Interpreter* ActiveInterpreter();

}  // namespace tracefn::internal
