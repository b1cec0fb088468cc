// Between ragged tensors and nested lists, text, and dense and sparse tensors.
#include <algorithm>
#include <ostream>

#include "tracefn/ops/ragged/partition.h"
#include "tracefn/ops/ragged/ragged_ops.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/formats/ragged_text.h"
#include "tracefn/tracer/internal/literals.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/internal/checks.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/reduce.h"
#include "tracefn/tracer/ragged/internal/rows.h"
#include "tracefn/tracer/sparse/internal/entries.h"

namespace tracefn {

using namespace internal;

namespace {

// The lists of a literal, depth by depth, and its values.
class Nesting {
 public:
  explicit Nesting(const Literal& literal) { Visit(literal, 0); }

  // At least that of its deepest list.
  int rank() const { return static_cast<int>(splits_.size()); }
  bool has_values() const { return value_depth_ >= 0; }

  void DeepenTo(int rank) { splits_.resize(std::max(rank, this->rank()), {0}); }

  // Those of the lists at `depth`, whose items lie along that axis.
  const Ints& splits(int depth) const { return splits_[depth]; }

  // With the axes after `ragged_rank` as its inner ones.
  Array Values(int ragged_rank, DType dtype) const {
    Dims dims = {splits_[ragged_rank].back()};
    for (int depth = ragged_rank + 1; depth < rank(); ++depth) dims.push_back(DenseLength(depth));
    Array values(dtype, dims);
    void* next = values.mutable_data();
    for (const Literal* leaf : leaves_) {
      const Array part = ToArray(*leaf, dtype, CallerLine());
      CopyElements(dtype, part.data(), part.size(), next);
      next = Advance(dtype, next, part.size());
    }
    return values;
  }

 private:
  void Visit(const Literal& literal, int depth) {
    if (depth >= kMaxRank) Fail("The lists are nested more than {} deep", kMaxRank);
    const Array& values = LiteralAccess::values(literal);
    const std::vector<Literal>& items = LiteralAccess::items(literal);
    const int own_rank = values ? values.shape().rank() : 1;
    if (own_rank > 0) {
      DeepenTo(depth + 1);
      splits_[depth].push_back(splits_[depth].back() +
                               (values ? values.size() : std::ssize(items)));
    }
    if (values && values.size() > 0) {
      if (!has_values()) value_depth_ = depth + own_rank;
      if (value_depth_ != depth + own_rank) FailOnDepth();
      leaves_.push_back(&literal);
    }
    if (has_values() && rank() > value_depth_) FailOnDepth();
    for (const Literal& item : items) Visit(item, depth + 1);
  }

  [[noreturn]] static void FailOnDepth() {
    Fail("all scalar values must have the same nesting depth");
  }

  int64_t DenseLength(int depth) const {
    const Ints& at = splits_[depth];
    for (size_t row = 1; row + 1 < at.size(); ++row) {
      if (at[row + 1] - at[row] == at[1]) continue;
      Fail(
          "inner values have inconsistent shape: along axis {}, row {} has length {}, and row 0 {}",
          depth, row, at[row + 1] - at[row], at[1]);
    }
    return at.size() > 1 ? at[1] : 0;
  }

