// Checks what an expression of ragged and sparse tensors prints, eagerly and traced.
#pragma once

#include <functional>
#include <string>

#include "tracefn/tests/tracer/helpers.h"

namespace tf = tracefn;

namespace tracefn::test {

// What an expression gives, of whichever kind.
struct AnyValue {
  AnyValue(const Tensor& dense) : rows(dense) {}
  AnyValue(const MaybeRagged& value) : rows(value) {}
  AnyValue(const SparseTensor& value) : entries(value) {}

  std::string Text() const { return entries.has_value() ? to_string(entries) : to_string(rows); }

  MaybeRagged rows;
  SparseTensor entries;
  TRACEFN_STRUCT(rows, entries);
};

using Expression = std::function<AnyValue(const MaybeRagged& x, const MaybeRagged& y)>;

struct Arguments {
  Arguments() = default;
  Arguments(const internal::RaggedOperand& first, const internal::RaggedOperand& second = 0)
      : x(first.Get()), y(second.Get()) {}

  MaybeRagged x = MaybeRagged(constant(0));
  MaybeRagged y = MaybeRagged(constant(0));
};

// Eagerly, traced for the arguments' own shapes, and traced with every dimension open. What it
// prints, or the class and the message of its error, must hold `expected`, or with `whole` be it.
testing::AssertionResult Shows(const Arguments& arguments, const Expression& expression,
                               const std::string& expected, bool whole);

}  // namespace tracefn::test

#define RAGGED_EXPRESSION(...)                   \
  [&]([[maybe_unused]] const tf::MaybeRagged& x, \
      [[maybe_unused]] const tf::MaybeRagged& y) -> tf::test::AnyValue { return __VA_ARGS__; }

#define EXPECT_PRINTS(arguments, expression, text) \
  EXPECT_TRUE(tf::test::Shows(arguments, RAGGED_EXPRESSION(expression), text, true))
// `rows` is the text within `<tf.RaggedTensor ...>`.
#define EXPECT_ROWS(arguments, expression, rows)                        \
  EXPECT_TRUE(tf::test::Shows(arguments, RAGGED_EXPRESSION(expression), \
                              std::string("<tf.RaggedTensor ") + (rows) + ">", true))
#define EXPECT_SHOWS(arguments, expression, text) \
  EXPECT_TRUE(tf::test::Shows(arguments, RAGGED_EXPRESSION(expression), text, false))
