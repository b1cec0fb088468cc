// What each op means, and the dtypes that have no vector kernels.
#include <gtest/gtest.h>

#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

Array Cast(const Array& x, DType to) { return RunEager(kCast, {{"DstT", to}}, {&x, 1}).value()[0]; }

// Every op of inputs of one type, on every dtype that it allows, agrees with itself on float64.
TEST(Elementwise, DTypesAgreeWithFloat64) {
  const Array fractions[] = {Parse("float64 [0.25, -0.5, 1.5, 0, 7]"),
                             Parse("float64 [2, 3, 1.5, -1, 0.5]")};
  const Array integers[] = {Parse("float64 [1, 2, 4, 6, 8]"), Parse("float64 [1, 2, 1, 2, 2]")};
  int compared = 0;
  for (const OpDef* op : ElementwiseOps()) {
    const Signature& signature = op->signature();
    const int type = signature.inputs[0].type_attr;
    if (type < 0 || op == &kCast || op == &kBiasAdd || op == &kAddN || op == &kClipByValue)
      continue;
    const DTypeSet allowed = signature.attrs[type].allowed;
    if (!allowed.contains(DType::kFloat64)) continue;
    for (int code = 0; code < 32; ++code) {
      const auto dtype = static_cast<DType>(code);
      if (!allowed.contains(dtype) || !kNumberTypes.contains(dtype)) continue;
      SCOPED_TRACE(fmt::format("{} on {}", op->name, NameOf(dtype)));
      std::vector<Array> wide = {fractions[0], fractions[1]};
      // Positive, since a complex root or logarithm of the others differs from the real one.
      if ((kIntegerTypes | kComplexTypes).contains(dtype)) wide = {integers[0], integers[1]};
      wide.resize(signature.inputs.size());
      std::vector<Array> inputs;
      for (const Array& input : wide) inputs.push_back(Cast(input, dtype));
      const Array actual = RunEager(*op, {}, inputs).value()[0];
      const Array expected = Cast(RunEager(*op, {}, wide).value()[0], actual.dtype());
      const double relative = dtype == DType::kBFloat16  ? 8e-3
                              : dtype == DType::kFloat16 ? 1e-3
                                                         : 1e-6;
      EXPECT_TRUE(Matches(actual, expected, {relative}));
      ++compared;
    }
  }
  EXPECT_GT(compared, 400);
}