  std::vector<Ints> splits_;
  std::vector<const Literal*> leaves_;
  int value_depth_ = -1;
};

// The splits of an eager value, as int64. They may have been made unchecked, or borrow memory that
// has changed since.
std::vector<Array> CheckedSplits(const MaybeRagged& x) {
  std::vector<Array> nested;
  for (const Partition& rows : PartitionsOf(x)) {
    if (rows.splits.is_symbolic()) rows.splits.data<int64_t>();  // throws
    nested.push_back(ToArray(LiteralAccess::Make(EagerArray(rows.splits)), int64, CallerLine()));
  }
  if (x.is_ragged()) {
    ThrowIfError(CheckNestedSplits(nested, StaticShape(RaggedAccess::flat_values(x))).status());
  }
  return nested;
}

// Of each row of `tensor`, without the items at its end that equal the padding.
Tensor LengthsWithout(const Tensor& tensor, const Operand& padding) {
  const int rank = RequireRank(tensor, "from_tensor");
  if (const Shape known = StaticShapeOf(padding); known.rank() > rank - 2) {
    Fail("padding of shape {} does not suit the items of a tensor of shape {}",
         ToTensorShape(known), tensor.shape());
  }
  Tensor is_value = not_equal(tensor, padding);
  if (rank > 2) is_value = reduce_any(is_value, {.axis = range(2, rank)});
  const Tensor ends = range(SizeOfAxis(tensor, 1)) + 1;
  return maximum(reduce_max(cast(is_value, int64) * ends, {.axis = 1}), 0);
}

Tensor ClampedLengths(const Tensor& tensor, const Operand& given) {
  const Tensor lengths = ToTensor(given, int64, "lengths");
  if (!kIndexTypes.contains(lengths.dtype()) || RequireRank(lengths, "from_tensor") != 1) {
    Fail("lengths must be an int32 or int64 vector, but is {} of shape {}", lengths.dtype(),
         lengths.shape());
  }
  CheckSameCount(SizeOfAxis(lengths, 0), SizeOfAxis(tensor, 0),
                 "There must be as many lengths as rows");
  return clip_by_value(cast(lengths, int64), 0, SizeOfAxis(tensor, 1));
}

}  // namespace

RaggedTensor ragged::constant(const Literal& pylist, const RaggedConstantOptions& options,
                              SourceLocation location) {
  const NameScope scope("RaggedConstant", location);
  Nesting nesting(pylist);
  const int ragged_rank = options.ragged_rank.value_or(std::max(nesting.rank() - 1, 1));
  if (ragged_rank < 1 || ragged_rank >= kMaxRank) {
    Fail("ragged_rank = {} is not in [1, {})", ragged_rank, kMaxRank);
  }
  if (nesting.has_values() && nesting.rank() <= ragged_rank) {
    Fail("Values that are nested {} deep cannot have ragged_rank {}: use tf::constant",
         nesting.rank(), ragged_rank);
  }
  nesting.DeepenTo(ragged_rank + 1);

  DType dtype = NaturalDType(pylist, scope.location());
  if (options.dtype != DType::kInvalid) dtype = options.dtype;
  if (dtype == DType::kInvalid) dtype = float32;
  if (!kAllTypes.contains(dtype)) Fail<TypeError>("dtype {} is not supported", dtype);
  if (!kIndexTypes.contains(options.row_splits_dtype)) {
    Fail("row_splits must be int32 or int64, not {}", options.row_splits_dtype);
  }
  const Tensor values = Constant(nesting.Values(ragged_rank, dtype), "values");
  std::vector<Partition> partitions;
  for (int depth = 1; depth <= ragged_rank; ++depth) {
    partitions.push_back({ToTensor(nesting.splits(depth), options.row_splits_dtype, "row_splits")});
  }
  return RaggedAccess::Make(values, std::move(partitions));
}

std::vector<Array> MaybeRagged::SplitsOfEachAxis(int rank) const {
  std::vector<Array> splits = CheckedSplits(*this);
  const Shape& values = StaticShape(flat_values_);
  if (ragged_rank() + values.rank() != rank) {
    Fail("to_list was asked for rank {}, but the shape is {}", rank, shape());
  }
  for (int axis = 1; axis < values.rank(); ++axis) {
    splits.push_back(ValueOrThrow(EqualSplits(values.Product(0, axis), values[axis])));
  }
  return splits;
}

std::string to_string(const MaybeRagged& value) {
  if (!value.is_ragged()) return to_string(value.flat_values());
  if (value.is_symbolic()) {
    return fmt::format("tf.RaggedTensor(values={}, row_splits={})", value.values(),
                       value.row_splits());
  }
  const std::vector<Array> splits = CheckedSplits(value);
  return fmt::format("<tf.RaggedTensor {}>",
                     RaggedText(EagerArray(RaggedAccess::flat_values(value)), splits));
}

std::ostream& operator<<(std::ostream& stream, const MaybeRagged& value) {
  return stream << to_string(value);
}

Tensor MaybeRagged::to_tensor(const ToTensorOptions& options, SourceLocation location) const {
  const NameScope scope("RaggedToTensor", location);
  const TensorShape own = shape();
  if (!is_ragged()) {
    return options.shape.has_rank() ? RaggedTensor::from_tensor(flat_values_).to_tensor(options)
                                    : flat_values_;
  }
  // The op does not know that a dimension is uniform, which matters where there are no rows.
  Ints sizes = options.shape.has_rank() ? options.shape.as_list() : Ints();
  if (own.has_rank()) {
    if (!options.shape.has_rank()) sizes.assign(own.rank(), -1);
    if (std::ssize(sizes) != own.rank()) {
      Fail("shape {} must have the rank of the RaggedTensor, whose shape is {}", options.shape,
           own);
    }
    for (int axis = 1; axis <= ragged_rank(); ++axis) {
      if (sizes[axis] < 0) sizes[axis] = own[axis];
    }
  }
  const Operand wanted = sizes.empty() ? Operand(int64_t{-1}) : Operand(sizes);
  const Operand padding =
      options.default_value.has_value() ? *options.default_value : ZeroOperand(dtype());
  std::vector<Input> inputs = {wanted, flat_values_, padding};
  for (const Partition& rows : partitions_) inputs.emplace_back(rows.splits);
  return Apply(kRaggedTensorToTensor, inputs,
               {{"row_partition_types", std::vector<std::string>(ragged_rank(), "ROW_SPLITS")}});
}

RaggedTensor RaggedTensor::from_tensor(const Operand& tensor, const FromTensorOptions& options) {
  const NameScope scope("RaggedFromTensor", tensor.location());
  const MaybeRagged dense(ToTensor(tensor));
  const int rank = RankOf(dense, "from_tensor");
  if (options.ragged_rank < 1 || options.ragged_rank >= rank) {
    Fail("ragged_rank must be at least 1 and below the rank, but is {} for shape {}",
         options.ragged_rank, dense.shape());
  }
  if (options.lengths.has_value() && options.padding.has_value()) {
    Fail("Specify argument `lengths` or `padding`, but not both.");
  }
  if (!options.lengths.has_value() && !options.padding.has_value()) {
    return WithSplitsDType(WithRaggedRank(dense, options.ragged_rank), options.row_splits_dtype);
  }
  const MaybeRagged outer = WithRaggedRank(dense, options.ragged_rank - 1);
  const Tensor rows = outer.flat_values();
  const Tensor lengths = options.lengths.has_value() ? ClampedLengths(rows, *options.lengths)
                                                     : LengthsWithout(rows, *options.padding);
  const Tensor starts = range(SizeOfAxis(lengths, 0)) * SizeOfAxis(rows, 1);
  const MaybeRagged kept = Ranges(starts, starts + lengths);
  const MaybeRagged values = GatherRows(MergeOuterAxes(MaybeRagged(rows)), kept.flat_values());
  return WithSplitsDType(Partitioned(Partitioned(values, RowsOf(kept)), PartitionsOf(outer)),
                         options.row_splits_dtype);
}

SparseTensor MaybeRagged::to_sparse(SourceLocation location) const {
  const NameScope scope("RaggedToSparse", location);
  RowsOf(*this);
  std::vector<Input> inputs;
  inputs.reserve(partitions_.size() + 1);
  for (const Partition& rows : partitions_) inputs.emplace_back(rows.splits);
  inputs.emplace_back(flat_values_);
  const std::vector<Tensor> parts = ApplyAll(kRaggedTensorToSparse, inputs);
  return SparseAccess::Make(parts[0], parts[1], parts[2]);
}

RaggedTensor RaggedTensor::from_sparse(const SparseTensor& st_input,
                                       const FromSparseOptions& options, SourceLocation location) {
  const NameScope scope("RaggedFromSparse", location);
  if (const TensorShape known = st_input.shape(); !known.is_compatible_with({none, none})) {
    Fail("rank(st_input) must be 2, but its shape is {}", known);
  }
  const Tensor indices = ensure_shape(st_input.indices(), {none, 2});
  CheckInBounds(st_input);
  const Tensor rows = indices[{all, 0}];
  const Tensor columns = indices[{all, 1}];
  const auto before = [](const Tensor& numbers) {
    return concat({Ints{-1}, numbers}, 0)[Slice{.stop = -1}];
  };
  const Tensor row_before = before(rows);
  const Tensor next_column = where(equal(rows, row_before), before(columns) + 1, 0);
  const FirstFailure bad(logical_and(equal(columns, next_column), rows >= row_before));
  bad.Report("SparseTensor is not right-ragged: indices[{}] = {} leaves a gap or is out of order",
             {bad.position(), bad.In(indices)});
  const Partition partition = RowsOfIds(maximum(rows, 0), DenseSizeOf(st_input, 0));
  return WithSplitsDType(Partitioned(MaybeRagged(st_input.values()), partition),
                         options.row_splits_dtype);
}

}  // namespace tracefn
