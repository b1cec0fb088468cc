#include <gtest/gtest.h>

#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

using enum DType;

OpCase Casts(std::string from, std::string to, bool truncate = false) {
  const DType dtype = Parse(to).dtype();
  return {
      "Cast", {std::move(from)}, Gives({std::move(to)}), {{"DstT", dtype}, {"Truncate", truncate}}};
}

TEST(Cast, EveryPairOfRealDTypes) {
  const auto spell = [](DType dtype) { return fmt::format("{} [0, 1, 100]", NameOf(dtype)); };
  for (int from = 0; from < 32; ++from) {
    if (!kRealTypes.contains(DType(from))) continue;
    ExpectCases({Casts(spell(DType(from)), "bool [false, true, true]"),
                 Casts("bool [false, true]", fmt::format("{} [0, 1]", NameOf(DType(from))))});
    for (int to = 0; to < 32; ++to) {
      if (kRealTypes.contains(DType(to)))
        ExpectCases({Casts(spell(DType(from)), spell(DType(to)))});
    }
  }
}

TEST(Cast, ValuesOutOfRangeAreTensorFlows) {
  const std::string x = "float32 [nan, -inf, 3e10, 300, -1.5]";
  ForEachSimdTarget([&] {
    ExpectCases({
        Casts(x, "int32 [-2147483648, -2147483648, -2147483648, 300, -1]"),
        Casts(x, "uint8 [0, 0, 0, 44, 255]"),
        Casts(x, "bool [true, true, true, true, true]"),
        Casts("float64 [nan, 3e10]", "int64 [-9223372036854775808, 30000000000]"),
        Casts("float64 [3e9, -1]", "uint32 [3000000000, 4294967295]"),
        Casts("float64 1e19", "uint64 10000000000000000000"),
        Casts("int64 [4294967297, -1]", "int32 [1, -1]"),
        Casts("int32 [16777217, -5]", "float32 [16777216, -5]"),
        Casts("uint8 [255, 128]", "float32 [255, 128]"),
        Casts("float32 1e6", "float16 inf"),
    });
  });
}

TEST(Cast, TruncateRoundsTowardZero) {
  ExpectCases({Casts("float32 [1.999, nan]", "bfloat16 [2, nan]"),
               Casts("float32 [1.999, nan]", "bfloat16 [1.9921875, nan]", true),
               Casts("float64 -1.9999", "float16 -1.9990234375", true),
               Casts("float64 0.1", "float32 0.099999994", true)});
}

TEST(Cast, ComplexNumbersGiveTheirRealPart) {
  const Array z = MakeScalar(std::complex<float>(0, 2));
  ExpectOp("Cast", {{"DstT", kBool}}, {z}, {MakeScalar(false)});
  ExpectOp("Cast", {{"DstT", kComplex128}}, {z}, {MakeScalar(std::complex<double>(0, 2))});
  ExpectOp("Cast", {{"DstT", kComplex64}}, {MakeScalar(3)}, {MakeScalar(std::complex<float>(3))});
}

TEST(Cast, RefusesStrings) {
  ExpectOpFails("Cast", {{"DstT", kString}}, {Parse("int32 1")}, "Cast int32 to string");
}

TEST(Cast, ToTheSameDTypeIsDropped) {
  GraphBuilder g;
  const std::string cast = g.Op("Cast", {g.Input(Parse("int32 [1, 2]"))}, {{"DstT", kInt32}});
  const std::string y = g.Op("Neg", {cast});
  EXPECT_EQ(g.OptimizedOps({y}), std::vector<std::string>{"Neg"});
  EXPECT_TRUE(g.PlanAgrees({y}));
}

TEST(Cast, KeepsTheSymbolsOfAShape) {
  GraphBuilder g;
  const std::string x = g.Input(RandomArray(kFloat32, {2, 3}, 1), {kUnknown, 3});
  const std::string dims = g.Op("Cast", {g.Op("Shape", {x})}, {{"DstT", kInt64}});
  const std::string filled = g.Op("Fill", {dims, g.Constant(Parse("float32 1"))});
  const Graph graph = g.Import({x, filled}).value();
  EXPECT_TRUE(SurelyEqual(graph.results()[0].shape(), graph.results()[1].shape()));
}

}  // namespace
}  // namespace tracefn::internal
