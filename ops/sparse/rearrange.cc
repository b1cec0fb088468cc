// Ops that move the entries of a sparse tensor, into another or into a dense one.
#include <algorithm>

#include "tracefn/ops/array/element_mover.h"
#include "tracefn/ops/array/operands.h"
#include "tracefn/ops/sparse/entries.h"
#include "tracefn/ops/sparse/sparse_ops.h"
#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Of the sparse tensor in the first three inputs.
absl::StatusOr<SparseSize> CheckFirstInputs(const OpContext& context) {
  return CheckSparseShapes(context.shape(0), context.shape(1), context.shape(2));
}

SparseSize SizeOfIndices(const Shape& indices) { return {indices[0], indices[1]}; }

double NanosFor(SparseSize size) { return 4 * static_cast<double>(size.count * (size.rank + 1)); }

std::span<const int64_t> VectorInput(const RunArgs& args, int input, int64_t size) {
  return {args.in<int64_t>(input), static_cast<size_t>(size)};
}

absl::Status CheckInputInBounds(const RunArgs& args, int indices, int dense_shape,
                                SparseSize size) {
  return CheckInBounds({DType::kInt64, args.inputs[indices]}, size.count,
                       VectorInput(args, dense_shape, size.rank));
}

// Sets outputs 0 and 1, which are the indices and the values.
void SetEntryShapes(InferContext& context, SparseSize size) {
  context.set_shape(0, {size.count, size.rank});
  context.set_shape(1, {size.count});
}

// Appends entries to outputs 0 and 1.
class EntryWriter {
 public:
  EntryWriter(const ElementMover& mover, int64_t rank, void* indices, void* values)
      : mover_(mover), rank_(rank), indices_(static_cast<int64_t*>(indices)), values_(values) {}

  static absl::StatusOr<EntryWriter> Allocate(const ElementMover& mover, SparseSize size,
                                              const RunArgs& args) {
    ASSIGN_OR_RETURN(void* const indices, args.Allocate(0, {size.count, size.rank}));
    ASSIGN_OR_RETURN(void* const values, args.Allocate(1, {size.count}));
    return EntryWriter(mover, size.rank, indices, values);
  }

  int64_t count() const { return count_; }

  // Gives the new entry's index, for the caller to fill.
  int64_t* Add(const void* values, int64_t position) {
    mover_.copy(values, position, 1, values_, count_);
    return indices_ + rank_ * count_++;
  }

  void Add(const int64_t* index, const void* values, int64_t position) {
    CopyRun(index, rank_, Add(values, position));
  }

 private:
  ElementMover mover_;
  int64_t rank_;
  int64_t* indices_;
  void* values_;
  int64_t count_ = 0;
};

absl::Status InferReorder(InferContext& context) {
  ASSIGN_OR_RETURN(const SparseSize size, CheckFirstInputs(context));
  SetEntryShapes(context, size);
  return absl::OkStatus();
}

// The order does not depend on the dense shape, so as in TensorFlow indices may lie outside it.
absl::StatusOr<KernelPtr> PrepareReorder(PrepareContext& context) {
  const SparseSize size = SizeOfIndices(context.shape(0));
  const ElementMover mover(context.dtype(1));
  return MakeKernel({NanosFor(size), SortScratchBytes(size.count)}, [=](const RunArgs& args) {
    const auto* indices = args.in<int64_t>(0);
    EntryWriter writer(mover, size.rank, args.outputs[0], args.outputs[1]);
    for (const int64_t entry : SortEntries(indices, size, size.rank, args.scratch)) {
      writer.Add(indices + entry * size.rank, args.inputs[1], entry);
    }
  });
}

