// Gives a function a gradient of the user's own.
#pragma once

#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "tracefn/tracer/gradient_tape.h"

namespace tracefn {
namespace internal {

// One call of such a function, as the code that does not know its types sees it.
struct CustomCall {
  struct Gradients {
    std::vector<Watchable> of_inputs;
    std::vector<Tensor> of_variables = {};
  };

  std::vector<Watchable> results = {};
  bool takes_variables = false;
  // Is given a gradient for each result.
  std::function<Gradients(std::vector<Tensor>, const std::vector<Variable>&)> rule = {};
};

// Runs `body`, and returns the tensors that stand for its results.
std::vector<Tensor> ApplyCustomGradient(const std::vector<Watchable>& inputs,
                                        const std::function<CustomCall()>& body,
                                        SourceLocation location);

template <typename T>
using WithTensors = std::conditional_t<std::convertible_to<T, Tensor>, Tensor, T>;

// Calls `rule` with `upstream` as it is, or else with its members one by one.
template <typename Rule, typename Upstream, typename... More>
  requires std::invocable<Rule&, Upstream, const More&...>
auto CallRule(Rule& rule, Upstream upstream, const More&... more) {
  return rule(std::move(upstream), more...);
}
template <typename Rule, template <typename...> class Tuple, typename... Member, typename... More>
  requires(!std::invocable<Rule&, Tuple<Member...>, const More&...> &&
           TupleType<Tuple<Member...>> && std::invocable<Rule&, Member..., const More&...>)
auto CallRule(Rule& rule, Tuple<Member...> upstream, const More&... more) {
  return std::apply([&](Member&... members) { return rule(std::move(members)..., more...); },
                    upstream);
}

template <typename Value, typename Rule>
CustomCall MakeCustomCall(const Value& value, Rule rule) {
  constexpr bool kTakesVariables =
      requires(std::vector<Variable> all) { CallRule(rule, value, all); };
  auto erased = [value, shared = std::make_shared<Rule>(std::move(rule))](
                    std::vector<Tensor> gradients, const auto& variables) -> CustomCall::Gradients {
    Value upstream = PackGradients(value, std::move(gradients));
    if constexpr (kTakesVariables) {
      const auto [of_inputs, of_variables] = CallRule(*shared, std::move(upstream), variables);
      return {WatchablesOf(of_inputs), of_variables};
    } else {
      return {WatchablesOf(CallRule(*shared, std::move(upstream)))};
    }
  };
  return {WatchablesOf(value), kTakesVariables, std::move(erased)};
}

}  // namespace internal

// What tf::custom_gradient returns.
template <typename F>
class CustomGradient {
 public:
  CustomGradient(F f, SourceLocation location) : f_(std::move(f)), location_(location) {}

  template <typename... Given>
  auto operator()(const Given&... given) const {
    using namespace internal;
    using Arguments = MapLeaves<std::tuple<Given...>, WithTensors>;
    using Returned = decltype(std::apply(f_, std::declval<Arguments>()));
    using Value = MapLeaves<std::tuple_element_t<0, Returned>, WithTensors>;

    std::vector<Watchable> inputs;
    const auto read = [](const auto& leaf) -> Tensor { return leaf; };
    const auto collect = [&](const auto& leaf) { return inputs.emplace_back(read(leaf)).tensor; };
    Arguments arguments = Rebuild<Arguments>(std::tie(given...), collect);
    std::optional<Value> value;
    const auto body = [&] {
      auto [result, rule] = std::apply(f_, std::move(arguments));
      return MakeCustomCall(value.emplace(Rebuild<Value>(result, read)), std::move(rule));
    };
    std::vector<Tensor> results = ApplyCustomGradient(inputs, body, location_);
    return PackGradients(*value, std::move(results));
  }

 private:
  F f_;
  SourceLocation location_;
};

// `f` returns a pair: its value, and a rule that maps the gradient of that value to one gradient,
// or None, for each tensor among the arguments. Tapes use the rule in place of the ops of `f`.
//
//   const auto log1pexp = tf::custom_gradient([](tf::Tensor x) {
//     const tf::Tensor e = tf::exp(x);
//     return std::pair(tf::math::log(1 + e), [e](tf::Tensor dy) { return dy * (1 - 1 / (1 + e));
//     });
//   });
//
// If `f` uses trainable variables, the rule takes a `const std::vector<tf::Variable>&` as well, and
// returns a pair whose second member is a vector with a gradient for each of them.
//
// The rule runs after `f` has returned, so it must capture by value. In a trace it is traced at
// once, whether or not a gradient will be taken.
template <typename F>
CustomGradient<F> custom_gradient(F f, SourceLocation location = SourceLocation::Here()) {
  return CustomGradient<F>(std::move(f), location);
}

}  // namespace tracefn
