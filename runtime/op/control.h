// Conditionals and loops. Import turns TensorFlow's ops into kBranch and kLoop, whose nodes own
// their bodies as graphs.
#pragma once

#include "tracefn/runtime/core/shape.h"
#include "tracefn/runtime/op/attrs.h"
#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kCase;
extern const OpDef kIf;
extern const OpDef kStatelessCase;
extern const OpDef kStatelessIf;
extern const OpDef kStatelessWhile;
extern const OpDef kWhile;

// The first input picks a body, which is given the other inputs and gives the outputs.
extern const OpDef kBranch;

// Its bodies are the condition and the step, and both are given all inputs. The first inputs, one
// for each output, are carried: the step gives their next values. The others never change.
extern const OpDef kLoop;
inline constexpr int kLoopCondition = 0;
inline constexpr int kLoopStep = 1;

// Stands for what could not be imported, and raises that error if it is reached.
extern const OpDef kFail;
Attrs FailAttrs(const absl::Status& error, std::vector<DType> outputs);

// TensorFlow's test of a condition: a scalar that is not zero or empty, or any other tensor that
// has elements.
absl::StatusOr<bool> IsTrue(DType dtype, const Shape& shape, const void* elements);

// Which of a kBranch's bodies runs.
absl::StatusOr<int> ChooseBody(const Attrs& attrs, int bodies, DType dtype, const Shape& shape,
                               const void* selector);

}  // namespace tracefn::internal
