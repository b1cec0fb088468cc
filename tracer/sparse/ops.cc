#include "tracefn/tracer/sparse/ops.h"

#include <algorithm>
#include <numeric>

#include "tracefn/ops/sparse/sparse_ops.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/checks.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ragged/internal/rows.h"
#include "tracefn/tracer/sparse/internal/entries.h"

namespace tracefn {

using namespace internal;

namespace {

SparseTensor FromParts(const std::vector<Tensor>& parts) {
  return SparseAccess::Make(parts[0], parts[1], parts[2]);
}

int RankOf(const SparseTensor& x, std::string_view function) {
  const Shape known = StaticShapeOf(x);
  if (!known.has_rank()) Fail("{} needs a SparseTensor of known rank", function);
  return known.rank();
}

// The dense shape, with as much of it known while tracing as can be.
Tensor SizesOf(const SparseTensor& x, const Ints& axes) {
  if (axes.empty()) return zeros({0}, int64);
  std::vector<Tensor> sizes;
  for (const int64_t axis : axes) sizes.push_back(DenseSizeOf(x, static_cast<int>(axis)));
  return stack(sizes);
}

Tensor Int64s(const IntList& list, std::string_view name) {
  const Tensor numbers = ToTensor(Packed(list, name), int64, name);
  if (!kIndexTypes.contains(numbers.dtype())) {
    Fail<TypeError>("{} must be int32 or int64, but is {}", name, numbers.dtype());
  }
  return cast(numbers, int64);
}

void CheckSameShape(const Tensor& a, const Tensor& b) {
  Check(array_equal(a, b), "The operands must have the same shape: {} vs. {}", {a, b});
}

// Sums the values that have the same index. Also gives how many each sum has.
std::pair<SparseTensor, Tensor> MergeRepeats(const SparseTensor& x) {
  const SparseTensor sorted = sparse::reorder(x);
  const Tensor indices = sorted.indices();
  const Tensor after = indices[Slice{.start = 1}];
  const Tensor differs = reduce_any(not_equal(after, indices[Slice{.stop = -1}]), {.axis = 1});
  const Tensor is_first = concat({{true}, differs}, 0)[Slice{.stop = SizeOfAxis(indices, 0)}];
  const Tensor firsts = reshape(where(is_first), {-1});
  const Tensor ids = cumsum(cast(is_first, int64)) - 1;
  const Tensor count = SizeOfAxis(firsts, 0);
  const Tensor sums = math::unsorted_segment_sum(sorted.values(), ids, count);
  return {SparseAccess::Make(gather(indices, firsts), sums, x.dense_shape()),
          LengthsOf(RowsOfIds(ids, count))};
}

// The same entries, with their coordinates along the reduced axes dropped, or zero.
SparseTensor Projected(const SparseTensor& x, const ReduceOptions& options) {
  const int rank = RankOf(x, "reduce_sum");
  Ints is_kept(rank, options.axis.has_value() ? 1 : 0);
  if (options.axis.has_value()) {
    for (const int64_t axis : RequireInts(*options.axis, "axis"))
      is_kept[RequireAxis(axis, rank)] = 0;
  }
  CheckInBounds(x);
  if (options.keepdims && rank > 0) {
    std::vector<Tensor> sizes;
    sizes.reserve(rank);
    for (int axis = 0; axis < rank; ++axis) {
      sizes.push_back(is_kept[axis] != 0 ? DenseSizeOf(x, axis) : Int64(1));
    }
    return SparseAccess::Make(x.indices() * is_kept, x.values(), stack(sizes));
  }
  Ints axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (is_kept[axis] != 0) axes.push_back(axis);
  }
  return SparseAccess::Make(gather(x.indices(), axes, {.axis = 1}), x.values(), SizesOf(x, axes));
}

// The elements of `dense` at the entries of `x`, to whose shape it broadcasts.
Operand AtEntries(const SparseTensor& x, const Operand& dense) {
  const int dense_rank = RequireRank(dense, "an operator on a SparseTensor");
  if (dense_rank == 0) return dense;
  const int rank = RankOf(x, "an operator");
  if (dense_rank > rank) {
    Fail("A tensor of shape {} does not broadcast to a SparseTensor of shape {}",
         ToTensorShape(StaticShapeOf(dense)), x.shape());
  }
  const Tensor elements = ToTensor(dense, x.dtype());
  const Tensor sizes = shape(elements, {.out_type = int64});
  const Slice last = {.start = rank - dense_rank};
  const Tensor stretches = equal(sizes, 1);
  Check(reduce_all(stretches | equal(sizes, x.dense_shape()[last])),
        "A tensor of shape {} does not broadcast to a SparseTensor of shape {}",
        {sizes, x.dense_shape()});
  CheckInBounds(x);
  return gather_nd(elements, where(stretches, 0, x.indices()[{all, last}]));
}

// `factors`, one for each row of `rows`, in a shape that broadcasts with it.
Tensor AsColumn(const Tensor& factors, const Tensor& rows) {
  Ints column(RequireRank(rows, "embedding_lookup_sparse"), 1);
  column[0] = -1;
  return reshape(factors, column);
}

Tensor ClipRows(const Tensor& rows, const Operand& max_norm) {
  const int rank = RequireRank(rows, "embedding_lookup_sparse");
  const Tensor squares = reduce_sum(square(rows), {.axis = range(1, rank), .keepdims = true});
  // The square root has no gradient at zero, which the maximum keeps it from.
  const Tensor limit = ToTensor(max_norm, rows.dtype(), "max_norm");
  return math::divide_no_nan(rows * limit, sqrt(maximum(squares, square(limit))));
}

}  // namespace

