#include <algorithm>

#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

Attrs Ranks(int output) { return {{"OUTPUT_RAGGED_RANK", output}}; }
Attrs Types(std::vector<std::string> names) { return {{"row_partition_types", std::move(names)}}; }

TEST(RaggedGather, Cases) {
  const std::string splits = "int64 [0 2 2 3]";
  const std::string words = "string ['a' 'b' 'c']";
  const auto bad = [&](const char* bad_splits, const char* indices, const char* text) {
    return OpCase{"RaggedGather", {bad_splits, words, indices}, Fails(text), Ranks(1)};
  };
  ExpectCases({
      {"RaggedGather", {splits, words, "int32 0"}, Gives({"string ['a' 'b']"}), Ranks(0)},
      {"RaggedGather",
       {splits, words, "int64 [[2 1] [0 2]]"},
       Gives({"int64 [0 2 4]", "int64 [0 1 1 3 4]", "string ['c' 'a' 'b' 'c']"}),
       Ranks(2)},
      {"RaggedGather",
       {"int32 [0 1 3]", "int32 [0 1 1 3]", "int8 [[1 2] [3 4] [5 6]]", "int32 [1 0]"},
       Gives({"int32 [0 2 3]", "int32 [0 0 2 3]", "int8 [[3 4] [5 6] [1 2]]"}),
       Ranks(2)},
      {"RaggedGather",
       {splits, words, "int32(0) []"},
       Gives({"int64 [0]", "string(0) []"}),
       Ranks(1)},
      bad("int64 [0 2 3]", "int32 [0 2]", "indices[1] = 2 is not in [0, 2)"),
      bad("int64 [0 2 1]", "int32 [0]", "row_splits[2] = 1 follows 2"),
      bad("int64 [-1 2]", "int32 [0]", "row_splits[0] = -1 is negative"),
      bad("int64 [0 4]", "int32 [0]", "row_splits[1] = 4 points past the 3 values"),
      bad("int64(0) []", "int32 [0]", "may not be empty"),
      bad("int64 [0 3]", "int32 0", "OUTPUT_RAGGED_RANK is 1"),
      {"RaggedGather",
       {"int32 [0 2000000000]", "bool(2000000000,0) []", "int32 [0 0]"},
       Fails("too many values for row_splits of int32"),
       Ranks(1)},
  });
}

TEST(RaggedRange, Cases) {
  ExpectCases({
      {"RaggedRange",
       {"int32 [2 5 8]", "int32 [5 3 1]", "int32 [2 1 -3]"},
       Gives({"int64 [0 2 2 5]", "int32 [2 4 8 5 2]"})},
      {"RaggedRange",
       {"float32 0", "float32 [1 0]", "float32 0.5"},
       Gives({"int32 [0 2 2]", "float32 [0 0.5]"}),
       {{"Tsplits", DType::kInt32}}},
      {"RaggedRange",
       {"int32 -2147483648", "int32 2147483647", "int32 2147483647"},
       Gives({"int64 [0 3]", "int32 [-2147483648 -1 2147483646]"})},
      {"RaggedRange", {"int64(0) []", "int64 1", "int64 1"}, Gives({"int64 [0]", "int64(0) []"})},
      {"RaggedRange", {"int32 0", "int32 1", "int32 [1 0]"}, Fails("row 1: Requires delta != 0")},
      {"RaggedRange", {"float32 0", "float32 inf", "float32 1"}, Fails("too many elements")},
      {"RaggedRange", {"float32 0", "float32 nan", "float32 1"}, Fails("nan")},
      {"RaggedRange", {"int32 [0]", "int32 [1 2]", "int32 1"}, Fails("[1], [2] and []")},
      {"RaggedRange",
       {"int64 0", "int64 3000000000", "int64 1"},
       Fails("too many for row_splits of int32"),
       {{"Tsplits", DType::kInt32}}},
  });
}

TEST(RaggedTensorToSparse, Cases) {
  const std::string op = "RaggedTensorToSparse";
  ExpectCases({
      {op,
       {"int32 [0 0 2]", "int32 [0 0 2]", "int8 [[1 2] [3 4]]"},
       Gives({"int64 [[1 1 0 0] [1 1 0 1] [1 1 1 0] [1 1 1 1]]", "int8 [1 2 3 4]",
              "int64 [2 2 2 2]"})},
      {op, {"int64 [0]", "int8(0) []"}, Gives({"int64(0,2) []", "int8(0) []", "int64 [0 0]"})},
      {op, {"int64 [1 1]", "int8 [1]"}, Fails("row_splits[0] = 1")},
      {op, {"int64 [0 2]", "int8 [1]"}, Fails("describes 2 values, but there are 1")},
      {op, {"int64 [0 2]", "int64 [0 1]", "int8 [1]"}, Fails("must describe 2 rows")},
  });
}

