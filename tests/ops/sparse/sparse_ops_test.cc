#include <algorithm>
#include <cmath>
#include <numeric>

#include "tracefn/tests/ops/array/reference.h"

namespace tracefn::internal {
namespace {

constexpr char kIndices[] = "int64 [[2 1] [0 2] [2 0]]";
constexpr char kValues[] = "string ['a' 'b' 'c']";
constexpr char kShape[] = "int64 [4 3]";

TEST(SparseConcat, Cases) {
  const auto joined = [](const char* shape, int axis, Outcome outcome) {
    return OpCase{"SparseConcat",
                  {kIndices, "int64 [[0 1]]", kValues, "string ['d']", kShape, shape},
                  std::move(outcome),
                  {{"concat_dim", axis}}};
  };
  ExpectCases({
      joined("int64 [4 2]", -1,
             Gives({"int64 [[0 2] [0 4] [2 0] [2 1]]", "string ['b' 'd' 'c' 'a']", "int64 [4 5]"})),
      joined("int64 [1 3]", 0,
             Gives({"int64 [[0 2] [2 0] [2 1] [4 1]]", "string ['b' 'c' 'a' 'd']", "int64 [5 3]"})),
      joined("int64 [4 2]", 0, Fails("[4,3] and [4,2]")),
      joined("int64 [4 9223372036854775807]", 1, Fails("cannot be joined")),
      joined("int64 [4 1]", 1, Fails("input 1: indices[0] = [0,1] is out of bounds")),
      joined("int64 [4 3]", 2, Fails("concat_dim = 2")),
      joined("int64 [4]", 0, Fails("a column for each")),
  });
}

TEST(SparseFillEmptyRows, Cases) {
  const std::string op = "SparseFillEmptyRows";
  ExpectCases({
      {op,
       {kIndices, kValues, kShape, "string '-'"},
       Gives({"int64 [[0 2] [1 0] [2 1] [2 0] [3 0]]", "string ['b' '-' 'a' 'c' '-']",
              "bool [false true false true]", "int64 [2 0 3]"})},
      {op,
       {"int64(0,1) []", "int8(0) []", "int64 [0]", "int8 1"},
       Gives({"int64(0,1) []", "int8(0) []", "bool(0) []", "int64(0) []"})},
      {op, {kIndices, kValues, "int64 [2 3]", "string ''"}, Fails("indices[0] = [2,1]")},
      {op, {kIndices, kValues, "int64 [-2 3]", "string ''"}, Fails("-2")},
      {op, {kIndices, kValues, "int64 [70000000000000000 3]", "string ''"}, Fails("memory")},
      {op, {"int64(1,0) []", "int8 [1]", "int64(0) []", "int8 1"}, Fails("must not be empty")},
  });
}

TEST(SparseReshape, Cases) {
  const auto to = [](const char* shape, Outcome outcome) {
    return OpCase{"SparseReshape", {kIndices, kShape, shape}, std::move(outcome)};
  };
  ExpectCases({
      to("int64 [2 -1 2]", Gives({"int64 [[1 0 1] [0 1 0] [1 0 0]]", "int64 [2 3 2]"})),
      to("int64 [-1 3]", Gives({kIndices, kShape})),
      to("int64 [5 -1]", Fails("12 dense values, to [5,-1]")),
      to("int64 [0 -1]", Fails("12 dense values")),
      to("int64 [-1 -1]", Fails("may have one -1")),
      {"SparseReshape", {kIndices, "int64 [4 0]", "int64 [0]"}, Fails("out of bounds")},
      {"SparseReshape",
       {kIndices, "int64 [4294967296 4294967296]", "int64 [-1]"},
       Fails("too many elements")},
  });
}

TEST(SparseSlice, Cases) {
  const auto slice = [](const char* start, const char* size, Outcome outcome) {
    return OpCase{"SparseSlice", {kIndices, kValues, kShape, start, size}, std::move(outcome)};
  };
  ExpectCases({
      slice("int64 [0 1]", "int64 [3 9223372036854775807]",
            Gives({"int64 [[2 0] [0 1]]", "string ['a' 'b']", "int64 [3 2]"})),
      slice("int64 [9 0]", "int64 [1 1]", Gives({"int64(0,2) []", "string(0) []", "int64 [0 1]"})),
      slice("int64 [-1 0]", "int64 [1 1]", Fails("start must be non-negative")),
      slice("int64 [0 0]", "int64 [1]", Fails("must have shape [2]")),
  });
}

TEST(SparseToDense, Cases) {
  const std::string op = "SparseToDense";
  const Attrs unchecked = {{"validate_indices", false}};
  ExpectCases({
      {op,
       {kIndices, "int64 [3 3]", kValues, "string ''"},
       Gives({"string(3,3) ['' '' 'b' '' '' '' 'c' 'a' '']"}),
       unchecked},
      {op, {"int32 [0 2]", "int32 [3]", "int8 7", "int8 1"}, Gives({"int8 [7 1 7]"})},
      {op, {"int32 1", "int32 [2]", "int8 7", "int8 1"}, Gives({"int8 [1 7]"})},
      {op, {"int32 [0 0]", "int32 [1]", "int8 [1 2]", "int8 0"}, Gives({"int8 [2]"}), unchecked},
      {op, {"int32 [0 0]", "int32 [1]", "int8 1", "int8 0"}, Fails("indices[1] = [0] is repeated")},
      {op, {kIndices, kShape, kValues, "string ''"}, Fails("indices[1] = [0,2] is out of order")},
      {op,
       {kIndices, "int64 [3 2]", kValues, "string ''"},
       Fails("indices[1] = [0,2] is out of bounds: need 0 <= index < [3,2]"),
       unchecked},
      {op, {"int32 0", "int32 [0]", "int8 1", "int8 0"}, Fails("is out of bounds")},
      {op, {"int32 [0]", "int32 [1]", "int8 [1 2]", "int8 0"}, Fails("a row for each")},
  });
}

TEST(SparseReorder, MatchesAStableSort) {
  constexpr int64_t kCoordinates[] = {INT64_MIN, -1, 0, 1, 255, 256, 70000, INT64_MAX};
  ForSeeds(12, [&](Dice& dice) {
    const int64_t count = dice.Roll(0, 60);
    Dims flat(2 * count);
    for (int64_t& coordinate : flat) coordinate = kCoordinates[dice.Roll(0, 7)];
    Dims order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {},
                             [&](int64_t i) { return std::pair(flat[2 * i], flat[2 * i + 1]); });
    const auto reordered = [&](const Array& array) {
      return Rearranged(array, array.shape(), [&](Dims at) {
        at[0] = order[at[0]];
        return at;
      });
    };
    const Array indices = Int64Pairs(flat);
    const Array values = dice.RollArray({count});
    ExpectOp("SparseReorder", {}, {indices, values, Parse(kShape)},
             {reordered(indices), reordered(values)});
  });
}

TEST(SparseSegments, Cases) {
  const std::string data = "int8 [[1 -2] [3 4]]";
  const std::string sum = "SparseSegmentSum";
  const std::string counted = "SparseSegmentSumWithNumSegments";
  ExpectCases({
      {sum, {data, "int64 [1 0 0]", "int64 [0 2 2]"}, Gives({"int8 [[3 4] [0 0] [2 -4]]"})},
      {sum, {data, "int32(0) []", "int32(0) []"}, Gives({"int8(0,2) []"})},
      {counted, {data, "int32 [1]", "int32 [0]", "int64 2"}, Gives({"int8 [[3 4] [0 0]]"})},
      {"SparseSegmentMean",
       {"float16 [1 2]", "int32 [0 1]", "int32 [1 1]"},
       Gives({"float16 [0 1.5]"})},
      {"SparseSegmentSqrtN",
       {"float64 [3]", "int32 [0 0 0 0]", "int32 [0 0 0 0]"},
       Gives({"float64 [6]"})},
      {sum, {data, "int32 [0 2]", "int32 [0 0]"}, Fails("indices[1] = 2 is not in [0, 2)")},
      {sum, {data, "int32 [0 0]", "int32 [1 0]"}, Fails("segment_ids[1] = 0 follows 1")},
      {sum, {data, "int32 [0]", "int32 [-1]"}, Fails("segment_ids[0] = -1")},
      {sum, {data, "int32 [0]", "int32 [0 0]"}, Fails("same size")},
      {counted, {data, "int32 [0]", "int32 [2]", "int32 2"}, Fails("segment_ids[0] = 2")},
      {counted, {data, "int32 [0]", "int32 [0]", "int32 0"}, Fails("< num_segments")},
      {counted, {data, "int32 [0]", "int32 [0]", "int32 -1"}, Fails("must not be negative")},
  });
}

TEST(SparseTensorDenseMatMul, Cases) {
  const std::string op = "SparseTensorDenseMatMul";
  ExpectCases({
      {op,
       {kIndices, "int32 [1 2 -3]", kShape, "int32 [[1] [10] [100]]"},
       Gives({"int32 [[200] [0] [7] [0]]"})},
      {op,
       {kIndices, "float64 [1 2 3]", kShape, "float64 [[1 2 3 4] [5 6 7 8]]"},
       Gives({"float64 [[9 21] [3 7] [2 10]]"}),
       {{"adjoint_a", true}, {"adjoint_b", true}}},
      {op,
       {"int32(0,2) []", "float32(0) []", "int64 [1 0]", "float32(0,2) []"},
       Gives({"float32 [[0 0]]"})},
      {op, {kIndices, "int32 [1 2 3]", kShape, "int32 [[1] [2]]"}, Fails("3 vs. 2")},
      {op,
       {kIndices, "int32 [1 2 3]", "int64 [4 2]", "int32 [[1] [2]]"},
       Fails("indices[1] = [0,2] is out of bounds")},
  });
}

TEST(RowSums, MatchPlainLoopsOnEveryTarget) {
  constexpr int64_t kRows = 9;
  constexpr int64_t kSegments = 40;
  constexpr int64_t kTerms = 1500;  // enough for two threads
  for (const int64_t width : {1, 16, 119}) {
    Dice dice(width);
    const Array matrix = RandomArray(DType::kFloat32, {kRows, width}, 1);
    const Array weights = RandomArray(DType::kFloat32, {kTerms}, 2);
    Dims ids(kTerms);
    for (int64_t& id : ids) id = 2 * int64_t{dice.Roll(0, kSegments / 2 - 1)};
    std::ranges::sort(ids);
    Dims rows;
    Dims pairs;
    std::vector<float> means(kSegments * width);
    std::vector<float> roots = means;
    std::vector<float> product = means;
    for (int64_t i = 0; i < kTerms; ++i) {
      rows.push_back(dice.Roll(0, kRows - 1));
      const int64_t product_row = dice.Roll(0, kSegments - 2);
      pairs.insert(pairs.end(), {product_row, rows[i]});
      const auto count = static_cast<float>(std::ranges::count(ids, ids[i]));
      for (int64_t c = 0; c < width; ++c) {
        const float x = matrix.elements<float>()[rows[i] * width + c];
        means[ids[i] * width + c] += x / count;
        roots[ids[i] * width + c] += x / std::sqrt(count);
        product[product_row * width + c] += x * weights.elements<float>()[i];
      }
    }
    const Shape shape = {kSegments, width};
    const std::vector<Array> inputs = {matrix, Int32s(rows), Int32s(ids), Int32(kSegments)};
    const Array a_shape = MakeIndexArray(DType::kInt64, {2}, Dims{kSegments, kRows});
    const Tolerance close = {.relative = 1e-5, .absolute = 1e-5};
    ForEachSimdTarget([&] {
      ExpectOp("SparseSegmentMeanWithNumSegments", {}, inputs, {MakeArray<float>(shape, means)},
               close);
      ExpectOp("SparseSegmentSqrtNWithNumSegments", {}, inputs, {MakeArray<float>(shape, roots)},
               close);
      ExpectOp("SparseTensorDenseMatMul", {}, {Int64Pairs(pairs), weights, a_shape, matrix},
               {MakeArray<float>(shape, product)}, close);
    });
  }
}

TEST(SparseCross, JoinsEveryCombination) {
  const auto cross = [](const char* indices, const char* shape, const char* dense,
                        Outcome outcome) {
    return OpCase{"SparseCrossV2",
                  {indices, "string ['a' 'b']", shape, dense, "string '-'"},
                  std::move(outcome),
                  {{"N", 1},
                   {"sparse_types", std::vector{DType::kString}},
                   {"dense_types", std::vector{DType::kInt64}}}};
  };
  const char* const second_row = "int64 [[1 0] [1 1]]";
  const char* const dense = "int64 [[1 2] [3 -4]]";
  ExpectCases({
      cross(second_row, "int64 [2 2]", dense,
            Gives({"int64 [[1 0] [1 1] [1 2] [1 3]]", "string ['a-3' 'a--4' 'b-3' 'b--4']",
                   "int64 [2 4]"})),
      cross(second_row, "int64 [2 2]", "int64(2,0) []",
            Gives({"int64(0,2) []", "string(0) []", "int64 [2 0]"})),
      cross(second_row, "int64 [3 2]", dense, Fails("Expected batch size 3, but column 1 has 2")),
      cross(second_row, "int64 [-2 2]", dense, Fails("-2")),
      cross(second_row, "int64 [70000000000000000 2]", dense, Fails("too many elements")),
      cross("int64 [[1 0] [0 1]]", "int64 [2 2]", dense, Fails("row 0 of entry 1 is out of order")),
      cross("int64 [[1 0] [2 1]]", "int64 [2 2]", dense, Fails("not in [0, 2)")),
      cross(second_row, "int64 [2 2]", "int64 [1 2]", Fails("a dense input")),
  });
}

// The hashes are TensorFlow's.
TEST(SparseCross, Hashes) {
  const auto cross = [](int buckets, bool hashed, DType dtype, Outcome outcome) {
    return OpCase{"SparseCross",
                  {"string [['a' 'b']]", "int64 [[7]]"},
                  std::move(outcome),
                  {{"N", 0},
                   {"sparse_types", std::vector<DType>()},
                   {"dense_types", std::vector{DType::kString, DType::kInt64}},
                   {"hashed_output", hashed},
                   {"num_buckets", buckets},
                   {"hash_key", 5},
                   {"out_type", dtype},
                   {"internal_type", dtype}}};
  };
  const auto gives = [](const char* values) {
    return Gives({"int64 [[0 0] [0 1]]", values, "int64 [1 2]"});
  };
  ExpectCases({
      cross(0, true, DType::kInt64, gives("int64 [1888112466249575992 9173590308048145560]")),
      cross(100, true, DType::kInt64, gives("int64 [99 67]")),
      cross(0, false, DType::kString, gives("string ['a_X_7' 'b_X_7']")),
      cross(-1, true, DType::kInt64, Fails("num_buckets")),
      cross(0, false, DType::kInt64, Fails("out_type")),
  });
}

}  // namespace
}  // namespace tracefn::internal