namespace sparse {

Tensor to_dense(const SparseTensor& sp_input, const ToDenseOptions& options,
                SourceLocation location) {
  const CallSite site(location);
  const Operand background =
      options.default_value.has_value() ? *options.default_value : ZeroOperand(sp_input.dtype());
  return Apply(kSparseToDense,
               {sp_input.indices(), sp_input.dense_shape(), sp_input.values(), background},
               {{"validate_indices", options.validate_indices}});
}

SparseTensor from_dense(const Operand& tensor) {
  const NameScope scope("dense_to_sparse", tensor.location());
  const Tensor dense = ToTensor(tensor);
  const Tensor is_entry = not_equal(dense, ZeroOperand(dense.dtype()));
  const Tensor indices = where(is_entry);
  const Tensor values = StaticShape(dense) == Shape()
                            ? boolean_mask(stack({dense}), stack({is_entry}))
                            : gather_nd(dense, indices);
  return SparseAccess::Make(indices, values, shape(dense, {.out_type = int64}));
}

SparseTensor reorder(const SparseTensor& sp_input, SourceLocation location) {
  const CallSite site(location);
  const std::vector<Tensor> parts =
      ApplyAll(kSparseReorder, {sp_input.indices(), sp_input.values(), sp_input.dense_shape()});
  return SparseAccess::Make(parts[0], parts[1], sp_input.dense_shape());
}

SparseTensor concat(int64_t axis, const std::vector<SparseTensor>& sp_inputs,
                    const SparseConcatOptions& options, SourceLocation location) {
  const NameScope scope("SparseConcat", location);
  if (sp_inputs.empty()) Fail("sp_inputs must hold at least one tensor");
  if (sp_inputs.size() == 1) return sp_inputs[0];
  const size_t count = sp_inputs.size();
  std::vector<Tensor> parts(3 * count);
  for (size_t i = 0; i < count; ++i) {
    parts[i] = sp_inputs[i].indices();
    parts[count + i] = sp_inputs[i].values();
    parts[2 * count + i] = sp_inputs[i].dense_shape();
  }
  if (options.expand_nonconcat_dims) {
    const std::span<Tensor> shapes = std::span(parts).last(count);
    const int rank = RankOf(sp_inputs[0], "concat");
    const Tensor largest = reduce_max(stack(shapes), {.axis = 0});
    const Tensor is_joined = equal(range(rank), RequireAxis(axis, rank));
    for (Tensor& sizes : shapes) sizes = where(is_joined, sizes, largest);
  }
  return FromParts(ApplyAll(kSparseConcat, std::vector<Input>(parts.begin(), parts.end()),
                            {{"concat_dim", axis}}, scope.name()));
}

SparseTensor reshape(const SparseTensor& sp_input, const IntList& shape) {
  const NameScope scope("SparseReshape", shape.location());
  const std::vector<Tensor> parts =
      ApplyAll(kSparseReshape, {sp_input.indices(), sp_input.dense_shape(), Int64s(shape, "shape")},
               {}, scope.name());
  return SparseAccess::Make(parts[0], sp_input.values(), parts[1]);
}

SparseTensor transpose(const SparseTensor& sp_input, const SparseTransposeOptions& options,
                       SourceLocation location) {
  const NameScope scope("SparseTranspose", location);
  Ints in_order(RankOf(sp_input, "transpose"));
  std::iota(in_order.begin(), in_order.end(), 0);
  const Ints perm = options.perm.has_value() ? RequireInts(*options.perm, "perm")
                                             : Ints(in_order.rbegin(), in_order.rend());
  if (!std::ranges::is_permutation(perm, in_order)) {
    Fail("perm = {} is no permutation of the axes of shape {}", Shape(std::span(perm)),
         sp_input.shape());
  }
  return reorder(SparseAccess::Make(gather(sp_input.indices(), perm, {.axis = 1}),
                                    sp_input.values(), SizesOf(sp_input, perm)));
}

SparseTensor slice(const SparseTensor& sp_input, const IntList& start, const IntList& size) {
  const NameScope scope("SparseSlice", start.location());
  const Tensor from = Int64s(start, "start");
  return FromParts(ApplyAll(
      kSparseSlice,
      {sp_input.indices(), sp_input.values(), sp_input.dense_shape(), from, Int64s(size, "size")},
      {}, scope.name()));
}

SparseTensor retain(const SparseTensor& sp_input, const Operand& to_retain) {
  const NameScope scope("SparseRetain", to_retain.location());
  const Tensor mask = ensure_shape(convert_to_tensor(to_retain, bool_), {none});
  CheckSameCount(SizeOfAxis(mask, 0), SizeOfAxis(sp_input.values(), 0),
                 "to_retain must be as long as the values");
  const Tensor kept = tracefn::reshape(where(mask), {-1});
  const Tensor indices = gather(sp_input.indices(), kept);
  return SparseAccess::Make(indices, gather(sp_input.values(), kept), sp_input.dense_shape());
}

FillEmptyRowsResult fill_empty_rows(const SparseTensor& sp_input, const Operand& default_value) {
  const std::vector<Tensor> parts =
      ApplyAll(kSparseFillEmptyRows,
               {sp_input.indices(), sp_input.values(), sp_input.dense_shape(), default_value});
  return {SparseAccess::Make(parts[0], parts[1], sp_input.dense_shape()), parts[2]};
}

Tensor reduce_sum(const SparseTensor& sp_input, const ReduceOptions& options,
                  SourceLocation location) {
  const NameScope scope("SparseReduceSum", location);
  const SparseTensor kept = Projected(sp_input, options);
  if (RankOf(kept, "reduce_sum") == 0) return math::reduce_sum(kept.values());
  return scatter_nd(kept.indices(), kept.values(), kept.dense_shape());
}

SparseTensor reduce_sum_sparse(const SparseTensor& sp_input, const ReduceOptions& options,
                               SourceLocation location) {
  const NameScope scope("SparseReduceSumSparse", location);
  return MergeRepeats(Projected(sp_input, options)).first;
}

SparseTensor add(const SparseTensor& a, const SparseTensor& b, const SparseAddOptions& options,
                 SourceLocation location) {
  const NameScope scope("SparseAdd", location);
  if (!a.shape().is_compatible_with(b.shape())) {
    Fail<InvalidArgumentError>("The operands must have the same shape: {} vs. {}", a.shape(),
                               b.shape());
  }
  CheckSameShape(a.dense_shape(), b.dense_shape());
  CheckInBounds(a);
  CheckInBounds(b);
  const Tensor indices = tracefn::concat({a.indices(), b.indices()}, 0);
  const auto [sum, terms] = MergeRepeats(
      SparseAccess::Make(indices, tracefn::concat({a.values(), b.values()}, 0), a.dense_shape()));
  if (options.threshold <= 0) return sum;
  const Tensor is_small = cast(abs(sum.values()), float64) < options.threshold;
  return retain(sum, logical_not(logical_and(is_small, terms > 1)));
}

Tensor add(const SparseTensor& a, const Operand& b) {
  const NameScope scope("SparseTensorDenseAdd", b.location());
  const Tensor dense = ToTensor(b, a.dtype(), "b");
  CheckSameShape(a.dense_shape(), shape(dense, {.out_type = int64}));
  return tensor_scatter_nd_add(dense, a.indices(), a.values());
}

Tensor add(const Operand& a, const SparseTensor& b) { return add(b, a); }

Tensor sparse_dense_matmul(const SparseTensor& sp_a, const Operand& b,
                           const SparseMatmulOptions& options) {
  return Apply(kSparseTensorDenseMatMul, {sp_a.indices(), sp_a.values(), sp_a.dense_shape(), b},
               {{"adjoint_a", options.adjoint_a}, {"adjoint_b", options.adjoint_b}});
}

// The transpose of the product of the transposes, which conjugates nothing.
Tensor sparse_dense_matmul(const Operand& a, const SparseTensor& sp_b,
                           const SparseMatmulOptions& options) {
  const NameScope scope("SparseTensorDenseMatMul", a.location());
  const Tensor flipped = tracefn::transpose(ToTensor(a, sp_b.dtype(), "a"));
  return tracefn::transpose(sparse_dense_matmul(
      transpose(sp_b), flipped, {.adjoint_a = options.adjoint_b, .adjoint_b = options.adjoint_a}));
}

}  // namespace sparse

