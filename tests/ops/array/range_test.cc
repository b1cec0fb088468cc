#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

TEST(Range, Cases) {
  ExpectCases({
      {"Range", {"int32 3", "int32 10", "int32 3"}, Gives({"int32 [3 6 9]"})},
      {"Range", {"int32 3", "int32 -1", "int32 -2"}, Gives({"int32 [3 1]"})},
      {"Range", {"int32 3", "int32 3", "int32 -2"}, Gives({"int32(0) []"})},
      {"Range", {"float32 1", "float32 0", "float32 -0.25"}, Gives({"float32 [1 0.75 0.5 0.25]"})},
      {"Range", {"float16 0", "float16 1.25", "float16 0.5"}, Gives({"float16 [0 0.5 1]"})},
      {"Range",
       {"int32 -2147483648", "int32 2147483647", "int32 2147483647"},
       Gives({"int32 [-2147483648 -1 2147483646]"})},
      {"Range",
       {"int64 -9223372036854775808", "int64 9223372036854775807", "int64 9223372036854775807"},
       Gives({"int64 [-9223372036854775808 -1 9223372036854775806]"})},
      {"Range", {"int32 0", "int32 1", "int32 0"}, Fails("Requires delta != 0")},
      {"Range", {"int32 0", "int32 -4", "int32 1"}, Fails("start <= limit when delta > 0: 0/-4")},
      {"Range", {"int32 0", "int32 4", "int32 -1"}, Fails("start >= limit when delta < 0: 0/4")},
      {"Range", {"float32 0", "float32 nan", "float32 1"}, Fails("0/nan")},
      {"Range", {"float32 0", "float32 inf", "float32 1"}, Fails("too many elements")},
      {"Range", {"int32 [0 1]", "int32 4", "int32 1"}, Fails("start must be a scalar")},
  });
}

}  // namespace
}  // namespace tracefn::internal
