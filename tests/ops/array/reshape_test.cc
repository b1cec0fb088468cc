#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

TEST(Reshape, Cases) {
  const std::string six = "int32 [1 2 3 4 5 6]";
  ExpectCases({
      {"Reshape", {six, "int64 [2 -1]"}, Gives({"int32 [[1 2 3] [4 5 6]]"})},
      {"Reshape", {"string ['a']", "int32(0) []"}, Gives({"string 'a'"})},
      {"Reshape", {"int32 [[1] [2]]", "int32 -1"}, Gives({"int32 [1 2]"})},
      {"Reshape", {"int32(0,6) []", "int32 [-1 4]"}, Gives({"int32(0,4) []"})},
      {"Reshape", {"int32(0,6) []", "int32 [0 -1 2]"}, Gives({"int32(0,3,2) []"})},
      {"Reshape", {"int32(0,6) []", "int32 [0 0 -1]"}, Gives({"int32(0,0,6) []"})},
      {"Reshape", {six, "int32 [4]"}, Fails("6 values (shape [6]), but the requested shape has 4")},
      {"Reshape", {six, "int32 [4 -1]"}, Fails("requires a multiple of 4")},
      {"Reshape", {six, "int32 [0 -1]"}, Fails("the requested shape has 0")},
      {"Reshape", {six, "int32 [-1 -1]"}, Fails("Only one input size may be -1")},
      {"Reshape", {six, "int32 [-2 -3]"}, Fails("Size 0 must be non-negative, not -2")},
      {"Reshape", {six, "int32 [[2 3]]"}, Fails("must be a vector")},
      {"Reshape", {six, "int64 [4294967296 4294967296 6]"}, Fails("too many elements")},
  });
}

TEST(ExpandDims, Cases) {
  ExpectCases({
      {"ExpandDims", {"int32 [1 2]", "int32 0"}, Gives({"int32 [[1 2]]"})},
      {"ExpandDims", {"int32 [1 2]", "int64 [-1]"}, Gives({"int32 [[1] [2]]"})},
      {"ExpandDims", {"int32 [1 2]", "int32 2"}, Fails("dim = 2 is not in [-2, 2)")},
      {"ExpandDims", {"int32 [1 2]", "int32 [0 1]"}, Fails("dim must be a scalar")},
  });
}

TEST(Squeeze, Cases) {
  const std::string x = "int32(1,2,1) [1 2]";
  ExpectCases({
      {"Squeeze", {x}, Gives({"int32 [1 2]"})},
      {"Squeeze", {x}, Gives({"int32 [[1 2]]"}), {{"squeeze_dims", Ints{-1, 2}}}},
      {"Squeeze", {x}, Fails("expected a dimension of 1, got 2"), {{"squeeze_dims", Ints{1}}}},
      {"Squeeze", {x}, Fails("3 is not in [-3, 3)"), {{"squeeze_dims", Ints{3}}}},
  });
}

TEST(Bitcast, Cases) {
  const auto to = [](DType dtype, const char* input, Outcome outcome) {
    return OpCase{"Bitcast", {input}, std::move(outcome), {{"type", dtype}}};
  };
  ExpectCases({
      to(DType::kInt32, "float32 [1 -0.0]", Gives({"int32 [1065353216 -2147483648]"})),
      to(DType::kUInt8, "int16 [258 -1]", Gives({"uint8 [[2 1] [255 255]]"})),
      to(DType::kInt16, "uint8 [2 1]", Gives({"int16 258"})),
      to(DType::kInt32, "uint8 [2 1]", Fails("the last dimension must be 4")),
      to(DType::kInt32, "uint8 2", Fails("the last dimension must be 4")),
  });
}

}  // namespace
}  // namespace tracefn::internal
