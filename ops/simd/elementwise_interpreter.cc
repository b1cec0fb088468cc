#include <algorithm>
#include <utility>

#include "tracefn/ops/simd/dispatch.h"
#include "tracefn/ops/simd/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/elementwise_interpreter.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/elementwise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE {
namespace elementwise {
namespace {

using Tag = hn::ScalableTag<float>;
using Kind = InstructionOperand::Kind;

constexpr size_t kLanes = hn::MaxLanes(Tag());
// Enough to hide the cost of dispatch, and few enough to leave AVX2 registers to compute in.
constexpr size_t kMostVectors = 8;
static_assert(kMostVectors * kLanes <= kMaxBlockElements);

// With 32 registers there is room for the first temporary too, and most programs need no other.
constexpr bool kHoldsFirstTemporary = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

struct Memory {
  const void* const* inputs;
  void* output;
  float* temporaries;
};

template <bool kPartial, typename Vectors>
class Block;

// The accumulator for the elements from `offset` on. The folds over kI unroll every loop, which is
// what lets it live in registers. A partial block has `count` elements, and zeros beyond.
template <bool kPartial, size_t... kI>
class Block<kPartial, std::index_sequence<kI...>> {
 public:
  static constexpr size_t kElements = sizeof...(kI) * kLanes;

  HWY_INLINE Block(const Memory& memory, size_t offset, size_t count)
      : memory_(memory),
        offset_(offset),
        count_(kPartial ? std::min(count, kElements) : kElements) {
    ((value_[kI] = held_[kI] = Zero(d_)), ...);
  }

  template <Operation kOperation>
  HWY_INLINE void Unary() {
    ((value_[kI] = Apply<kOperation>(d_, value_[kI])), ...);
  }

  template <Operation kOperation, Kind kKind>
  HWY_INLINE void Binary(uint16_t index) {
    if (IsHeld({kKind, index})) {
      ((value_[kI] = Apply<kOperation>(d_, value_[kI], held_[kI])), ...);
      return;
    }
    const float* const operand = Locate({kKind, index});
    ((value_[kI] = Apply<kOperation>(d_, value_[kI], Fetch(kKind, operand, kI))), ...);
  }

  HWY_INLINE void Select(InstructionOperand then, InstructionOperand otherwise) {
    if (IsHeld(then) || IsHeld(otherwise)) SpillHeld();
    const float* const a = Locate(then);
    const float* const b = Locate(otherwise);
    ((value_[kI] = Apply<Operation::kSelect>(d_, value_[kI], Fetch(then.kind, a, kI),
                                             Fetch(otherwise.kind, b, kI))),
     ...);
  }

  HWY_INLINE void Call(RowFunction* row, InstructionOperand operand) {
    HWY_ALIGN float spilled[kElements];
    (Store(value_[kI], d_, spilled + kI * kLanes), ...);
    SpillHeld();  // a call would take its registers anyway
    const void* const inputs[] = {spilled, Locate(operand)};
    // Whole vectors are faster to read back, and only a row of an input must not be overrun.
    row(inputs, spilled, operand.kind == Kind::kRow ? count_ : kElements,
        operand.kind == Kind::kRepeated ? 2 : 0);
    ((value_[kI] = Load(d_, spilled + kI * kLanes)), ...);
    if (kHoldsFirstTemporary) ((held_[kI] = Load(d_, Temporary(0) + kI * kLanes)), ...);
  }

  HWY_INLINE void LoadBools(uint16_t index) {
    const uint8_t* const from = static_cast<const uint8_t*>(memory_.inputs[index]) + offset_;
    ((value_[kI] = Read<kPartial>(d_, from + StartOf(kI), LanesOf(kI))), ...);
  }

  HWY_INLINE void Save(uint16_t index) {
    if (IsHeld({Kind::kTemporary, index})) {
      ((held_[kI] = value_[kI]), ...);
    } else {
      (Store(value_[kI], d_, Temporary(index) + kI * kLanes), ...);
    }
  }

  template <typename T>
  HWY_INLINE void Finish() const {
    T* const to = static_cast<T*>(memory_.output) + offset_;
    (Write<kPartial>(value_[kI], d_, to + StartOf(kI), LanesOf(kI)), ...);
  }

 private:
  HWY_INLINE float* Temporary(uint16_t index) const {
    return memory_.temporaries + index * kMaxBlockElements;
  }

  static HWY_INLINE bool IsHeld(InstructionOperand operand) {
    return kHoldsFirstTemporary && operand.kind == Kind::kTemporary && operand.index == 0;
  }

  HWY_INLINE void SpillHeld() const {
    if (kHoldsFirstTemporary) (Store(held_[kI], d_, Temporary(0) + kI * kLanes), ...);
  }

  HWY_INLINE size_t StartOf(size_t i) const { return std::min(i * kLanes, count_); }
  HWY_INLINE size_t LanesOf(size_t i) const { return StartOf(i + 1) - StartOf(i); }

  HWY_INLINE const float* Locate(InstructionOperand operand) const {
    if (operand.kind == Kind::kTemporary) return Temporary(operand.index);
    const auto* const input = static_cast<const float*>(memory_.inputs[operand.index]);
    return operand.kind == Kind::kRow ? input + offset_ : input;
  }

  HWY_INLINE hn::Vec<Tag> Fetch(Kind kind, const float* from, size_t i) const {
    if (kind == Kind::kRepeated) return Set(d_, *from);
    if (kind == Kind::kTemporary) return Load(d_, from + i * kLanes);
    return Read<kPartial>(d_, from + StartOf(i), LanesOf(i));
  }

