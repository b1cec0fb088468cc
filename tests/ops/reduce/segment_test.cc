#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

TEST(Segment, Sorted) {
  const std::string data = "float32 [[1, -2], [3, -4], [5, 6]]";
  const std::string ids = "int32 [1, 1, 3]";
  ForEachSimdTarget([&] {
    ExpectCases({
        {"SegmentSum", {data, ids}, Gives({"float32 [[0, 0], [4, -6], [0, 0], [5, 6]]"})},
        {"SegmentMean", {data, ids}, Gives({"float32 [[0, 0], [2, -3], [0, 0], [5, 6]]"})},
        {"SegmentProd", {data, ids}, Gives({"float32 [[1, 1], [3, 8], [1, 1], [5, 6]]"})},
        {"SegmentMax", {"float32 [nan 1 2]", "int32 [0 1 1]"}, Gives({"float32 [nan 2]"})},
        {"SegmentMin", {"float32 [nan 1 2]", "int32 [0 1 1]"}, Gives({"float32 [nan 1]"})},
        {"SegmentMax", {data, ids}, Gives({"float32 [[0, 0], [3, -2], [0, 0], [5, 6]]"})},
        {"SegmentMin", {data, ids}, Gives({"float32 [[0, 0], [1, -4], [0, 0], [5, 6]]"})},
        {"SegmentMax",
         {"float32 [nan, 1, nan, 2, -inf]", "int64 [0, 0, 0, 0, 1]"},
         Gives({"float32 [2, -inf]"})},
    });
  });
  ExpectCases({
      {"SegmentMean", {"int32 [-1, -2, 7]", ids}, Gives({"int32 [0, -1, 0, 7]"})},
      {"SegmentProd", {"float16 [2, 3, 4]", ids}, Gives({"float16 [1, 6, 1, 4]"})},
      {"SegmentSum", {"float32(0,2) []", "int32(0) []"}, Gives({"float32(0,2) []"})},
      {"SegmentSum", {"float32(3,0) []", ids}, Gives({"float32(4,0) []"})},
      {"SegmentSum", {data, "int32 [1, 0, 1]"}, Fails("not increasing: segment_ids[1] = 0")},
      {"SegmentSum", {data, "int32 [-1, 0, 1]"}, Fails("segment_ids[0] = -1")},
      {"SegmentSum", {data, "int32 [0, 1]"}, Fails("does not start with segment_ids.shape = [2]")},
      {"SegmentSum", {data, "int64 [0, 1, 9223372036854775807]"}, Fails("9223372036854775807")},
  });
}

TEST(Segment, Unsorted) {
  const std::string ids = "int32 [2, -1, 0, 2]";
  ExpectCases({
      {"UnsortedSegmentSum",
       {"float32 [1, 2, 3, 4]", ids, "int32 3"},
       Gives({"float32 [3, 0, 5]"})},
      {"UnsortedSegmentProd", {"int64 [-2, 2, 3, 4]", ids, "int64 3"}, Gives({"int64 [3, 1, -8]"})},
      {"UnsortedSegmentMax",
       {"float32 [1, 2, 3, nan]", ids, "int32 3"},
       Gives({"float32 [3, -3.4028235e38, 1]"})},
      {"UnsortedSegmentMin",
       {"float16 [1, 2, 3, 4]", ids, "int32 3"},
       Gives({"float16 [3, 65504, 1]"})},
      {"UnsortedSegmentMin", {"int8 [1, 2, 3, -4]", ids, "int32 3"}, Gives({"int8 [3, 127, -4]"})},
      {"UnsortedSegmentSum",
       {"int32 [[[1, 2], [3, 4]]]", "int32 [[1, 1]]", "int32 2"},
       Gives({"int32 [[0, 0], [4, 6]]"})},
      {"UnsortedSegmentSum",
       {"int32 [1, 2]", "int32 1", "int32 2"},
       Gives({"int32 [[0, 0], [1, 2]]"})},
      {"UnsortedSegmentSum", {"int32(0) []", "int32(0) []", "int32 2"}, Gives({"int32 [0, 0]"})},
      {"UnsortedSegmentSum",
       {"int32 [1, 2, 3, 4]", ids, "int32 2"},
       Fails("segment_ids[0] = 2 is out of range [0, 2)")},
      {"UnsortedSegmentSum", {"int32 [1, 2, 3, 4]", ids, "int32 -3"}, Fails("num_segments = -3")},
      {"UnsortedSegmentSum", {"int32 1", ids, "int32 3"}, Fails("does not start with")},
  });
}

}  // namespace
}  // namespace tracefn::internal
