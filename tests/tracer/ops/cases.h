// Checks an expression of op functions in every way that it can run.
//
//   const Inputs in = {"float32 [1 -2]"};
//   EXPECT_GIVES(in, tf::abs(x), "float32 [1 2]");
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "tracefn/tracefn.h"

namespace tf = tracefn;

namespace tracefn::test {

// What an expression calls x, y and z, as Parse reads them.
struct Inputs {
  std::string_view x = "int32 0";
  std::string_view y = "int32 0";
  std::string_view z = "int32 0";
  bool needs_rank = false;

  Inputs WithRank() const { return {x, y, z, true}; }
};

using Expression = Tensor (*)(const Tensor& x, const Tensor& y, const Tensor& z);

// Eagerly, and traced for the inputs' shapes, for open dimensions and for unknown ranks.
testing::AssertionResult Gives(const Inputs& inputs, Expression expression,
                               std::string_view expected);

// Eagerly and traced, with an error that holds `text` and names the test's own file.
testing::AssertionResult Fails(const Inputs& inputs, Expression expression, std::string_view text,
                               SourceLocation test = SourceLocation::Here());

// "add/y:Const add:AddV2": the traced nodes between the placeholders and the result's Identity.
std::string NodesOf(const Inputs& inputs, Expression expression);

}  // namespace tracefn::test

#define EXPRESSION(...)                                                          \
  []([[maybe_unused]] const tf::Tensor& x, [[maybe_unused]] const tf::Tensor& y, \
     [[maybe_unused]] const tf::Tensor& z) -> tf::Tensor { return __VA_ARGS__; }

#define EXPECT_GIVES(inputs, expression, expected) \
  EXPECT_TRUE(tf::test::Gives(inputs, EXPRESSION(expression), expected))
#define EXPECT_FAILS(inputs, expression, text) \
  EXPECT_TRUE(tf::test::Fails(inputs, EXPRESSION(expression), text))
#define EXPECT_NODES(inputs, expression, nodes) \
  EXPECT_EQ(tf::test::NodesOf(inputs, EXPRESSION(expression)), nodes)
