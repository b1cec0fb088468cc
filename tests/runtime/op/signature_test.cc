#include "tracefn/runtime/op/signature.h"

#include <gmock/gmock.h>

#include "tracefn/ops/registry.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

using enum DType;
using testing::ElementsAre;

constinit const OpDef kMixed = {
    .name = "Mixed",
    .inputs = "values: N*T, axis: known Tidx, flag: bool",
    .outputs = "parts: count*T, sizes: out_type",
    .attrs =
        "N: int, T: floating|string, Tidx: index = int32, count: int, out_type: index = int64, "
        "label: bytes = 'a, b', scale: float = 0.5, dims: ints = [1 2], names: strings = []"};

absl::StatusOr<DTypes> Check(const std::vector<DType>& inputs, const Attrs& attrs = {{"count", 2}},
                             Wording wording = Wording::kGraph) {
  return CheckCall(kMixed, attrs, inputs, wording);
}

TEST(Signature, EveryRegisteredOpHasAValidOneAndItsOwnName) {
  for (const OpDef* op : AllOps().ops()) {
    EXPECT_TRUE(ParseSignature(*op).ok()) << op->name;
    EXPECT_EQ(AllOps().Find(op->name), op);
  }
  EXPECT_EQ(AllOps().Find("NoSuchOp"), nullptr);
}

TEST(Signature, SlipsInTheNotationAreNamed) {
  EXPECT_TRUE(FailsWith(ParseSignature({.name = "A", .inputs = "x: T"}).status(), "'T'"));
  EXPECT_TRUE(FailsWith(ParseSignature({.name = "A", .attrs = "n: long"}).status(), "'long'"));
  EXPECT_TRUE(FailsWith(ParseSignature({.name = "A", .attrs = "n: int = x"}).status(), "default"));
}

TEST(Signature, AShapeMayDefaultToAScalars) {
  const absl::StatusOr<Signature> signature =
      ParseSignature({.name = "A", .attrs = "s: shape = []"});
  EXPECT_TRUE(std::get<Shape>(*signature->attrs[0].default_value) == Shape());
}

TEST(CheckCall, GivesTheOutputTypes) {
  EXPECT_THAT(*Check({kString, kString, kInt64, kBool}), ElementsAre(kString, kString, kInt64));
  EXPECT_THAT(*Check({kFloat32, kInt32, kBool}, {{"count", 0}, {"out_type", kInt32}}),
              ElementsAre(kInt32));
}

TEST(CheckCall, NamesWhatIsWrong) {
  const std::vector<DType> good = {kFloat32, kInt32, kBool};
  EXPECT_TRUE(FailsWith(Check({kInt32, kBool}).status(), "at least 3 inputs"));
  EXPECT_TRUE(FailsWith(Check({kInt8, kInt32, kBool}).status(), "attr 'T' of int8"));
  EXPECT_TRUE(FailsWith(Check({kFloat32, kInt32, kInt32}).status(), "expected type of bool"));
  EXPECT_TRUE(FailsWith(Check(good, {}).status(), "lacks its attribute 'count'"));
  EXPECT_TRUE(
      FailsWith(Check(good, {{"count", true}}).status(), "'count' must be of the kind int"));
  EXPECT_TRUE(FailsWith(Check(good, {{"count", 1}, {"N", 3}}).status(), "'N' declares 3"));
  EXPECT_TRUE(FailsWith(Check(good, {{"count", int64_t{1} << 40}}).status(), "is not in [0, "));
  EXPECT_TRUE(FailsWith(Check(good, {{"count", 1}, {"T", kFloat64}}).status(), "type of float64"));
}

TEST(CheckCall, WordsAMismatchAsTensorFlowDoes) {
  const std::vector<DType> mixed = {kFloat64, kFloat32, kInt32, kBool};
  EXPECT_TRUE(FailsWith(Check(mixed).status(),
                        "Input 'values' of 'Mixed' Op has type float32 that does not match type "
                        "float64 of argument 'values'."));
  EXPECT_TRUE(FailsWith(Check(mixed, {{"count", 1}}, Wording::kEager).status(),
                        "input #1(zero-based) was expected to be a double tensor but is a float"));
}

TEST(CheckCall, ListsHaveTheLengthsThatTheirAttributesState) {
  static constinit const OpDef kUneven = {.name = "Uneven",
                                          .inputs = "a: A*string, b: B*int32, rest: T",
                                          .outputs = "of_b: B*bool, of_rest: T",
                                          .attrs = "A: int, B: int, T: types"};
  const std::vector<DType> inputs = {kInt32, kInt32, kFloat32};
  const auto check = [&](const Attrs& attrs) {
    return CheckCall(kUneven, attrs, inputs, Wording::kGraph);
  };
  const Attrs attrs = {{"A", 0}, {"B", 2}};
  EXPECT_THAT(*check(attrs), ElementsAre(kBool, kBool, kFloat32));
  EXPECT_EQ(kUneven.signature().InputAt(1, 3, attrs).name, "b");
  EXPECT_EQ(kUneven.signature().InputAt(2, 3, attrs).name, "rest");
  EXPECT_THAT(*CompleteAttrs(kUneven, attrs, inputs).Find<std::vector<DType>>("T"),
              ElementsAre(kFloat32));
  EXPECT_TRUE(FailsWith(check({{"A", 2}, {"B", 2}}).status(), "do not suit the lengths"));
  EXPECT_TRUE(FailsWith(check({{"A", -1}, {"B", 2}}).status(), "'A' declares -1"));
  EXPECT_TRUE(FailsWith(check({{"A", 0}, {"B", 2}, {"T", Ints{}}}).status(), "'T' declares 0"));
}

TEST(CompleteAttrs, WritesOutImpliedOnesAndDefaults) {
  const DType inputs[] = {kFloat32, kFloat32, kInt64, kBool};
  const Attrs expected = {{"N", 2},        {"T", kFloat32},      {"Tidx", kInt64},
                          {"count", 1},    {"out_type", kInt64}, {"label", "a, b"},
                          {"scale", 0.5F}, {"dims", Ints{1, 2}}, {"names", Ints{}}};
  EXPECT_TRUE(CompleteAttrs(kMixed, {{"count", 1}}, inputs) == expected);
}

TEST(OutputNames, GoBothWays) {
  const Attrs attrs = {{"count", 2}};
  EXPECT_EQ(NameOutput(kMixed, attrs, 1).argument, "parts");
  EXPECT_EQ(NameOutput(kMixed, attrs, 1).position, 1);
  EXPECT_EQ(NameOutput(kMixed, attrs, 2).argument, "sizes");
  EXPECT_EQ(FindOutput(kMixed, attrs, {"sizes", 0}), 2);
  EXPECT_EQ(FindOutput(kMixed, attrs, {"parts", 2}), std::nullopt);
}

}  // namespace
}  // namespace tracefn::internal