absl::Status InferConcat(InferContext& context) {
  const int parts = context.num_inputs() / 3;
  SparseSize whole = {.count = 0};
  for (int part = 0; part < parts; ++part) {
    ASSIGN_OR_RETURN(const SparseSize size,
                     CheckSparseShapes(context.shape(part), context.shape(parts + part),
                                       context.shape(2 * parts + part)));
    if (SurelyDifferent(whole.rank, size.rank)) {
      return InvalidArgument(
          "Ranks of all input tensors must match: expected {} but got {} at position {}",
          whole.rank, size.rank, part);
    }
    ASSIGN_OR_RETURN(whole.rank, MergeDims(whole.rank, size.rank));
    whole.count = AddDims(whole.count, size.count);
  }
  if (IsKnown(whole.rank)) {
    const int64_t axis = context.attr<int64_t>("concat_dim");
    if (axis < -whole.rank || axis >= whole.rank) {
      return InvalidArgument("concat_dim = {} is not in [{}, {})", axis, -whole.rank, whole.rank);
    }
  }
  SetEntryShapes(context, whole);
  context.set_shape(2, {whole.rank});
  return absl::OkStatus();
}

struct Concatenation {
  int parts;
  SparseSize size;
  int64_t axis;
  std::vector<int64_t> starts;  // the first entry of each part, and then the number of all

  // Writes the dense shape, and the indices of all parts, shifted along the axis.
  absl::Status Join(const RunArgs& args, int64_t* indices) const {
    const std::span<const int64_t> first = VectorInput(args, 2 * parts, size.rank);
    int64_t length = 0;
    for (int part = 0; part < parts; ++part) {
      const int64_t count = starts[part + 1] - starts[part];
      const std::span<const int64_t> shape = VectorInput(args, 2 * parts + part, size.rank);
      if (const absl::Status status =
              CheckInputInBounds(args, part, 2 * parts + part, {count, size.rank});
          !status.ok()) {
        return WithContext(status, fmt::format("input {}", part));
      }
      for (int64_t k = 0; k < size.rank; ++k) {
        if (k == axis ? shape[k] <= INT64_MAX - length : shape[k] == first[k]) continue;
        return InvalidArgument("dense shapes {} and {} (input {}) cannot be joined along axis {}",
                               ListOf(first), ListOf(shape), part, axis);
      }
      int64_t* const shifted = indices + starts[part] * size.rank;
      std::copy_n(args.in<int64_t>(part), count * size.rank, shifted);
      for (int64_t entry = 0; entry < count; ++entry) shifted[entry * size.rank + axis] += length;
      length += shape[axis];
    }
    std::ranges::copy(first, args.out<int64_t>(2));
    args.out<int64_t>(2)[axis] = length;
    return absl::OkStatus();
  }
};

absl::StatusOr<KernelPtr> PrepareConcat(PrepareContext& context) {
  const SparseSize size = SizeOfIndices(context.output_shape(0));
  const int64_t axis = context.attr<int64_t>("concat_dim");
  Concatenation all = {context.num_inputs() / 3, size, axis < 0 ? axis + size.rank : axis, {0}};
  for (int part = 0; part < all.parts; ++part) {
    all.starts.push_back(all.starts.back() + context.shape(part)[0]);
  }
  const ElementMover mover(context.output_dtype(1));
  const size_t sort_bytes = SortScratchBytes(size.count);
  const KernelNeeds needs = {NanosFor(size), sort_bytes + size.count * size.rank * sizeof(int64_t)};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    auto* const indices = reinterpret_cast<int64_t*>(args.scratch + sort_bytes);
    RETURN_IF_ERROR(all.Join(args, indices));
    EntryWriter writer(mover, size.rank, args.outputs[0], args.outputs[1]);
    for (const int64_t entry : SortEntries(indices, size, size.rank, args.scratch)) {
      const auto part = std::ranges::upper_bound(all.starts, entry) - all.starts.begin() - 1;
      writer.Add(indices + entry * size.rank, args.inputs[all.parts + part],
                 entry - all.starts[part]);
    }
    return absl::OkStatus();
  });
}

absl::Status InferFillEmptyRows(InferContext& context) {
  ASSIGN_OR_RETURN(const SparseSize size, CheckFirstInputs(context));
  RETURN_IF_ERROR(CheckRank(context.shape(3), 0, "default_value"));
  if (size.rank == 0) return InvalidArgument("dense_shape must not be empty");
  const std::optional<Dims> dense_shape = context.partial_ints(2);
  SetEntryShapes(context, {kUnknown, size.rank});
  context.set_shape(2, {dense_shape ? dense_shape->front() : kUnknown});
  context.set_shape(3, {size.count});
  return absl::OkStatus();
}

