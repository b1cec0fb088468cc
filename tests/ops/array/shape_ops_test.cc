#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

TEST(ShapeOps, Report) {
  ExpectCases({
      {"Shape", {"float32(2,0,3) []"}, Gives({"int32 [2 0 3]"})},
      {"Shape", {"string 'a'"}, Gives({"int64(0) []"}), {{"out_type", DType::kInt64}}},
      {"ShapeN", {"int32 [[1 2]]", "int32 7"}, Gives({"int32 [1 2]", "int32(0) []"})},
      {"Size", {"bool [[true false]]"}, Gives({"int32 2"})},
      {"Size", {"float32 1"}, Gives({"int64 1"}), {{"out_type", DType::kInt64}}},
      {"Rank", {"int32 [[1 2]]"}, Gives({"int32 2"})},
      {"Shape", {"float32(0,3000000000) []"}, Fails("3000000000, a size of shape")},
      {"BroadcastArgs", {"int64 [2 1 0]", "int64 [3 1]"}, Gives({"int64 [2 3 0]"})},
      {"BroadcastArgs", {"int32 [2]", "int32 [3]"}, Fails("Incompatible shapes: [2] vs. [3]")},
      {"BroadcastArgs", {"int32 [-2]", "int32 [1]"}, Fails("-2")},
  });
}

TEST(ShapeOps, HandOn) {
  ExpectCases({
      {"EnsureShape", {"int32 [[1 2]]"}, Gives({"int32 [[1 2]]"}), {{"shape", Shape{kUnknown, 2}}}},
      {"EnsureShape",
       {"int32 [1 2]"},
       Fails("not compatible with expected shape [3]"),
       {{"shape", Shape{3}}}},
      {"Snapshot", {"string ['a']"}, Gives({"string ['a']"})},
      {"StopGradient", {"float32 [1]"}, Gives({"float32 [1]"})},
      {"PreventGradient", {"float32 [1]"}, Gives({"float32 [1]"})},
  });
}

TEST(ShapeOps, BroadcastGradientArgsNamesTheRepeatedAxes) {
  const std::string op = "BroadcastGradientArgs";
  ExpectCases({{op, {"int32 [2, 1, 1]", "int32 [3, 1]"}, Gives({"int32 [1, 2]", "int32 [0, 2]"})},
               {op, {"int64 [1, 3]", "int64 [1, 3]"}, Gives({"int64 []", "int64 []"})},
               {op, {"int32 []", "int32 [4]"}, Gives({"int32 [0]", "int32 []"})},
               {op, {"int32 [2]", "int32 [3]"}, Fails("[2]")}});
}

}  // namespace
}  // namespace tracefn::internal