TEST(RaggedTensorToTensor, Cases) {
  const std::string op = "RaggedTensorToTensor";
  const Attrs by_splits = Types({"ROW_SPLITS"});
  const Attrs by_ids = Types({"FIRST_DIM_SIZE", "VALUE_ROWIDS"});
  const auto bad_ids = [&](const char* rows, const char* ids, const char* text) {
    return OpCase{op, {"int64 -1", "int8 [1 2]", "int8 0", rows, ids}, Fails(text), by_ids};
  };
  const auto bad_shapes = [&](const char* shape, const char* padding, const char* text) {
    return OpCase{op, {shape, "int8 [[1 2]]", padding, "int64 [0 1]"}, Fails(text), by_splits};
  };
  ExpectCases({
      {op,
       {"int64 -1", "int8(1,2,2) [1 2 3 4]", "int8 [[8] [9]]", "int64 [0 0 1 1]"},
       Gives({"int8(3,1,2,2) [8 8 9 9 1 2 3 4 8 8 9 9]"}),
       by_splits},
      {op,
       {"int32 [-1 -1 -1]", "int8 [1 2]", "int8 0", "int64 [0 1 3]", "int64 [0 2]"},
       Gives({"int8(2,2,1) [1 0 0 2]"}),
       Types({"ROW_SPLITS", "VALUE_ROWIDS"})},
      {op,
       {"int64 [1 -1]", "int8 [1 2]", "int8 0", "int64 9000000000000000000", "int64 [0 77]"},
       Gives({"int8 [[1]]"}),
       by_ids},
      bad_ids("int64 2", "int64 [0 2]", "value_rowids[1] = 2 is not in [0, 2)"),
      bad_ids("int64 2", "int64 [1 0]", "value_rowids[1] = 0 follows 1"),
      bad_ids("int64 2", "int64 [1]", "describes 1 values, but there are 2"),
      bad_ids("int64 -2", "int64 [0 0]", "must not be negative"),
      bad_ids("int64 9000000000000000000", "int64 [0 0]", "9000000000000000000"),
      bad_shapes("int64 [1 1 3]", "int8 0", "are incompatible"),
      bad_shapes("int64 [1 1]", "int8 0", "are incompatible"),
      bad_shapes("int64 [1 -2 2]", "int8 0", "-2"),
      bad_shapes("int64 -1", "int8 [0 0 0]", "default_value.shape=[3]"),
      {op,
       {"int64 -1", "int8 [1]", "int8 0", "int64 [0]"},
       Fails("row_partition_types[0] is 'VALUE_ROWIDS'"),
       Types({"VALUE_ROWIDS"})},
  });
}

TEST(RaggedOps, MatchNestedVectors) {
  ForSeeds(24, [](Dice& dice) {
    std::vector<Dims> rows(dice.Roll(0, 5));  // of positions in the values
    Dims splits = {0};
    Dims ids;
    Dims coordinates;
    int64_t longest = 0;
    for (int64_t r = 0; r < std::ssize(rows); ++r) {
      for (int64_t c = 0, length = dice.Roll(0, 3); c < length; ++c) {
        rows[r].push_back(std::ssize(ids));
        ids.push_back(r);
        coordinates.insert(coordinates.end(), {r, c});
      }
      splits.push_back(std::ssize(ids));
      longest = std::max(longest, std::ssize(rows[r]));
    }
    const Array values = dice.RollArray({std::ssize(ids)});
    const Dims bounds = {std::ssize(rows), longest};
    ExpectOp("RaggedTensorToSparse", {}, {Int32s(splits), values},
             {Int64Pairs(coordinates), values, MakeIndexArray(DType::kInt64, {2}, bounds)});

    const Dims asked = {dice.Roll(-1, 6), dice.Roll(-1, 3)};
    const Shape shape = {asked[0] < 0 ? bounds[0] : asked[0], asked[1] < 0 ? longest : asked[1]};
    const Array dense = Rearranged(values, shape, [&](const Dims& at) -> std::optional<Dims> {
      if (at[0] >= bounds[0] || at[1] >= std::ssize(rows[at[0]])) return std::nullopt;
      return Dims{rows[at[0]][at[1]]};
    });
    const Array zero = Rearranged(values, {}, [](const Dims&) { return std::nullopt; });
    ExpectOp("RaggedTensorToTensor", Types({"ROW_SPLITS"}),
             {Int32s(asked), values, zero, Int32s(splits)}, {dense});
    ExpectOp("RaggedTensorToTensor", Types({"FIRST_DIM_SIZE", "VALUE_ROWIDS"}),
             {Int32s(asked), values, zero, Int32(bounds[0]), Int32s(ids)}, {dense});

    Dims picks(rows.empty() ? 0 : dice.Roll(0, 6));
    Dims picked;
    Dims picked_splits = {0};
    for (int64_t& pick : picks) {
      pick = dice.Roll(0, bounds[0] - 1);
      picked.insert(picked.end(), rows[pick].begin(), rows[pick].end());
      picked_splits.push_back(std::ssize(picked));
    }
    const Array gathered = Rearranged(values, {std::ssize(picked)},
                                      [&](const Dims& at) { return Dims{picked[at[0]]}; });
    ExpectOp("RaggedGather", Ranks(1), {Int32s(splits), values, Int32s(picks)},
             {Int32s(picked_splits), gathered});
  });
}

}  // namespace
}  // namespace tracefn::internal
