// tf::compare: where, and why, a traced function parts from its eager self.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "tracefn/tracer/errors.h"
#include "tracefn/tracer/function.h"

namespace tracefn {

// An element may be off by atol + rtol * |eager| and count as rounded. Only floating and complex
// numbers may be off at all.
struct CompareOptions {
  double rtol = 1e-4;
  // By default, 1e-5 of the eager tensor's largest finite magnitude.
  std::optional<double> atol = std::nullopt;
};

struct Comparison {
  enum class Verdict {
    kIdentical,  // bit for bit, but that all NaNs are alike; or both sides raise an error
    kRounding,
    kDifferent,
  };
  enum class Cause {
    kNone,
    kRewrite,            // switching `rule` off ends the difference
    kKernel,             // no rule does: the plan has another algorithm for the op
    kAmplifiedRounding,  // the node is right, and magnifies the rounding of its inputs
    kPrunedError,        // only eager code runs the node that fails
    kStaleCapture,       // the callable would record another graph now
    kUnknown,
  };

  // A result, or the value that a variable is left with.
  struct Output {
    std::string name = {};
    Verdict verdict = Verdict::kIdentical;
    // The largest of each. A NaN, a string or a shape that differs makes the first two infinite.
    double absolute_error = 0;
    double relative_error = 0;
    uint64_t ulp_error = 0;
    // If it is different: "at [0,1]: eager 2.0, traced 3.0", or the two shapes.
    std::string detail = {};
  };
  struct Node {
    std::string name = {};
    std::string op = {};
    std::string file = {};  // empty for a node of a loaded graph
    int line = 0;
  };

  // Whether they differ by rounding at most.
  bool agrees() const { return verdict != Verdict::kDifferent; }

  Verdict verdict = Verdict::kIdentical;
  std::vector<Output> outputs = {};  // none if a side has failed
  Status eager_status = {};
  Status traced_status = {};

  Cause cause = Cause::kNone;
  std::string explanation = {};
  std::string rule = {};
  // Where a difference as large as the verdict's begins. A conditional or a loop counts as one
  // node.
  std::optional<Node> first_difference = std::nullopt;
  // The first input or op that gives a NaN or an infinity, when the graph runs op by op.
  std::optional<Node> first_non_finite = std::nullopt;
};

// A report for a terminal.
std::string to_string(const Comparison& comparison);
std::ostream& operator<<(std::ostream& stream, const Comparison& comparison);

namespace internal {

Comparison CompareCall(const InspectedCall& call, const CompareOptions& options);
Comparison CompareConcrete(const ConcreteFunction& function, const std::vector<Operand>& inputs,
                           const CompareOptions& options);

}  // namespace internal

// Runs the callable eagerly, nested functions too, and through the trace that a call would use.
// Both start from the same variables, tables and random state, and leave them as they were, so no
// other thread may use those meanwhile. The callable also runs once on symbols, to find stale
// captures.
template <std::derived_from<internal::FunctionBase> F, typename... Given>
  requires std::invocable<const F&, const Given&...>
Comparison compare(const CompareOptions& options, const F& function, const Given&... arguments) {
  Comparison comparison;
  internal::FunctionAccess::Inspect(
      function,
      [&](const internal::InspectedCall& call) {
        comparison = internal::CompareCall(call, options);
      },
      arguments...);
  return comparison;
}

// A concrete function, such as a loaded one, has no callable: its graph runs op by op instead. It
// takes one argument for each input. Calling this links every op into the program.
template <std::convertible_to<Operand>... Given>
Comparison compare(const CompareOptions& options, const ConcreteFunction& function,
                   const Given&... arguments) {
  return internal::CompareConcrete(function, {Operand(arguments, {})...}, options);
}

template <typename F, typename... Given>
  requires std::derived_from<F, internal::FunctionBase> || std::same_as<F, ConcreteFunction>
Comparison compare(const F& function, const Given&... arguments) {
  return compare(CompareOptions(), function, arguments...);
}

}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::Comparison> : tracefn::internal::FormatsAsString {};
