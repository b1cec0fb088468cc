#include <gmock/gmock.h>

#include <memory>

#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

const Inputs kIn = {"float32 [[1 2] [3 4]]", "int32 2", "bool true"};

TEST(NodeNames, Operators) {
  EXPECT_NODES(kIn, -(x + x - x), "add:AddV2 sub:Sub Neg:Neg");
  EXPECT_NODES(kIn, x * x / x % x, "mul:Mul truediv:RealDiv mod:FloorMod");
  EXPECT_NODES(kIn, tf::math::floordiv(y, y), "floordiv:FloorDiv");
  EXPECT_NODES(kIn, ~((z & z) | z), "and:LogicalAnd or:LogicalOr LogicalNot:LogicalNot");
  EXPECT_NODES(kIn, y & y, "and/BitwiseAnd:BitwiseAnd");
  EXPECT_NODES(kIn, tf::stack({y<y, y <= y, y> y, y >= y, y == y, y != y}),
               "Less:Less LessEqual:LessEqual Greater:Greater GreaterEqual:GreaterEqual "
               "Equal:Equal NotEqual:NotEqual stack:Pack");
  EXPECT_NODES(kIn, y / y, "truediv/Cast:Cast truediv/Cast_1:Cast truediv:RealDiv");
}

TEST(NodeNames, Functions) {
  EXPECT_NODES(kIn, tf::add(tf::add(x, x) + x, x), "Add:AddV2 add_1:AddV2 Add_2:AddV2");
  EXPECT_NODES(kIn, tf::pow(tf::multiply(tf::subtract(tf::abs(x), x), x), x),
               "Abs:Abs Sub:Sub Mul:Mul Pow:Pow");
  EXPECT_NODES(kIn, tf::nn::softmax(tf::nn::relu(tf::matmul(x, x))),
               "MatMul:MatMul Relu:Relu Softmax:Softmax");
  EXPECT_NODES(kIn, tf::matmul(tf::stack({x}), x), "stack:Pack MatMul:BatchMatMulV2");
  EXPECT_NODES(kIn, tf::where(z, x, x), "SelectV2:SelectV2");
  EXPECT_NODES(kIn, tf::cast(tf::cast(x, tf::float32), tf::int32), "Cast:Cast");
  EXPECT_NODES(kIn, tf::random::uniform({2}),
               "random_uniform/shape:Const random_uniform/RandomUniform:RandomUniform");
  EXPECT_NODES(kIn, tf::identity(x, {.name = "logits"}), "logits:Identity");
}

TEST(NodeNames, LiteralOperandsComeBeforeTheirNode) {
  EXPECT_NODES(kIn, 2 * (x + 1 + 1),
               "add/y:Const add:AddV2 add_1/y:Const add_1:AddV2 mul/x:Const mul:Mul");
  EXPECT_NODES(kIn, y / 2, "truediv/y:Const truediv/Cast:Cast truediv/Cast_1:Cast truediv:RealDiv");
  EXPECT_NODES(kIn, tf::reduce_sum(x, {.axis = 1}), "Sum/reduction_indices:Const Sum:Sum");
  EXPECT_NODES(kIn, tf::argmax(x), "ArgMax/dimension:Const ArgMax:ArgMax");
  EXPECT_NODES(kIn, tf::reshape(x, {4}), "Reshape/shape:Const Reshape:Reshape");
  EXPECT_NODES(kIn, tf::reshape(x, {y, -1}),
               "Reshape/shape/1:Const Reshape/shape:Pack Reshape:Reshape");
  EXPECT_NODES(kIn, tf::concat({x, {{1, 2}}}, 0),
               "concat/values_1:Const concat/axis:Const concat:ConcatV2");
  EXPECT_NODES(kIn, tf::gather(x, {0}),
               "GatherV2/indices:Const GatherV2/axis:Const GatherV2:GatherV2");
  EXPECT_NODES(kIn, tf::transpose(x), "transpose/perm:Const transpose:Transpose");
  EXPECT_NODES(kIn, tf::range(y), "range/start:Const range/delta:Const range:Range");
  EXPECT_NODES(kIn, x[1],
               "strided_slice/stack:Const strided_slice/stack_1:Const strided_slice/stack_2:Const "
               "strided_slice:StridedSlice");
  EXPECT_NODES(kIn, tf::stack({tf::constant(1), tf::constant(2)}),
               "Const:Const Const_1:Const stack:Pack");
}

TEST(NodeNames, WhatIsKnownIsAConstant) {
  EXPECT_NODES(kIn, tf::reduce_mean(x), "Const:Const Mean:Mean");
  EXPECT_NODES(kIn, tf::shape(x), "Shape:Const");
  EXPECT_NODES(kIn, tf::zeros({2}), "zeros:Const");
  EXPECT_NODES(kIn, tf::zeros_like(x), "zeros_like:Const");
  EXPECT_NODES(kIn, tf::zeros({1000}), "zeros/shape_as_tensor:Const zeros/Const:Const zeros:Fill");
}

std::string GraphText(tf::test::Expression expression, const tf::TensorShape& shape) {
  const tf::TensorSpec spec(shape);
  return to_string(
      tf::function(expression).get_concrete_function(spec, spec, spec).graph().as_graph_def());
}

TEST(NodeNames, WhatIsOpenIsComputed) {
  using testing::HasSubstr;
  EXPECT_THAT(GraphText(EXPRESSION(tf::shape(x)), {tf::none}), HasSubstr("op: \"Shape\""));
  EXPECT_THAT(GraphText(EXPRESSION(tf::reduce_sum(x)), tf::none),
              testing::AllOf(HasSubstr("name: \"Rank\"\n  op: \"Rank\""),
                             HasSubstr("name: \"range\"\n  op: \"Range\"")));
}

// Each of these spans several ops, or has no tensor to carry its line.
TEST(SourceLines, AreTheCallers) {
  const auto expect_line = [](void (*fails)(), int line = __builtin_LINE()) {
    const auto has_line = testing::ThrowsMessage<tf::Error>(
        testing::HasSubstr(fmt::format("{}:{}]", __FILE__, line)));
    EXPECT_THAT(fails, has_line);
    EXPECT_THAT([&] { tf::function(fails)(); }, has_line);
  };
  expect_line([] { tf::constant(1) + 0.5; });
  expect_line([] { -tf::constant("a"); });
  expect_line([] { *std::make_unique<tf::Tensor>() += 1; });
  expect_line([] { tf::range(2)[5]; });
  expect_line([] { tf::zeros({-1}); });
  expect_line([] { tf::stack({}); });
  expect_line([] { tf::random::normal({-1}); });
  expect_line([] { tf::einsum("i->j", tf::range(2)); });
  expect_line([] { tf::nn::gelu("a"); });
  expect_line([] { tf::print("a", tf::Tensor()); });
  expect_line([] { tf::assert_equal(1, 2); });
}

}  // namespace
