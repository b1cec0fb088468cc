// How an op passes gradients from its outputs back to its inputs.
//
//   void Exp(GradientContext& c) { c.Set(0, c.gradient() * c.output()); }
//
// The built-in rules use the shorter forms of rules/table.h.
//
// A rule is written with op functions or Apply, so it serves eager code and traces alike, and an
// outer tape differentiates it in turn. In a trace any dimension, or the rank, may be unknown; and
// its tensors may be eager or belong to an enclosing trace, which Apply takes care of. The tape has
// opened the name scope (`gradient_tape/<node>/`) and the CallSite.
#pragma once

#include <absl/types/span.h>

#include <string_view>
#include <utility>
#include <variant>

#include "tracefn/runtime/op/attrs.h"
#include "tracefn/runtime/op/op_def.h"
#include "tracefn/tracer/tensor.h"

namespace tracefn::internal {

// One application of an op. A tensor without a value stands for None.
struct GradientContext {
  const OpDef& op;
  const Attrs& attrs;  // complete: defaults and implied dtypes are filled in
  // With the values of the forward pass. Plain data has become tensors.
  absl::Span<const Tensor> inputs;
  absl::Span<const Tensor> outputs;
  // By output. At least one has a value, so that of an op's only output always has.
  absl::Span<const Tensor> output_gradients;
  // By input. At least one is set, and never that of an integer, a bool or a string.
  absl::Span<const bool> wanted;
  // By input, and None at first. Each has the dtype and the shape of its input; for a resource,
  // those of the variable. One that is not wanted is ignored.
  absl::Span<Tensor> input_gradients;

  int input_count() const { return static_cast<int>(inputs.size()); }
  const Tensor& input(int index = 0) const { return inputs[index]; }
  const Tensor& output(int index = 0) const { return outputs[index]; }
  const Tensor& gradient(int output = 0) const { return output_gradients[output]; }
  template <typename T>
  const T& attr(std::string_view name) const {
    return std::get<T>(*attrs.Find(name));
  }

  bool Wants(int input) const { return wanted[input]; }
  void Set(int input, Tensor gradient) { input_gradients[input] = std::move(gradient); }
};

// An input that it leaves alone has None by design. Where a wanted gradient exists but the rule
// cannot give it, it throws a LookupError that names the op: None must never hide a gap.
using GradientFunction = void (*)(GradientContext&);

// For an op that gives None to every input by design, such as Floor, Shape or StopGradient. An op
// whose outputs are all integers, bools or strings needs no rule, nor does one without outputs.
inline constexpr GradientFunction kNoGradient = nullptr;

struct GradientRule {
  std::string_view op;  // by name, so that the table links no forward kernel
  GradientFunction function;
};

// Null if there is none, which the tape reports if a gradient reaches the op. It is defined in
// rules/, and only the tape calls it: a program without one links no rule.
//
// The table has the ops that read variables (ReadVariableOp, ResourceGather...) and IdentityN. It
// has no op that names a function: calls and conditionals are the tape's own business.
const GradientRule* FindGradientRule(std::string_view op);

}  // namespace tracefn::internal