absl::Status FillEmptyRows(SparseSize size, const ElementMover& mover, const RunArgs& args) {
  const auto* indices = args.in<int64_t>(0);
  const int64_t rows = args.in<int64_t>(2)[0];
  RETURN_IF_ERROR(CheckNotNegative({&rows, 1}, "the first dimension of dense_shape"));
  ASSIGN_OR_RETURN(void* const flags, args.Allocate(2, {rows}));
  const std::span is_empty(static_cast<bool*>(flags), rows);
  std::ranges::fill(is_empty, true);
  for (int64_t entry = 0; entry < size.count; ++entry) {
    const int64_t row = indices[entry * size.rank];
    if (row < 0 || row >= rows) {
      return InvalidArgument("{} is out of bounds: its row is not in [0, {})",
                             DescribeEntry({DType::kInt64, indices}, size.rank, entry), rows);
    }
    is_empty[row] = false;
  }

  const SparseSize filled = {size.count + std::ranges::count(is_empty, true), size.rank};
  ASSIGN_OR_RETURN(EntryWriter writer, EntryWriter::Allocate(mover, filled, args));
  ASSIGN_OR_RETURN(void* const places, args.Allocate(3, {size.count}));
  const std::span<const int64_t> order = SortEntries(indices, size, 1, args.scratch);
  auto next = order.begin();
  for (int64_t row = 0; row < rows; ++row) {
    if (is_empty[row]) {
      int64_t* const index = writer.Add(args.inputs[3], 0);
      std::fill_n(index, size.rank, 0);
      index[0] = row;
    }
    for (; next != order.end() && indices[*next * size.rank] == row; ++next) {
      static_cast<int64_t*>(places)[*next] = writer.count();
      writer.Add(indices + *next * size.rank, args.inputs[1], *next);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareFillEmptyRows(PrepareContext& context) {
  const SparseSize size = SizeOfIndices(context.shape(0));
  const ElementMover mover(context.dtype(1));
  return MakeKernel({NanosFor(size), SortScratchBytes(size.count)},
                    [=](const RunArgs& args) { return FillEmptyRows(size, mover, args); });
}

absl::Status InferReshape(InferContext& context) {
  ASSIGN_OR_RETURN(const SparseSize size,
                   CheckSparseShapes(context.shape(0), Shape::UnknownRank(), context.shape(1)));
  RETURN_IF_ERROR(CheckRank(context.shape(2), 1, "new_shape"));
  const int64_t rank = context.shape(2).num_elements();
  context.set_shape(0, {size.count, rank});
  context.set_shape(1, {rank});
  return absl::OkStatus();
}

// Replaces the -1 that `to` may hold.
absl::Status ResolveNewShape(std::span<const int64_t> from, std::span<int64_t> to) {
  int64_t size = 1;
  for (const int64_t dim : from) size = MultiplyDims(size, dim);
  if (size == INT64_MAX)
    return InvalidArgument("dense_shape {} has too many elements", ListOf(from));
  int64_t* open = nullptr;
  int64_t stated = 1;
  for (int64_t& dim : to) {
    if (dim >= 0) {
      stated = MultiplyDims(stated, dim);
    } else if (dim == -1 && open == nullptr) {
      open = &dim;
    } else {
      return InvalidArgument("new_shape {} may have one -1, and no other negative size",
                             ListOf(to));
    }
  }
  if (open != nullptr ? stated == 0 || size % stated != 0 : stated != size) {
    return InvalidArgument("cannot reshape a SparseTensor of shape {}, with {} dense values, to {}",
                           ListOf(from), size, ListOf(to));
  }
  if (open != nullptr) *open = size / stated;
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareReshape(PrepareContext& context) {
  const SparseSize size = SizeOfIndices(context.shape(0));
  const int64_t rank = context.shape(2)[0];
  return MakeKernel({.nanos = NanosFor(size)}, [=](const RunArgs& args) -> absl::Status {
    RETURN_IF_ERROR(CheckInputInBounds(args, 0, 1, size));
    const std::span<const int64_t> from = VectorInput(args, 1, size.rank);
    const std::span to(args.out<int64_t>(1), rank);
    std::copy_n(args.in<int64_t>(2), rank, to.begin());
    RETURN_IF_ERROR(ResolveNewShape(from, to));
    const auto* index = args.in<int64_t>(0);
    auto* out = args.out<int64_t>(0);
    if (std::ranges::equal(from, to)) {
      std::copy_n(index, size.count * rank, out);
      return absl::OkStatus();
    }
    for (int64_t entry = 0; entry < size.count; ++entry, out += rank) {
      int64_t position = 0;
      for (const int64_t dim : from) position = position * dim + *index++;
      for (int64_t axis = rank - 1; axis > 0; --axis) {
        out[axis] = position % to[axis];
        position /= to[axis];
      }
      if (rank > 0) out[0] = position;
    }
    return absl::OkStatus();
  });
}

absl::Status InferSlice(InferContext& context) {
  ASSIGN_OR_RETURN(const SparseSize size, CheckFirstInputs(context));
  if (!Compatible(context.shape(3), {size.rank}) || !Compatible(context.shape(4), {size.rank})) {
    return InvalidArgument("start and size must have shape {}, but have shapes {} and {}",
                           Shape{size.rank}, context.shape(3), context.shape(4));
  }
  SetEntryShapes(context, {kUnknown, size.rank});
  context.set_shape(2, {size.rank});
  return absl::OkStatus();
}

absl::Status SliceEntries(SparseSize size, const ElementMover& mover, const RunArgs& args) {
  const std::span<const int64_t> start = VectorInput(args, 3, size.rank);
  const std::span<const int64_t> wanted = VectorInput(args, 4, size.rank);
  RETURN_IF_ERROR(CheckInputInBounds(args, 0, 2, size));
  RETURN_IF_ERROR(CheckNotNegative(start, "start"));
  RETURN_IF_ERROR(CheckNotNegative(wanted, "size"));
  ASSIGN_OR_RETURN(void* const dense_shape, args.Allocate(2, {size.rank}));
  for (int64_t axis = 0; axis < size.rank; ++axis) {
    static_cast<int64_t*>(dense_shape)[axis] =
        std::clamp<int64_t>(args.in<int64_t>(2)[axis] - start[axis], 0, wanted[axis]);
  }

  const auto* indices = args.in<int64_t>(0);
  auto* const kept = reinterpret_cast<int64_t*>(args.scratch);
  int64_t count = 0;
  for (int64_t entry = 0; entry < size.count; ++entry) {
    bool inside = true;
    for (int64_t axis = 0; axis < size.rank; ++axis) {
      const int64_t offset = indices[entry * size.rank + axis] - start[axis];
      inside &= static_cast<uint64_t>(offset) < static_cast<uint64_t>(wanted[axis]);
    }
    kept[count] = entry;
    count += inside ? 1 : 0;
  }
  ASSIGN_OR_RETURN(EntryWriter writer, EntryWriter::Allocate(mover, {count, size.rank}, args));
  for (const int64_t entry : std::span(kept, count)) {
    const int64_t* const index = indices + entry * size.rank;
    std::transform(index, index + size.rank, start.begin(), writer.Add(args.inputs[1], entry),
                   std::minus());
  }
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareSlice(PrepareContext& context) {
  const SparseSize size = SizeOfIndices(context.shape(0));
  const ElementMover mover(context.dtype(1));
  return MakeKernel({NanosFor(size), size.count * sizeof(int64_t)},
                    [=](const RunArgs& args) { return SliceEntries(size, mover, args); });
}

// SparseToDense also takes a vector or a scalar, for the indices of a vector.
Shape AsIndexMatrix(const Shape& indices) {
  if (!indices.has_rank() || indices.rank() >= 2) return indices;
  return {indices.num_elements(), 1};
}

absl::Status InferToDense(InferContext& context) {
  const Shape& values = context.shape(2);
  ASSIGN_OR_RETURN(
      const SparseSize size,
      CheckSparseShapes(AsIndexMatrix(context.shape(0)),
                        values.rank() == 0 ? Shape::UnknownRank() : values, context.shape(1)));
  RETURN_IF_ERROR(CheckRank(context.shape(3), 0, "default_value"));
  ASSIGN_OR_RETURN(Shape shape, ShapeFromInput(context, 1));
  // No kernel runs for an empty result.
  if (shape.num_elements() == 0 && size.count > 0) {
    return InvalidArgument("indices[0] is out of bounds: need 0 <= index < {}", shape);
  }
  context.set_shape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareToDense(PrepareContext& context) {
  SparseSize size = SizeOfIndices(AsIndexMatrix(context.shape(0)));
  // Any number of empty indices take no memory. All name one element, and two show the repetition.
  if (size.rank == 0 && context.shape(2).rank() == 0) size.count = std::min<int64_t>(size.count, 2);
  const Shape& shape = context.output_shape();
  const DType index_dtype = context.dtype(0);
  const int64_t value_stride = context.shape(2).rank();
  const bool must_ascend = context.attr<bool>("validate_indices");
  const ElementMover mover(context.output_dtype());
  const double nanos =
      NanosFor(size) + NanosToCopyRun(context.output_dtype(), shape.num_elements());
  return MakeKernel({.nanos = nanos}, [=](const RunArgs& args) -> absl::Status {
    const Indices indices(index_dtype, args.inputs[0]);
    RETURN_IF_ERROR(CheckInBounds(indices, size.count, shape.dims()));
    mover.fill(args.inputs[3], shape.num_elements(), args.outputs[0], 0);
    for (int64_t entry = 0, i = 0, previous = -1; entry < size.count; ++entry) {
      int64_t position = 0;
      for (const int64_t dim : shape.dims()) position = position * dim + indices[i++];
      if (must_ascend && position <= previous) {
        return InvalidArgument("{} is {}", DescribeEntry(indices, size.rank, entry),
                               position == previous
                                   ? "repeated"
                                   : "out of order; sort the entries with SparseReorder");
      }
      previous = position;
      mover.copy(args.inputs[2], entry * value_stride, 1, args.outputs[0], position);
    }
    return absl::OkStatus();
  });
}

constexpr std::string_view kSparseOutputs =
    "output_indices: int64, output_values: T, output_shape: int64";

}  // namespace

constinit const OpDef kSparseConcat = {.name = "SparseConcat",
                                       .inputs = "indices: N*int64, values: N*T, shapes: N*int64",
                                       .outputs = kSparseOutputs,
                                       .attrs = "concat_dim: int, N: int, T: any",
                                       .infer = InferConcat,
                                       .prepare = PrepareConcat};

constinit const OpDef kSparseFillEmptyRows = {
    .name = "SparseFillEmptyRows",
    .inputs = "indices: int64, values: T, dense_shape: int64, default_value: T",
    .outputs =
        "output_indices: int64, output_values: T, empty_row_indicator: bool, "
        "reverse_index_map: int64",
    .attrs = "T: any",
    .traits = kSizesOutputs,
    .infer = InferFillEmptyRows,
    .prepare = PrepareFillEmptyRows};

constinit const OpDef kSparseReorder = {
    .name = "SparseReorder",
    .inputs = "input_indices: int64, input_values: T, input_shape: int64",
    .outputs = "output_indices: int64, output_values: T",
    .attrs = "T: any",
    .infer = InferReorder,
    .prepare = PrepareReorder};

constinit const OpDef kSparseReshape = {
    .name = "SparseReshape",
    .inputs = "input_indices: int64, input_shape: int64, new_shape: int64",
    .outputs = "output_indices: int64, output_shape: int64",
    .infer = InferReshape,
    .prepare = PrepareReshape};

constinit const OpDef kSparseSlice = {
    .name = "SparseSlice",
    .inputs = "indices: int64, values: T, shape: int64, start: int64, size: int64",
    .outputs = kSparseOutputs,
    .attrs = "T: any",
    .traits = kSizesOutputs,
    .infer = InferSlice,
    .prepare = PrepareSlice};

constinit const OpDef kSparseToDense = {
    .name = "SparseToDense",
    .inputs =
        "sparse_indices: Tindices, output_shape: known Tindices, sparse_values: T, "
        "default_value: T",
    .outputs = "dense: T",
    .attrs = "validate_indices: bool = true, T: any, Tindices: index",
    .infer = InferToDense,
    .prepare = PrepareToDense};

}  // namespace tracefn::internal