TEST(Elementwise, EachOpComputesItsOwnFunction) {
  const std::pair<const char*, double> kAtOneHalf[] = {{"Abs", 0.5},
                                                       {"Acos", 1.04719755},
                                                       {"Asin", 0.52359878},
                                                       {"Asinh", 0.48121183},
                                                       {"Atan", 0.46364761},
                                                       {"Atanh", 0.54930614},
                                                       {"Ceil", 1},
                                                       {"Cos", 0.87758256},
                                                       {"Cosh", 1.12762597},
                                                       {"Erf", 0.52049988},
                                                       {"Erfc", 0.47950012},
                                                       {"Exp", 1.64872127},
                                                       {"Expm1", 0.64872127},
                                                       {"Floor", 0},
                                                       {"Inv", 2},
                                                       {"Log", -0.69314718},
                                                       {"Log1p", 0.40546511},
                                                       {"Neg", -0.5},
                                                       {"Reciprocal", 2},
                                                       {"Rint", 0},
                                                       {"Round", 0},
                                                       {"Rsqrt", 1.41421356},
                                                       {"Selu", 0.52535049},
                                                       {"Sigmoid", 0.62245933},
                                                       {"Sign", 1},
                                                       {"Sin", 0.47942554},
                                                       {"Sinh", 0.52109531},
                                                       {"Softplus", 0.97407698},
                                                       {"Softsign", 0.33333333},
                                                       {"Sqrt", 0.70710678},
                                                       {"Square", 0.25},
                                                       {"Tan", 0.54630249},
                                                       {"Tanh", 0.46211716}};
  for (const auto& [op, expected] : kAtOneHalf) {
    ExpectOp(op, {}, {MakeScalar(0.5)}, {MakeScalar(expected)}, {.absolute = 1e-8});
  }
  ExpectCases({
      {"Acosh", {"float32 [1, 2, 0]"}, Gives({"float32 [0, 1.3169579, nan]"}, {1e-6})},
      {"Atan2",
       {"float32 [1, 0]", "float32 [0, -1]"},
       Gives({"float32 [1.5707963, 3.1415927]"}, {1e-6})},
      {"Elu", {"float32 [-1, 2]"}, Gives({"float32 [-0.63212055, 2]"}, {1e-6})},
      {"Relu", {"float32 [-1, 7, nan]"}, Gives({"float32 [0, 7, nan]"})},
      {"Relu6", {"float32 [-1, 7, nan]"}, Gives({"float32 [0, 6, nan]"})},
      {"LeakyRelu", {"float32 [-5, 3]"}, Gives({"float32 [-1, 3]"})},
      {"LeakyRelu", {"float16 [-5, 3]"}, Gives({"float16 [-10, 3]"}), {{"alpha", 2.F}}},
      {"IsFinite", {"float32 [1, inf, nan]"}, Gives({"bool [true, false, false]"})},
      {"IsInf", {"float32 [1, -inf, nan]"}, Gives({"bool [false, true, false]"})},
      {"IsNan", {"float32 [1, inf, nan]"}, Gives({"bool [false, false, true]"})},
      {"DivNoNan", {"float32 [nan, 1]", "float32 [0, 2]"}, Gives({"float32 [0, 0.5]"})},
      {"MulNoNan", {"float32 [inf, 0]", "float32 [0, inf]"}, Gives({"float32 [0, nan]"})},
      {"Maximum", {"float64 [nan, 1, 1]", "float64 [1, nan, 2]"}, Gives({"float64 [nan, nan, 2]"})},
      {"Minimum", {"float64 [nan, 1, 1]", "float64 [1, nan, 2]"}, Gives({"float64 [nan, nan, 1]"})},
      {"RealDiv", {"float32 [5, 1]", "float32 [3, 0]"}, Gives({"float32 [1.6666666, inf]"})},
      {"SquaredDifference", {"int32 [1, 7]", "int32 4"}, Gives({"int32 [9, 9]"})},
  });
}

TEST(Elementwise, IntegerDivision) {
  const std::string x = "int32 [-7, 7, -7, 6, -2147483648]";
  const std::string y = "int32 [2, -2, -2, -3, -1]";
  ExpectCases({
      {"FloorDiv", {x, y}, Gives({"int32 [-4, -4, 3, -2, -2147483648]"})},
      {"FloorMod", {x, y}, Gives({"int32 [1, -1, -1, 0, 0]"})},
      {"Div", {x, y}, Gives({"int32 [-3, -3, 3, -2, -2147483648]"})},
      {"TruncateDiv", {x, y}, Gives({"int32 [-3, -3, 3, -2, -2147483648]"})},
      {"Mod", {x, y}, Gives({"int32 [-1, 1, -1, 0, 0]"})},
      {"TruncateMod", {x, y}, Gives({"int32 [-1, 1, -1, 0, 0]"})},
      {"FloorDiv",
       {"int64 -9223372036854775808", "int64 -1"},
       Gives({"int64 -9223372036854775808"})},
      {"FloorDiv", {"uint32 7", "uint32 4294967295"}, Gives({"uint32 0"})},
      {"FloorDiv", {"int32(0) []", "int32 0"}, Gives({"int32(0) []"})},
  });
  for (const char* op : {"Div", "FloorDiv", "FloorMod", "Mod", "TruncateDiv", "TruncateMod"}) {
    ExpectCases({{op, {"int8 [1, 2]", "int8 [1, 0]"}, Fails("Integer division by zero")}});
  }
}

