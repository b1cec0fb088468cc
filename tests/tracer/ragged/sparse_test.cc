#include <random>

#include "tracefn/tests/tracer/ragged/texts.h"

namespace tracefn::test {
namespace {

using sparse::from_dense;
using sparse::to_dense;

// The values 1, 2 and 3 at `indices`, in a matrix of 2 by 3.
SparseTensor At(const MaybeRagged& indices) { return {cast(indices, int64), {1, 2, 3}, {2, 3}}; }
Arguments Indices(const Literal& indices) { return {indices}; }

TEST(SparseTensor, HasItsParts) {
  const SparseTensor st({{0, 0}, {1, 2}}, {1.5F, 2.0F}, {3, 4});
  EXPECT_EQ(fmt::format("{}", st),
            "SparseTensor(indices=tf.Tensor(\n[[0 0]\n [1 2]], shape=(2, 2), dtype=int64), "
            "values=tf.Tensor([1.5 2. ], shape=(2,), dtype=float32), "
            "dense_shape=tf.Tensor([3 4], shape=(2,), dtype=int64))");
  EXPECT_EQ(st.shape(), (TensorShape{3, 4}));
  EXPECT_EQ(st.with_values({"a", "b"}).dtype(), string);
  EXPECT_EQ(to_string(SparseTensor()), "None");
  EXPECT_SHOWS({}, to_dense(SparseTensor({}, {}, {1, 2})), "[[0. 0.]]");
  EXPECT_SHOWS({}, SparseTensor({{0, 0}}, {1, 2}, {3, 4}), "ValueError");
  EXPECT_SHOWS({}, SparseTensor({{0, 0}}, {1}, {3}), "ValueError");
  EXPECT_SHOWS({}, SparseTensor({{0}}, {1}, {-3}), "ValueError: dense_shape");
  EXPECT_SHOWS({}, SparseTensor(constant({{0}}), {1}, {3}), "TypeError: indices must be int64");
}

TEST(SparseTensor, IndicesAreCheckedByTheOpsThatUseThem) {
  const Arguments unordered = Indices({{1, 2}, {0, 1}, {1, 0}});
  EXPECT_SHOWS(unordered, At(x), "SparseTensor(");
  EXPECT_SHOWS(unordered, to_dense(At(x)),
               "InvalidArgumentError: indices[1] = [0,1] is out of order");
  EXPECT_SHOWS(unordered, to_dense(sparse::reorder(At(x))), "[[0 2 0]\n [3 0 1]]");
  EXPECT_SHOWS(unordered, to_dense(At(x), {.default_value = 9, .validate_indices = false}),
               "[[9 2 9]\n [3 9 1]]");
  EXPECT_SHOWS(Indices({{0, 0}, {1, 1}, {1, 1}}), to_dense(At(x)),
               "indices[2] = [1,1] is repeated");
  const Arguments outside = Indices({{0, 0}, {1, 1}, {1, 3}});
  EXPECT_SHOWS(outside, to_dense(At(x)), "indices[2] = [1,3] is out of bounds");
  EXPECT_SHOWS(outside, sparse::reshape(At(x), {-1}), "indices[2] = [1,3] is out of bounds");
  EXPECT_SHOWS(outside, sparse::reduce_sum(At(x), {.axis = 1}),
               "indices[2] = [1 3] is out of bounds");
  EXPECT_SHOWS(outside, sparse::add(At(x), At(x)), "indices[2] = [1 3] is out of bounds");
  EXPECT_SHOWS(outside, sparse::sparse_dense_matmul(At(x), ones({3, 1}, int32)), "out of bounds");
}

TEST(SparseOps, MoveEntries) {
  const Arguments in({{1, 0, 2}, {0, 0, 0}}, {{0, 7}});
  EXPECT_SHOWS(in, from_dense(x).indices(), "[[0 0]\n [0 2]]");
  EXPECT_SHOWS({}, to_dense(from_dense(3)), "(3, shape=()");
  EXPECT_SHOWS({}, from_dense({"", "a"}).values(), "[b'a']");
  EXPECT_SHOWS(in, to_dense(sparse::reshape(from_dense(x), {3, -1})), "[[1 0]\n [2 0]\n [0 0]]");
  EXPECT_SHOWS(in, to_dense(sparse::transpose(from_dense(x))), "[[1 0]\n [0 0]\n [2 0]]");
  EXPECT_SHOWS(in, sparse::transpose(from_dense(x), {.perm = {1, 1}}), "ValueError: perm = [1,1]");
  EXPECT_SHOWS(in, to_dense(sparse::slice(from_dense(x), {0, 1}, {1, 2})), "[[0 2]]");
  EXPECT_SHOWS(in, to_dense(sparse::retain(from_dense(x), {false, true})), "[[0 0 2]\n [0 0 0]]");
  EXPECT_SHOWS(in, to_dense(sparse::fill_empty_rows(from_dense(x), 9).output), "\n [9 0 0]]");
  EXPECT_SHOWS(in, sparse::concat(0, {from_dense(x), from_dense(y)}), "cannot be joined");
  EXPECT_SHOWS(in, to_dense(sparse::concat(0, {from_dense(x), from_dense(y)}, {true})),
               "[[1 0 2]\n [0 0 0]\n [0 7 0]]");
}

TEST(SparseOps, Compute) {
  const Arguments in({{1, 0, 2}, {0, 3, 0}}, {{-1, 5, 0}, {0, 1, 0}});
  EXPECT_SHOWS(in, sparse::reduce_sum(from_dense(x)), "(6, shape=()");
  EXPECT_SHOWS(in, sparse::reduce_sum(from_dense(x), {.axis = -1, .keepdims = true}),
               "[[3]\n [3]]");
  EXPECT_SHOWS(in, sparse::reduce_sum_sparse(from_dense(y), {.axis = 0}).values(), "[-1  6]");
  EXPECT_SHOWS(in, sparse::add(from_dense(x), from_dense(y)).values(), "[0 5 2 4]");
  EXPECT_SHOWS(in, sparse::add(from_dense(x), from_dense(y), {.threshold = 3}).values(), "[5 2 4]");
  EXPECT_SHOWS(in, sparse::add(from_dense(x), y), "[[0 5 2]\n [0 4 0]]");
  EXPECT_SHOWS(in, sparse::add(from_dense(x), y[Slice{.stop = 1}]), "same shape: [2 3] vs. [1 3]");
  EXPECT_SHOWS(in, (from_dense(x) * y[0]).values(), "[-1  0 15]");
  EXPECT_SHOWS(in, (from_dense(x) / 2).values(), "[0.5 1.  1.5]");
  EXPECT_SHOWS(in, from_dense(x) * constant({1, 2}), "shape [2] does not broadcast");
  EXPECT_SHOWS(in, sparse::map_values(negative, from_dense(x)).values(), "[-1 -2 -3]");
}

TEST(SparseOps, AgreeWithDenseOnes) {
  std::mt19937 random(6);
  const auto matrix = [&](int rows, int columns) {
    std::vector<int> values(static_cast<size_t>(rows) * columns);
    for (int& value : values) value = random() % 3 == 0 ? static_cast<int>(random() % 9) - 4 : 0;
    return constant(values, {rows, columns});
  };
  for (int round = 0; round < 40; ++round) {
    const int rows = static_cast<int>(random() % 4);
    const int columns = static_cast<int>(random() % 4);
    const Arguments in(matrix(rows, columns), matrix(rows, columns));
    const Tensor a = in.x;
    const Tensor b = in.y;
    SCOPED_TRACE(fmt::format("{} and {}", a, b));
    const int axis = round % 2;
    EXPECT_PRINTS(in, to_dense(sparse::concat(axis, {from_dense(x), from_dense(y)})),
                  to_string(concat({a, b}, axis)));
    EXPECT_PRINTS(in, to_dense(sparse::add(from_dense(x), from_dense(y))), to_string(a + b));
    const std::string sums = to_string(reduce_sum(a, {.axis = axis}));
    EXPECT_PRINTS(in, sparse::reduce_sum(from_dense(x), {.axis = axis}), sums);
    EXPECT_PRINTS(in, to_dense(sparse::reduce_sum_sparse(from_dense(x), {.axis = axis})), sums);
    const SparseMatmulOptions options = {.adjoint_a = axis == 0, .adjoint_b = axis == 1};
    const std::string product =
        to_string(axis == 0 ? matmul(transpose(a), b) : matmul(a, transpose(b)));
    EXPECT_PRINTS(in, sparse::sparse_dense_matmul(from_dense(x), y, options), product);
    EXPECT_PRINTS(in, sparse::sparse_dense_matmul(x, from_dense(y), options), product);
  }
}

TEST(EmbeddingLookupSparse, CombinesTheRowsThatAreNamed) {
  const Tensor table = constant({{3.0F, 4.0F}, {1.0F, 0.0F}, {0.0F, 8.0F}});
  const Arguments in(ragged::constant({{0, 2}, {}, {1}, {}}),
                     ragged::constant({{3.0F, 4.0F}, {}, {2.0F}, {}}));
  using nn::embedding_lookup_sparse;
  EXPECT_SHOWS(in, embedding_lookup_sparse(table, x.to_sparse()),
               "[[1.5 6. ]\n [0.  0. ]\n [1.  0. ]],");
  EXPECT_SHOWS(in, embedding_lookup_sparse(table, x, none, {.combiner = "sum"}), "[[ 3. 12.]\n");
  EXPECT_SHOWS(in, embedding_lookup_sparse(table, x, y, {.combiner = "sum"}), "[[ 9. 44.]\n");
  EXPECT_SHOWS(in, embedding_lookup_sparse(table, x.to_sparse(), y.to_sparse(), {"sqrtn"}),
               "[[1.8 8.8]\n [0.  0. ]\n [1.  0. ]]");
  EXPECT_SHOWS(in, embedding_lookup_sparse(table, x, none, {.max_norm = 5}), "[[1.5 4.5]\n");
  EXPECT_SHOWS(in, embedding_lookup_sparse(table, x + 1), "indices[1] = 3 is not in [0, 3)");
  EXPECT_SHOWS(in, embedding_lookup_sparse(table, x, none, {"max"}), "ValueError: combiner");
}

}  // namespace
}  // namespace tracefn::test
