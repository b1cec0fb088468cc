#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

TEST(DynamicPartition, Cases) {
  const Attrs three = {{"num_partitions", 3}};
  ExpectCases({
      {"DynamicPartition",
       {"int32 [[1 2] [3 4] [5 6]]", "int32 [2 0 2]"},
       Gives({"int32 [[3 4]]", "int32(0,2) []", "int32 [[1 2] [5 6]]"}),
       three},
      {"DynamicPartition",
       {"string ['a']", "int32 0"},
       Gives({"string [['a']]"}),
       {{"num_partitions", 1}}},
      {"DynamicPartition",
       {"int32(0) []", "int32(0) []"},
       Gives({"int32(0) []"}),
       {{"num_partitions", 1}}},
      {"DynamicPartition",
       {"int32 [1 2]", "int32 [0 3]"},
       Fails("partitions[1] = 3 is not in [0, 3)"),
       three},
      {"DynamicPartition", {"int32 [1 2]", "int32 [0]"}, Fails("shape [2] must start with"), three},
  });
}

TEST(DynamicStitch, Cases) {
  for (const std::string op : {"DynamicStitch", "ParallelDynamicStitch"}) {
    ExpectCases({
        {op,
         {"int32 [3 0]", "int32 0", "string ['a' 'b']", "string 'c'"},
         Gives({"string ['c' '' '' 'a']"})},
        {op, {"int32 [[1] [0]]", "int32 [[[1 2]] [[3 4]]]"}, Gives({"int32 [[3 4] [1 2]]"})},
        {op, {"int32(0) []", "int32(0,2) []"}, Gives({"int32(0,2) []"})},
        {op, {"int32 [-5]", "int32 [1]"}, Fails("holds -5")},
        {op,
         {"int32 0", "int32 1", "int32 [1]", "int32 [2 3]"},
         Fails("data[1] has rows of shape")},
    });
  }
}

}  // namespace
}  // namespace tracefn::internal