TEST(Elementwise, IntegersWrap) {
  ExpectCases({
      {"AddV2", {"uint8 200", "uint8 200"}, Gives({"uint8 144"})},
      {"Sub", {"int32 -2147483648", "int32 1"}, Gives({"int32 2147483647"})},
      {"Mul", {"uint16 65535", "uint16 65535"}, Gives({"uint16 1"})},
      {"Abs", {"int32 [-2147483648, -3]"}, Gives({"int32 [-2147483648, 3]"})},
      {"Neg", {"int8 [-128, 3]"}, Gives({"int8 [-128, -3]"})},
      {"Sign", {"int64 [-9, 0, 9]"}, Gives({"int64 [-1, 0, 1]"})},
      {"Pow", {"int32 [0, -3, 3]", "int32 [0, 3, 21]"}, Gives({"int32 [1, -27, 1870418611]"})},
      {"Pow", {"int32 2", "int32 [1, -1]"}, Fails("Integers to negative integer powers")},
  });
}

TEST(Elementwise, BitsAndBools) {
  const std::string p = "bool [false, false, true, true]";
  const std::string q = "bool [false, true, false, true]";
  ExpectCases({
      {"BitwiseAnd", {"int8 [12, -1]", "int8 10"}, Gives({"int8 [8, 10]"})},
      {"BitwiseOr", {"uint16 12", "uint16 10"}, Gives({"uint16 14"})},
      {"BitwiseXor", {"int64 12", "int64 10"}, Gives({"int64 6"})},
      {"Invert", {"int32 [0, 5]"}, Gives({"int32 [-1, -6]"})},
      {"LeftShift",
       {"int32 [1, 1, -1]", "int32 [-1, 40, 3]"},
       Gives({"int32 [1, -2147483648, -8]"})},
      {"RightShift", {"int32 [-8, -8, 8]", "int32 [-1, 40, 2]"}, Gives({"int32 [-8, -1, 2]"})},
      {"LogicalAnd", {p, q}, Gives({"bool [false, false, false, true]"})},
      {"LogicalOr", {p, q}, Gives({"bool [false, true, true, true]"})},
      {"LogicalNot", {p}, Gives({"bool [true, true, false, false]"})},
      {"NotEqual", {p, q}, Gives({"bool [false, true, true, false]"})},
      {"AddV2", {p, q}, Fails("bool")},
      {"Sqrt", {"int32 4"}, Fails("int32")},
  });
}

TEST(Elementwise, Comparisons) {
  const Attrs lenient = {{"incompatible_shape_error", false}};
  const std::string x = "int32 [-1, 2, 3]";
  ExpectCases({
      {"Less", {x, "int32 2"}, Gives({"bool [true, false, false]"})},
      {"LessEqual", {x, "int32 2"}, Gives({"bool [true, true, false]"})},
      {"Greater", {x, "int32 2"}, Gives({"bool [false, false, true]"})},
      {"GreaterEqual", {x, "int32 2"}, Gives({"bool [false, true, true]"})},
      {"Equal", {x, "int32 [2]"}, Gives({"bool [false, true, false]"}), lenient},
      {"Equal", {x, "int32 [1, 2]"}, Gives({"bool false"}), lenient},
      {"NotEqual", {x, "int32(0) []"}, Gives({"bool true"}), lenient},
      {"Equal", {x, "int32 [1, 2]"}, Fails("[3] vs. [2]")},
  });
}

TEST(Elementwise, Strings) {
  ExpectCases({
      {"AddV2",
       {"string [['a'], ['b'], ['c'], ['']]", "string ['x', 'y']"},
       Gives({"string [['ax', 'ay'], ['bx', 'by'], ['cx', 'cy'], ['x', 'y']]"})},
      {"Equal", {"string ['a', 'b']", "string 'b'"}, Gives({"bool [false, true]"})},
      {"SelectV2",
       {"bool [true, false]", "string 'a'", "string ['b', 'c']"},
       Gives({"string ['a', 'c']"})},
  });
}

TEST(Elementwise, ComplexArithmetic) {
  using C = std::complex<float>;
  const Array x = MakeScalar(C(1, 2));
  const Array y = MakeScalar(C(3, -4));
  ExpectOp("Mul", {}, {x, y}, {MakeScalar(C(11, 2))});
  ExpectOp("RealDiv", {}, {x, y}, {MakeScalar(C(-0.2F, 0.4F))}, {1e-6});
  ExpectOp("Reciprocal", {}, {x}, {MakeScalar(C(0.2F, -0.4F))}, {1e-6});
  ExpectOp("Equal", {}, {x, MakeScalar(C(1, 3))}, {MakeScalar(false)});
}

