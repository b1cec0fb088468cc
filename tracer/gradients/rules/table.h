// The forms that a rule takes, and the families that make up the table.
#pragma once

#include <span>

#include "tracefn/tracer/gradients/rule.h"
#include "tracefn/tracer/gradients/rules/term.h"

namespace tracefn::internal::rules {

// A GradientContext in terms.
class Step {
 public:
  Step(GradientContext& context, bool conjugates);

  const OpDef& op() const { return context_.op; }
  int inputs() const { return context_.input_count(); }
  int outputs() const { return static_cast<int>(context_.outputs.size()); }
  Term in(int input) const;
  Term out(int output) const;
  // None if no gradient reached the output.
  Term grad(int output) const;
  // By output, with zeros for None.
  Terms grads() const;

  int64_t Int(std::string_view attr) const;
  bool Flag(std::string_view attr) const;
  double Float(std::string_view attr) const;
  const std::string& Text(std::string_view attr) const;
  // Whether the op has the attribute, and it is `text`.
  bool Says(std::string_view attr, std::string_view text) const;
  const Ints& List(std::string_view attr) const;

  // Applies another op, with those attributes of this one that it has too, except for dtypes.
  Term Alike(const OpDef& op, std::initializer_list<Term> inputs, Settings settings = {}) const;
  Terms AlikeOutputs(const OpDef& op, std::span<const Term> inputs, Settings settings = {}) const;

  bool Wants(int input) const { return context_.Wants(input); }
  void Set(int input, const Term& gradient);
  // Throws the LookupError for a gradient that exists, but that the rule cannot give.
  [[noreturn]] void Refuse(std::string_view what) const;

  const Term x;  // the first input
  const Term y;  // the first output
  const Term g;  // its gradient

 private:
  GradientContext& context_;
  bool conjugates_;
};

// Gives the gradient of the first input. The others have none.
using FirstInputRule = Term (*)(const Step&);
// Is called for each input that is wanted.
using EachInputRule = Term (*)(const Step&, int input);
// Sets the gradients itself.
using WholeRule = void (*)(Step&);

enum RuleTrait : unsigned {
  // The rule is written for real numbers. For complex ones the gradient is conjugated before and
  // after, which comes to multiplying by the conjugate of the derivative.
  kHolomorphic = 1 << 0,
  // An EachInputRule gives the output's shape, and is summed back to the input's.
  kBroadcasts = 1 << 1,
};

void RunRule(GradientContext& context);

struct Entry : GradientRule {
  constexpr Entry(const char* op) : GradientRule{op, kNoGradient} {}
  constexpr Entry(std::string_view op, FirstInputRule rule, unsigned traits = 0)
      : GradientRule{op, RunRule}, rule(rule), traits(traits) {}
  constexpr Entry(std::string_view op, EachInputRule rule, unsigned traits = 0)
      : GradientRule{op, RunRule}, rule(rule), traits(traits) {}
  constexpr Entry(std::string_view op, WholeRule rule, unsigned traits = 0)
      : GradientRule{op, RunRule}, rule(rule), traits(traits) {}

  std::variant<FirstInputRule, EachInputRule, WholeRule> rule;
  unsigned traits = 0;
};

using Family = std::span<const Entry>;

Family ArrayRules();
Family ElementwiseRules();
Family ImageRules();
Family NetworkRules();
Family ProductRules();
Family ReductionRules();
Family SignalRules();

// The rule of any op that only copies elements, or fills in zeros. It runs the op on the numbers of
// the elements to learn where each went.
void TraceElementsBack(Step& s);

}  // namespace tracefn::internal::rules
