// The ops on sparse tensors. They take time linear in the entries and in any dense result. A
// negative axis counts from the end. An entry outside the dense shape is an InvalidArgumentError
// that gives its position and its index.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tracefn/tracer/ops/reduce.h"
#include "tracefn/tracer/ragged/ragged_tensor.h"
#include "tracefn/tracer/sparse/sparse_tensor.h"

namespace tracefn {

struct ToDenseOptions {
  OptionalOperand default_value = none;  // zero, or the empty string
  bool validate_indices = true;          // whether to refuse entries out of order, or repeated
};

struct SparseConcatOptions {
  bool expand_nonconcat_dims = false;  // whether the other axes may differ, and take the largest
};

struct SparseTransposeOptions {
  OptionalIntList perm = none;  // the axes in reverse
};

struct SparseAddOptions {
  double threshold = 0;  // drops sums of two entries whose magnitude is below it
};

struct SparseMatmulOptions {
  bool adjoint_a = false;
  bool adjoint_b = false;
};

struct FillEmptyRowsResult {
  SparseTensor output;
  Tensor empty_row_indicator;
};

namespace sparse {

Tensor to_dense(const SparseTensor& sp_input, const ToDenseOptions& options = {},
                SourceLocation location = SourceLocation::Here());
// The elements that are not zero.
SparseTensor from_dense(const Operand& tensor);

// Puts the entries in row-major order.
SparseTensor reorder(const SparseTensor& sp_input,
                     SourceLocation location = SourceLocation::Here());

// The entries of each input are shifted by the dense sizes of those before it.
SparseTensor concat(int64_t axis, const std::vector<SparseTensor>& sp_inputs,
                    const SparseConcatOptions& options = {},
                    SourceLocation location = SourceLocation::Here());

// One dimension may be -1.
SparseTensor reshape(const SparseTensor& sp_input, const IntList& shape);
SparseTensor transpose(const SparseTensor& sp_input, const SparseTransposeOptions& options = {},
                       SourceLocation location = SourceLocation::Here());
SparseTensor slice(const SparseTensor& sp_input, const IntList& start, const IntList& size);

// Keeps the entries for which the vector of bools is true.
SparseTensor retain(const SparseTensor& sp_input, const Operand& to_retain);
// Gives each row that has no entry one in its first column.
FillEmptyRowsResult fill_empty_rows(const SparseTensor& sp_input, const Operand& default_value);

// These need a known rank, and axes that are known while tracing. Repeated entries add up.
Tensor reduce_sum(const SparseTensor& sp_input, const ReduceOptions& options = {},
                  SourceLocation location = SourceLocation::Here());
// With an entry, in order, wherever any was summed.
SparseTensor reduce_sum_sparse(const SparseTensor& sp_input, const ReduceOptions& options = {},
                               SourceLocation location = SourceLocation::Here());

// The shapes must be equal. A sum of two sparse tensors is in order.
SparseTensor add(const SparseTensor& a, const SparseTensor& b, const SparseAddOptions& options = {},
                 SourceLocation location = SourceLocation::Here());
Tensor add(const SparseTensor& a, const Operand& b);
Tensor add(const Operand& a, const SparseTensor& b);

// The product of two matrices, one of them sparse.
Tensor sparse_dense_matmul(const SparseTensor& sp_a, const Operand& b,
                           const SparseMatmulOptions& options = {});
Tensor sparse_dense_matmul(const Operand& a, const SparseTensor& sp_b,
                           const SparseMatmulOptions& options = {});

// Applies `op` to the values, and leaves the implicit zeros as they are.
template <typename Op = Tensor (*)(const Operand&)>
SparseTensor map_values(Op op, const SparseTensor& sp_input,
                        SourceLocation location = SourceLocation::Here()) {
  return sp_input.with_values(internal::OperandAt(op(sp_input.values()), location));
}

}  // namespace sparse

// The dense operand broadcasts to the sparse one's shape, and only the entries are computed.
SparseTensor operator*(const SparseTensor& x, const Operand& y);
SparseTensor operator/(const SparseTensor& x, const Operand& y);

struct EmbeddingLookupSparseOptions {
  std::string combiner = "mean";    // or "sum", or "sqrtn" to divide by the weights' norm
  OptionalOperand max_norm = none;  // to which longer embeddings are scaled down first
};

namespace internal {

// The entries of a sparse or ragged matrix.
class MatrixEntries {
 public:
  MatrixEntries(NoneType) {}
  MatrixEntries(SparseTensor matrix) : sparse_(std::move(matrix)) {}
  template <RaggedLike R>
  MatrixEntries(const R& matrix) : ragged_(matrix) {}

  bool has_value() const { return sparse_.has_value() || ragged_.has_value(); }
  Tensor values() const { return sparse_.has_value() ? sparse_.values() : ragged_.flat_values(); }
  // For each value, its row.
  Tensor Rows() const;

 private:
  SparseTensor sparse_;
  MaybeRagged ragged_;
};

}  // namespace internal

namespace nn {

// For each row of the sparse or ragged matrix `sp_ids`, combines the rows of `params` that it
// names. `sp_weights` has the same entries, or is tf::none. The entries must be sorted by row. An
// empty row gives zeros, but as in TensorFlow the result ends with the last row that has an entry.
Tensor embedding_lookup_sparse(const Operand& params, const internal::MatrixEntries& sp_ids,
                               const internal::MatrixEntries& sp_weights = none,
                               const EmbeddingLookupSparseOptions& options = {});

}  // namespace nn
}  // namespace tracefn
