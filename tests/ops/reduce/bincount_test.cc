#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

TEST(Bincount, Cases) {
  const std::string x = "int32 [[1, 1], [5, 0]]";
  const std::string weights = "float32 [[1, 2], [3, 4]]";
  const std::string none = "int64(0) []";
  ExpectCases({
      {"Bincount", {x, "int32 3", none}, Gives({"int64 [1, 2, 0]"})},
      {"Bincount", {x, "int32 3", weights}, Gives({"float32 [4, 3, 0]"})},
      {"Bincount", {"int32(0) []", "int32 2", none}, Gives({"int64 [0, 0]"})},
      {"DenseBincount", {x, "int32 3", weights}, Gives({"float32 [[0, 3, 0], [4, 0, 0]]"})},
      {"DenseBincount",
       {x, "int32 2", weights},
       Gives({"float32 [[0, 1], [1, 0]]"}),
       {{"binary_output", true}}},
      {"DenseBincount", {"int64 [0, 0]", "int64 1", "int32 [-7, 2]"}, Gives({"int32 [-5]"})},
      {"DenseBincount", {"int32 1", "int32 2", none}, Gives({"int64 [0, 1]"})},
      {"Bincount", {"int32 [1, -4]", "int32 3", none}, Fails("element 1 is -4")},
      {"Bincount", {x, "int32 -3", none}, Fails("size (-3) must be non-negative")},
      {"Bincount", {x, "int32 3", "float32 [1]"}, Fails("weights must be empty or")},
      {"DenseBincount", {"int32 [[[1]]]", "int32 3", none}, Fails("at most rank 2")},
  });
}

}  // namespace
}  // namespace tracefn::internal
