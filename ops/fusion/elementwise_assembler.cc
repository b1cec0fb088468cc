#include "tracefn/ops/fusion/elementwise_assembler.h"

#include <optional>
#include <utility>

namespace tracefn::internal {
namespace {

// The operation that gives the same with its operands swapped. Maximum has none, because of -0.
std::optional<Operation> Mirror(Operation operation) {
  using enum Operation;
  switch (operation) {
    case kAdd:
    case kEqual:
    case kMul:
    case kNotEqual:
    case kSquaredDifference:
      return operation;
    case kDiv:
      return kReversedDiv;
    case kSub:
      return kReversedSub;
    case kGreater:
      return kLess;
    case kGreaterEqual:
      return kLessEqual;
    case kLess:
      return kGreater;
    case kLessEqual:
      return kGreaterEqual;
    default:
      return std::nullopt;
  }
}

class Assembler {
 public:
  Assembler(std::span<const FusedStep> steps, std::span<const InstructionOperand> inputs)
      : steps_(steps.begin(), steps.end()),
        inputs_(inputs),
        reads_left_(steps.size()),
        temporary_of_(steps.size()) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      FusedStep& step = steps_[i];
      const std::optional<Operation> mirror = Mirror(step.operation);
      if (mirror && IsInAccumulator(step.operands[1], i)) {
        step.operation = *mirror;
        std::swap(step.operands[0], step.operands[1]);
      }
      const size_t skipped = IsInAccumulator(step.operands[0], i) ? 1 : 0;
      for (const FusedValue operand : step.used_operands().subspan(skipped)) {
        if (!operand.is_input()) ++reads_left_[operand.index()];
      }
    }
  }

  AssembledProgram Run(DType output) && {
    for (size_t i = 0; i < steps_.size(); ++i) {
      Compute(i);
      if (reads_left_[i] > 0) Save(i);
    }
    Emit(output == DType::kBool ? Operation::kStoreBools : Operation::kStore);
    return std::move(program_);
  }

 private:
  static bool IsInAccumulator(FusedValue value, size_t at_step) {
    return !value.is_input() && static_cast<size_t>(value.index()) + 1 == at_step;
  }

  void Emit(Operation operation, InstructionOperand operand = {}, InstructionOperand third = {}) {
    program_.instructions.emplace_back(operation, operand, third);
  }

  void Compute(size_t i) {
    const FusedStep& step = steps_[i];
    if (step.operation == Operation::kFromBool) return Emit(step.operation, Read(step.operands[0]));
    if (!IsInAccumulator(step.operands[0], i)) Emit(Operation::kLoad, Read(step.operands[0]));
    const int arity = ArityOf(step.operation);
    const InstructionOperand second = arity > 1 ? Read(step.operands[1]) : InstructionOperand();
    Emit(step.operation, second, arity > 2 ? Read(step.operands[2]) : InstructionOperand());
  }

  InstructionOperand Read(FusedValue value) {
    if (value.is_input()) return inputs_[value.index()];
    const uint16_t temporary = temporary_of_[value.index()];
    if (--reads_left_[value.index()] == 0) free_.push_back(temporary);
    return {InstructionOperand::Kind::kTemporary, temporary};
  }

  void Save(size_t i) {
    if (free_.empty()) free_.push_back(static_cast<uint16_t>(program_.temporaries++));
    temporary_of_[i] = free_.back();
    free_.pop_back();
    Emit(Operation::kSave, {InstructionOperand::Kind::kTemporary, temporary_of_[i]});
  }

  std::vector<FusedStep> steps_;
  std::span<const InstructionOperand> inputs_;
  std::vector<int> reads_left_;  // by step, from its temporary
  std::vector<uint16_t> temporary_of_;
  std::vector<uint16_t> free_ = {0};
  AssembledProgram program_;
};

}  // namespace

AssembledProgram Assemble(std::span<const FusedStep> steps,
                          std::span<const InstructionOperand> inputs, DType output) {
  return Assembler(steps, inputs).Run(output);
}

}  // namespace tracefn::internal
