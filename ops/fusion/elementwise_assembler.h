// From fused steps to instructions for the accumulator machine of ops/simd/elementwise.h.
#pragma once

#include <span>
#include <vector>

#include "tracefn/ops/fusion/fused_elementwise.h"

namespace tracefn::internal {

struct AssembledProgram {
  std::vector<Instruction> instructions;
  size_t temporaries = 1;
};

// A result that only the next step reads never leaves the accumulator. The others go to
// temporaries, which are used again. `inputs` says how each input is read.
AssembledProgram Assemble(std::span<const FusedStep> steps,
                          std::span<const InstructionOperand> inputs, DType output);

}  // namespace tracefn::internal
