// Runs an op in every way that the product can, and checks that all agree.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tracefn/runtime/op/attrs.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {

// Checks the registered op `op` as an eager call, and as a plan: with static shapes, with open
// dimensions, with unknown ranks, with each input a constant in turn, and on two threads. That
// also holds partial shape inference to the real shapes. Not for stateful ops.
void ExpectOp(std::string_view op, const Attrs& attrs, const std::vector<Array>& inputs,
              const std::vector<Array>& expected, Tolerance tolerance = {});
// Likewise, and each way must fail with a message that holds `text`.
void ExpectOpFails(std::string_view op, const Attrs& attrs, const std::vector<Array>& inputs,
                   std::string_view text);

// A row of a table of cases. Arrays are spelt as for Parse.
//
//   ExpectCases({{"GatherV2", {"int32 [7]", "int32 [0]", "int32 0"}, Gives({"int32 [7]"})},
//                {"Pack", {"int32 1"}, Fails("axis 5"), {{"axis", 5}}}});
struct Outcome {
  std::vector<std::string> outputs;
  Tolerance tolerance;
  std::string error;
};
Outcome Gives(std::vector<std::string> outputs, Tolerance tolerance = {});
Outcome Fails(std::string text);

struct OpCase {
  std::string op;
  std::vector<std::string> inputs;
  Outcome outcome;
  Attrs attrs = {};
};
void ExpectCases(const std::vector<OpCase>& cases);

// Calls `test` under each SIMD target that this CPU can run.
void ForEachSimdTarget(const std::function<void()>& test);

}  // namespace tracefn::internal
