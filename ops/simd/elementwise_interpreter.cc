#include <algorithm>
#include <utility>

#include "tracefn/ops/simd/dispatch.h"
#include "tracefn/ops/simd/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tracefn/ops/simd/elementwise_interpreter.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "tracefn/ops/simd/elementwise-inl.h"

// The operations that are part of the interpreter. What takes or gives bools must be, since in a
// row they are bytes. An instruction's code is its place among the labels of RunBlocks.
// clang-format off
#define TRACEFN_INLINED(UNARY, BINARY)                                                         \
  UNARY(kAbs) UNARY(kExp) UNARY(kNeg) UNARY(kRelu) UNARY(kRelu6) UNARY(kSigmoid)               \
  UNARY(kSquare) UNARY(kTanh) UNARY(kIsFinite) UNARY(kIsInf) UNARY(kIsNan) UNARY(kIsNonzero)   \
  UNARY(kIsZero) BINARY(kAdd) BINARY(kDiv) BINARY(kLoad) BINARY(kMaximum) BINARY(kMinimum)     \
  BINARY(kMul) BINARY(kReversedDiv) BINARY(kReversedSub) BINARY(kSub) BINARY(kEqual)           \
  BINARY(kGreater) BINARY(kGreaterEqual) BINARY(kLess) BINARY(kLessEqual) BINARY(kNotEqual)
// clang-format on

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

// The accumulator for a block of the elements in [begin, end). The folds over kI unroll every loop,
// which is what lets it live in registers. A partial block has zeros beyond the end.
template <bool kPartial, size_t... kI>
class Block<kPartial, std::index_sequence<kI...>> {
 public:
  static constexpr size_t kElements = sizeof...(kI) * kLanes;

  HWY_INLINE Block(const Memory& memory, size_t begin, size_t end)
      : memory_(memory), offset_(begin), end_(end) {
    ((value_[kI] = held_[kI] = Zero(d_)), ...);
  }

  // Returns whether there is another block.
  HWY_INLINE bool Advance() {
    offset_ += kElements;
    return offset_ < end_;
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
    row(inputs, spilled, operand.kind == Kind::kRow ? count() : kElements,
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

  HWY_INLINE size_t count() const {
    return kPartial ? std::min(end_ - offset_, kElements) : kElements;
  }
  HWY_INLINE size_t StartOf(size_t i) const { return std::min(i * kLanes, count()); }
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
  size_t offset_;
  const size_t end_;
  hn::Vec<Tag> value_[sizeof...(kI)];
  hn::Vec<Tag> held_[sizeof...(kI)];
};

// Each instruction jumps straight to the next, which takes half the work of a switch in a loop.
#define TRACEFN_NEXT() goto* kLabels[(++now)->code]
#define TRACEFN_UNARY_LABEL(operation) &&on_##operation,
#define TRACEFN_BINARY_LABELS(operation) \
  &&on_##operation##kRow, &&on_##operation##kTemporary, &&on_##operation##kRepeated,
#define TRACEFN_UNARY(operation)                                 \
  on_##operation : block.template Unary<Operation::operation>(); \
  TRACEFN_NEXT();
#define TRACEFN_BINARY_ON(operation, kind)                                           \
  on_##operation##kind                                                               \
      : block.template Binary<Operation::operation, Kind::kind>(now->operand.index); \
  TRACEFN_NEXT();
#define TRACEFN_BINARY(operation)    \
  TRACEFN_BINARY_ON(operation, kRow) \
  TRACEFN_BINARY_ON(operation, kTemporary) TRACEFN_BINARY_ON(operation, kRepeated)

// Runs the program on the elements in [begin, end), which if kPartial need not fill the last block.
template <size_t kVectors, bool kPartial>
HWY_NOINLINE void RunBlocks(const Instruction* program, const Memory& memory, size_t begin,
                            size_t end) {
  static const void* const kLabels[] = {
      TRACEFN_INLINED(TRACEFN_UNARY_LABEL, TRACEFN_BINARY_LABELS) && load_bools,
      &&select,
      &&save,
      &&store,
      &&store_bools,
      &&call};
  Block<kPartial, std::make_index_sequence<kVectors>> block(memory, begin, end);
  const Instruction* now = program;
  goto* kLabels[now->code];

  TRACEFN_INLINED(TRACEFN_UNARY, TRACEFN_BINARY)
load_bools:
  block.LoadBools(now->operand.index);
  TRACEFN_NEXT();
select:
  block.Select(now->operand, now->third);
  TRACEFN_NEXT();
save:
  block.Save(now->operand.index);
  TRACEFN_NEXT();
call:
  block.Call(now->row, now->operand);
  TRACEFN_NEXT();
store_bools:
  block.template Finish<uint8_t>();
  goto next_block;
store:
  block.template Finish<float>();
next_block:
  if (!block.Advance()) return;
  now = program;
  goto* kLabels[now->code];
}

#undef TRACEFN_BINARY
#undef TRACEFN_BINARY_ON
#undef TRACEFN_UNARY
#undef TRACEFN_BINARY_LABELS
#undef TRACEFN_UNARY_LABEL
#undef TRACEFN_NEXT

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

namespace {

uint8_t CodeOf(Operation operation, InstructionOperand::Kind kind) {
  using enum Operation;
#define TRACEFN_ONCE(operation) operation,
#define TRACEFN_FOR_EACH_KIND(operation) operation, operation, operation,
  // In the order of the labels. The one behind them calls a row.
  static constexpr Operation kByCode[] = {TRACEFN_INLINED(TRACEFN_ONCE, TRACEFN_FOR_EACH_KIND)
                                              kFromBool,
                                          kSelect, kSave, kStore, kStoreBools};
  const auto first = std::ranges::find(kByCode, operation) - std::begin(kByCode);
  const bool has_kinds = first + 1 < std::ssize(kByCode) && kByCode[first + 1] == operation;
  return static_cast<uint8_t>(first + (has_kinds ? static_cast<int>(kind) : 0));
}

}  // namespace

Instruction::Instruction(Operation operation, InstructionOperand operand, InstructionOperand third)
    : code(CodeOf(operation, operand.kind)),
      operand(operand),
      third(third),
      row(operation <= Operation::kSelect ? Float32Row(operation) : nullptr) {}

Interpreter* ActiveInterpreter() { return TRACEFN_DISPATCH(Interpret); }

}  // namespace tracefn::internal
#endif