  static constexpr Tag d_{};
  const Memory memory_;
  const size_t offset_;
  const size_t count_;
  hn::Vec<Tag> value_[sizeof...(kI)];
  hn::Vec<Tag> held_[sizeof...(kI)];
};

#define TRACEFN_CASE(operation, kind) case Instruction::CodeOf(Operation::operation, Kind::kind)
#define TRACEFN_UNARY(operation)                                                      \
  TRACEFN_CASE(operation, kTemporary) : block.template Unary<Operation::operation>(); \
  break
#define TRACEFN_BINARY_ON(operation, kind)                                          \
  TRACEFN_CASE(operation, kind)                                                     \
      : block.template Binary<Operation::operation, Kind::kind>(now.operand.index); \
  break
#define TRACEFN_BINARY(operation)           \
  TRACEFN_BINARY_ON(operation, kRow);       \
  TRACEFN_BINARY_ON(operation, kTemporary); \
  TRACEFN_BINARY_ON(operation, kRepeated)

template <class Block>
HWY_INLINE void RunProgram(const Instruction* next, Block block) {
  while (true) {
    const Instruction& now = *next++;
    switch (now.code) {
      TRACEFN_UNARY(kAbs);
      TRACEFN_UNARY(kExp);
      TRACEFN_UNARY(kNeg);
      TRACEFN_UNARY(kRelu);
      TRACEFN_UNARY(kRelu6);
      TRACEFN_UNARY(kSigmoid);
      TRACEFN_UNARY(kSquare);
      TRACEFN_UNARY(kTanh);
      TRACEFN_BINARY(kAdd);
      TRACEFN_BINARY(kDiv);
      TRACEFN_BINARY(kLoad);
      TRACEFN_BINARY(kMaximum);
      TRACEFN_BINARY(kMinimum);
      TRACEFN_BINARY(kMul);
      TRACEFN_BINARY(kReversedDiv);
      TRACEFN_BINARY(kReversedSub);
      TRACEFN_BINARY(kSub);
      // What takes or gives bools cannot be left to a row, where they are bytes.
      TRACEFN_UNARY(kIsFinite);
      TRACEFN_UNARY(kIsInf);
      TRACEFN_UNARY(kIsNan);
      TRACEFN_UNARY(kIsNonzero);
      TRACEFN_UNARY(kIsZero);
      TRACEFN_BINARY(kEqual);
      TRACEFN_BINARY(kGreater);
      TRACEFN_BINARY(kGreaterEqual);
      TRACEFN_BINARY(kLess);
      TRACEFN_BINARY(kLessEqual);
      TRACEFN_BINARY(kNotEqual);
      case Instruction::CodeOf(Operation::kFromBool, Kind::kRow):
        block.LoadBools(now.operand.index);
        break;
      case Instruction::CodeOf(Operation::kSelect, Kind::kRow):
      case Instruction::CodeOf(Operation::kSelect, Kind::kTemporary):
      case Instruction::CodeOf(Operation::kSelect, Kind::kRepeated):
        block.Select(now.operand, now.third);
        break;
      case Instruction::CodeOf(Operation::kSave, Kind::kTemporary):
        block.Save(now.operand.index);
        break;
      case Instruction::CodeOf(Operation::kStore, Kind::kTemporary):
        return block.template Finish<float>();
      case Instruction::CodeOf(Operation::kStoreBools, Kind::kTemporary):
        return block.template Finish<uint8_t>();
      default:
        block.Call(now.row, now.operand);
    }
  }
}

#undef TRACEFN_BINARY
#undef TRACEFN_BINARY_ON
#undef TRACEFN_UNARY
#undef TRACEFN_CASE

// Runs the program on the elements in [begin, end), which if kPartial need not fill the last block.
template <size_t kVectors, bool kPartial>
HWY_NOINLINE void RunBlocks(const Instruction* program, const Memory& memory, size_t begin,
                            size_t end) {
  using Vectors = std::make_index_sequence<kVectors>;
  for (size_t offset = begin; offset < end; offset += kVectors * kLanes) {
    RunProgram(program, Block<kPartial, Vectors>(memory, offset, end - offset));
  }
}

}  // namespace
}  // namespace elementwise

void Interpret(const Instruction* program, const void* const* inputs, void* output, size_t count,
               float* temporaries) {
  using elementwise::kLanes;
  using elementwise::kMostVectors;
  using elementwise::RunBlocks;
  constexpr size_t kBlock = kMostVectors * kLanes;
  const elementwise::Memory memory = {inputs, output, temporaries};
  size_t done = count - count % kBlock;
  if (done > 0) RunBlocks<kMostVectors, false>(program, memory, 0, done);
  if (count - done >= kBlock / 2) {
    RunBlocks<kMostVectors / 2, false>(program, memory, done, done + kBlock / 2);
    done += kBlock / 2;
  }
  // A pass through a long program takes about as long for four vectors as for one.
  if (kLanes > 1 && count - done > kLanes) {
    RunBlocks<kMostVectors / 2, true>(program, memory, done, count);
  } else if (done < count) {
    RunBlocks<1, true>(program, memory, done, count);
  }
}

}  // namespace tracefn::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tracefn::internal {

static_assert(Instruction::CodeOf(Operation::kStoreBools, InstructionOperand::Kind::kRepeated) <=
              UINT8_MAX);

Instruction::Instruction(Operation operation, InstructionOperand operand, InstructionOperand third)
    : code(static_cast<uint8_t>(CodeOf(operation, operand.kind))),
      operand(operand),
      third(third),
      row(operation <= Operation::kSelect ? Float32Row(operation) : nullptr) {}

Interpreter* ActiveInterpreter() { return TRACEFN_DISPATCH(Interpret); }

}  // namespace tracefn::internal
#endif
