#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

TEST(Diagonals, Cases) {
  const std::string matrix = "int8 [[1 2 3] [4 5 6] [7 8 9]]";
  const std::string band = "int32 [-1 1]";
  const auto diag = [](const char* packed, const char* k, const char* rows, const char* columns,
                       Outcome outcome) {
    return OpCase{"MatrixDiagV3", {packed, k, rows, columns, "int8 0"}, std::move(outcome)};
  };
  ExpectCases({
      {"MatrixDiagPartV3", {matrix, band, "int8 0"}, Gives({"int8 [[0 2 6] [1 5 9] [4 8 0]]"})},
      {"MatrixDiagPartV3",
       {matrix, band, "int8 -1"},
       Gives({"int8 [[2 6 -1] [1 5 9] [-1 4 8]]"}),
       {{"align", std::string("LEFT_RIGHT")}}},
      {"MatrixDiagPartV3",
       {"string(2,1,2) ['a' 'b' 'c' 'd']", "int32 1", "string ''"},
       Gives({"string [['b'] ['d']]"})},
      {"MatrixDiagPartV3", {matrix, "int32 -3", "int8 0"}, Fails("diagonal -3 is out of bounds")},
      {"MatrixDiagPartV3", {matrix, "int32 [1 0]", "int8 0"}, Fails("must not descend")},
      {"MatrixDiagPartV3", {matrix, "int32(0) []", "int8 0"}, Fails("one or two elements")},
      {"MatrixDiagPartV3", {matrix, band, "int8 0"}, Fails("'UP'"), {{"align", std::string("UP")}}},
      {"MatrixSetDiagV3",
       {matrix, "int8 [[0 0] [9 -1]]", "int32 [-2 -1]"},
       Gives({"int8 [[1 2 3] [0 5 6] [9 0 9]]"})},
      {"MatrixSetDiagV3", {matrix, "int8 [1 2]", "int32 0"}, Fails("must have shape [3]")},
      diag("int8 [1 2]", "int32 1", "int32 -1", "int32 -1",
           Gives({"int8 [[0 1 0] [0 0 2] [0 0 0]]"})),
      diag("int8 [[1] [2]]", "int32 -1", "int32 -1", "int32 2",
           Gives({"int8(2,2,2) [0 0 1 0 0 0 2 0]"})),
      diag("int8 [[1] [2] [3]]", "int32 [-1 1]", "int32 1", "int32 1", Gives({"int8 [[2]]"})),
      diag("int8 [1 2]", "int32 0", "int32 3", "int32 3", Fails("do not have the length 2")),
      diag("int8 [1 2]", "int32 0", "int32 1", "int32 -1", Fails("do not have the length 2")),
      diag("int8 [[1 2]]", "int32 [0 1]", "int32 -1", "int32 -1", Fails("k names 2 diagonals")),
  });
}

}  // namespace
}  // namespace tracefn::internal