TEST(AddN, Cases) {
  ExpectCases({
      {"AddN", {"int32 [1, 2]"}, Gives({"int32 [1, 2]"})},
      {"AddN", {"float32 1", "float32 1e8", "float32 -1e8"}, Gives({"float32 0"})},
      {"AddN",
       {"float32 [1]", "float32 [1]", "float32 [1, 2]"},
       Fails("Input 0: [1] != input 2: [2]")},
  });
}

TEST(AddN, AndClipCoverLongInputs) {
  const Shape shape = {100003};
  const Array a = RandomArray(DType::kFloat32, shape, 1);
  const Array b = RandomArray(DType::kFloat32, shape, 2);
  Array sum(DType::kFloat32, shape);
  Array clipped(DType::kFloat32, shape);
  for (int64_t i = 0; i < a.size(); ++i) {
    const float x = a.elements<float>()[i];
    const float y = b.elements<float>()[i];
    sum.mutable_elements<float>()[i] = x + y + x;
    clipped.mutable_elements<float>()[i] = std::max(std::min(x, 0.5F), y);
  }
  ExpectOp("AddN", {}, {a, b, a}, {sum});
  ExpectOp("ClipByValue", {}, {a, b, MakeScalar(0.5F)}, {clipped});
}

TEST(BiasAdd, Cases) {
  const Attrs nchw = {{"data_format", "NCHW"}};
  const std::string x = "float32 [[[1, 2], [3, 4]]]";
  ExpectCases({
      {"BiasAdd", {x, "float32 [10, 20]"}, Gives({"float32 [[[11, 22], [13, 24]]]"})},
      {"BiasAdd", {x, "float32 [10, 20]"}, Gives({"float32 [[[11, 12], [23, 24]]]"}), nchw},
      {"BiasAdd",
       {"int32 [[1, 2], [3, 4]]", "int32 [10, 20]"},
       Gives({"int32 [[11, 22], [13, 24]]"}),
       nchw},
      {"BiasAdd", {x, "float32 [1]"}, Fails("[1] vs. [1,2,2]")},
      {"BiasAdd", {"float32 [1]", "float32 [1]"}, Fails("value")},
      {"BiasAdd", {x, "float32 1"}, Fails("bias")},
      {"BiasAdd", {x, "float32 [1, 2]"}, Fails("'WHCN'"), {{"data_format", "WHCN"}}},
  });
}

TEST(ClipByValue, Cases) {
  ExpectCases({
      {"ClipByValue",
       {"float32 [nan, 1, 5, 9]", "float32 2", "float32 6"},
       Gives({"float32 [nan, 2, 5, 6]"})},
      {"ClipByValue", {"int32 [1, 9]", "int32 6", "int32 [4, 8]"}, Gives({"int32 [6, 8]"})},
      {"ClipByValue", {"int32 [[1, 9]]", "int32 [0, 0]", "int32 4"}, Fails("same shape as input")},
  });
}

TEST(Select, Cases) {
  const std::string t = "int32 [[1, 2], [3, 4]]";
  const std::string e = "int32 [[5, 6], [7, 8]]";
  ExpectCases({
      {"Select", {"bool false", t, e}, Gives({e})},
      {"Select", {"bool [true, false]", t, e}, Gives({"int32 [[1, 2], [7, 8]]"})},
      {"SelectV2", {"bool [true, false]", t, e}, Gives({"int32 [[1, 6], [3, 8]]"})},
      {"Select", {"bool [[true, false], [false, true]]", t, e}, Gives({"int32 [[1, 6], [7, 4]]"})},
      {"Select", {"bool [true]", t, e}, Fails("[1] vs. [2,2]")},
      {"Select", {"bool [true]", "int32 1", "int32 2"}, Fails("[1] vs. []")},
      {"Select", {"bool [[true, false]]", t, e}, Fails("[1,2] vs. [2,2]")},
      {"Select", {"bool true", t, "int32 [1, 2]"}, Fails("'then' and 'else'")},
  });
}

}  // namespace
}  // namespace tracefn::internal