SparseTensor operator*(const SparseTensor& x, const Operand& y) {
  const NameScope scope("mul", y.location());
  return x.with_values(x.values() * AtEntries(x, y));
}

SparseTensor operator/(const SparseTensor& x, const Operand& y) {
  const NameScope scope("truediv", y.location());
  return x.with_values(x.values() / AtEntries(x, y));
}

Tensor MatrixEntries::Rows() const {
  const TensorShape known = sparse_.has_value() ? sparse_.shape() : ragged_.shape();
  if (!known.is_compatible_with({none, none})) {
    Fail("The ids must be a matrix, but have shape {}", known);
  }
  return sparse_.has_value() ? sparse_.indices()[{all, 0}] : RowIdsOf(ragged_);
}

Tensor nn::embedding_lookup_sparse(const Operand& params, const MatrixEntries& sp_ids,
                                   const MatrixEntries& sp_weights,
                                   const EmbeddingLookupSparseOptions& options) {
  const NameScope scope("embedding_lookup_sparse", params.location());
  const std::string& combiner = options.combiner;
  if (combiner != "mean" && combiner != "sqrtn" && combiner != "sum") {
    Fail(R"(combiner must be one of "mean", "sqrtn" or "sum", but is "{}")", combiner);
  }
  const Tensor rows = sp_ids.Rows();
  if (!sp_weights.has_value() && !options.max_norm.has_value()) {
    const OpDef& op = combiner == "sum"    ? kSparseSegmentSum
                      : combiner == "mean" ? kSparseSegmentMean
                                           : kSparseSegmentSqrtN;
    return Apply(op, {params, sp_ids.values(), rows}, {}, scope.name());
  }
  Tensor embeddings = gather(params, sp_ids.values());
  if (options.max_norm.has_value()) embeddings = ClipRows(embeddings, *options.max_norm);
  const Tensor given = sp_weights.has_value() ? sp_weights.values() : ones_like(rows);
  CheckSameCount(SizeOfAxis(given, 0), SizeOfAxis(rows, 0), "There must be a weight for each id");
  const Tensor weights = AsColumn(cast(given, embeddings.dtype()), embeddings);
  Tensor sums = math::segment_sum(embeddings * weights, rows);
  if (combiner == "sum") return sums;
  return math::divide_no_nan(sums, combiner == "mean"
                                       ? math::segment_sum(weights, rows)
                                       : sqrt(math::segment_sum(square(weights), rows)));
}

}  // namespace tracefn
