// Checks that a computation gives the same eagerly and traced.
#pragma once

#include <functional>
#include <optional>

#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {

using Tensors = std::vector<Tensor>;
using Body = std::function<Tensors(Tensor)>;
using Values = std::vector<std::optional<std::vector<float>>>;
inline constexpr std::nullopt_t kNone = std::nullopt;

inline std::optional<std::vector<float>> Of(std::initializer_list<float> values) { return values; }

inline void ExpectValues(const Tensors& actual, const Values& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_EQ(actual[i].has_value(), expected[i].has_value()) << "result " << i;
    if (!expected[i]) continue;
    EXPECT_THAT(Floats(cast(actual[i], float32)),
                testing::Pointwise(testing::FloatEq(), *expected[i]))
        << "result " << i;
  }
}

// Eagerly, traced, and traced with an unknown rank.
inline void ExpectBothWays(const Body& body, const Operand& given, const Values& expected) {
  const Tensor x = convert_to_tensor(given);
  const std::pair<const char*, Body> ways[] = {
      {"eager", body},
      {"traced", Function<Tensors(Tensor)>(body)},
      {"open",
       Function<Tensors(Tensor)>(body, {.input_signature = {TensorSpec(none, x.dtype())}})}};
  for (const auto& [name, way] : ways) {
    SCOPED_TRACE(fmt::format("{}, line {}", name, given.location().line));
    ExpectValues(way(x), expected);
  }
}

template <typename E>
void ExpectBothWaysRaise(const Body& body, const Tensor& x, const std::string& text) {
  EXPECT_THAT([&] { body(x); }, Raises<E>(text));
  const Function<Tensors(Tensor)> traced(body);
  EXPECT_THAT([&] { traced(x); }, Raises<E>(text));
}

// The gradient of `f` at its argument.
inline Body Derivative(const std::function<Tensor(Tensor)>& f) {
  return [f](const Tensor& x) {
    GradientTape tape;
    tape.watch(x);
    return Tensors{tape.gradient(f(x), x)};
  };
}

// Its first and second.
inline Body TwoDerivatives(const std::function<Tensor(Tensor)>& f) {
  return [f](const Tensor& x) {
    GradientTape outer;
    outer.watch(x);
    const Tensor first = Derivative(f)(x)[0];
    return Tensors{first, outer.gradient(first, x)};
  };
}

// It has a kernel and no rule.
inline Tensor WithoutRule(const Tensor& x) {
  [[maybe_unused]] static const bool registered = [] {
    register_op(
        "Ruleless",
        [](const std::vector<TensorSpec>& inputs, const OpAttributes&) { return inputs; },
        [](const Tensors& inputs, const OpAttributes&) { return inputs; });
    return true;
  }();
  return raw_op("Ruleless", {x})[0];
}

}  // namespace tracefn::test
