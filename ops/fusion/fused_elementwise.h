// The op that runs a list of elementwise steps as one.
#pragma once

#include <array>
#include <span>

#include "tracefn/ops/simd/elementwise.h"
#include "tracefn/runtime/op/attrs.h"
#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

// An input of the op, or the result of an earlier step.
struct FusedValue {
  static FusedValue OfInput(int input) { return {~input}; }
  static FusedValue OfStep(int step) { return {step}; }

  bool is_input() const { return code < 0; }
  int index() const { return is_input() ? ~code : code; }
  bool operator==(const FusedValue&) const = default;

  int code = 0;
};

// Its operands broadcast. Only kFromBool reads a bool input.
struct FusedStep {
  std::span<const FusedValue> used_operands() const {
    return std::span(operands).first(ArityOf(operation));
  }

  Operation operation;
  std::array<FusedValue, 3> operands;
  int origin = 0;  // the member to blame
};

// The last step gives the output, float32 or bool. Every other step and every input must be read.
extern const OpDef kFusedElementwise;
Attrs FusedElementwiseAttrs(std::span<const FusedStep> steps, DType output);

}  // namespace tracefn::internal
