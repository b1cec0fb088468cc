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

TEST(Bincount, OfRaggedRows) {
  const auto count = [](const char* splits, const char* weights, Outcome outcome,
                        bool binary = false) {
    return OpCase{"RaggedBincount",
                  {splits, "int32 [1 1 7 0]", "int32 2", weights},
                  std::move(outcome),
                  {{"binary_output", binary}}};
  };
  const char* const none = "int64(0) []";
  ExpectCases({
      count("int64 [0 3 3 4]", none, Gives({"int64 [[0 2] [0 0] [1 0]]"})),
      count("int64 [0 3 4]", none, Gives({"int64 [[0 1] [1 0]]"}), true),
      count("int64 [0 4]", "float32 [1 2 3 4]", Gives({"float32 [[4 3]]"})),
      count("int64 [0 4]", "float32 [1]", Fails("weights must be empty or")),
      count("int64 [0 9]", none, Fails("9")),
      count("int64 [0 9 4]", none, Fails("9")),
      count("int64 [-1 4]", none, Fails("-1")),
  });
}

TEST(Bincount, OfSparseRows) {
  const auto count = [](const char* indices, const char* shape, Outcome outcome) {
    return OpCase{"SparseBincount",
                  {indices, "int64 [1 0 1]", shape, "int64 2", "float64 [1 2 4]"},
                  std::move(outcome)};
  };
  const char* const matrix = "int64 [[2 0] [0 1] [2 3]]";
  ExpectCases({
      count(matrix, "int64 [3 4]", Gives({"float64 [[2 0] [0 0] [0 5]]"})),
      count("int64 [[0] [2] [5]]", "int64 [6]", Gives({"float64 [2 5]"})),
      count(matrix, "int64 [2 4]", Fails("indices[0] = [2,0]")),
      count(matrix, "int64 [-3 4]", Fails("-3")),
      count("int64 [[0 0 0] [0 0 1] [0 0 2]]", "int64 [1 1 3]", Fails("rank 1 or 2")),
  });
}

}  // namespace
}  // namespace tracefn::internal
