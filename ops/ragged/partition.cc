#include "tracefn/ops/ragged/partition.h"

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

struct Extent {
  int64_t items = 0;
  int64_t longest_row = 0;
};

absl::StatusOr<Extent> MeasureSplits(const RowPartition& partition, int64_t rows, size_t level) {
  const Indices& splits = partition.elements;
  if (partition.size - 1 != rows) {
    return InvalidArgument("partition {} has {} row_splits, but must describe {} rows", level,
                           partition.size, rows);
  }
  if (splits[0] != 0) {
    return InvalidArgument("row_splits must start at 0, but row_splits[0] = {} in partition {}",
                           splits[0], level);
  }
  RETURN_IF_ERROR(CheckSplitsAscend(splits, partition.size, level));
  Extent extent = {.items = splits[rows]};
  for (int64_t row = 0; row < rows; ++row) {
    extent.longest_row = std::max(extent.longest_row, splits[row + 1] - splits[row]);
  }
  return extent;
}

absl::StatusOr<Extent> MeasureRowIds(const RowPartition& partition, int64_t rows, size_t level) {
  Extent extent = {.items = partition.size};
  int64_t previous = 0;
  int64_t length = 0;
  for (int64_t i = 0; i < partition.size; ++i) {
    const int64_t id = partition.elements[i];
    if (id < 0 || id >= rows) {
      return InvalidArgument("value_rowids[{}] = {} is not in [0, {}) in partition {}", i, id, rows,
                             level);
    }
    if (id < previous) {
      return InvalidArgument(
          "value_rowids must be sorted, but value_rowids[{}] = {} follows {} in partition {}", i,
          id, previous, level);
    }
    length = id == previous ? length + 1 : 1;
    previous = id;
    extent.longest_row = std::max(extent.longest_row, length);
  }
  return extent;
}

}  // namespace

absl::Status CheckSplitsShapes(const InferContext& context, int first, int count) {
  for (int input = first; input < first + count; ++input) {
    RETURN_IF_ERROR(CheckRank(context.shape(input), 1, "row_splits"));
    if (context.shape(input).num_elements() == 0) {
      return InvalidArgument("row_splits may not be empty, but input {} is", input);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSplitsAscend(const Indices& splits, int64_t size, size_t level) {
  int64_t previous = 0;
  for (int64_t i = 0; i < size; ++i) {
    const int64_t split = splits[i];
    if (split < previous) [[unlikely]] {
      if (i == 0) {
        return InvalidArgument("row_splits[0] = {} is negative in partition {}", split, level);
      }
      return InvalidArgument(
          "row_splits must be sorted, but row_splits[{}] = {} follows {} in partition {}", i, split,
          previous, level);
    }
    previous = split;
  }
  return absl::OkStatus();
}

absl::StatusOr<Dims> CheckPartitions(const RowPartitions& partitions, int64_t rows,
                                     int64_t values) {
  if (rows < 0) return InvalidArgument("the number of rows must not be negative, but is {}", rows);
  Dims bounds = {rows};
  for (size_t level = 0; level < partitions.size(); ++level) {
    const RowPartition& partition = partitions[level];
    ASSIGN_OR_RETURN(const Extent extent, partition.kind == RowPartition::Kind::kRowSplits
                                              ? MeasureSplits(partition, rows, level)
                                              : MeasureRowIds(partition, rows, level));
    bounds.push_back(extent.longest_row);
    rows = extent.items;
  }
  if (rows != values) {
    return InvalidArgument("partition {} describes {} values, but there are {}",
                           partitions.size() - 1, rows, values);
  }
  return bounds;
}

absl::StatusOr<Dims> CheckNestedSplits(std::span<const Array> nested, const Shape& values) {
  RETURN_IF_ERROR(CheckMinRank(values, 1, "flat_values"));
  RowPartitions partitions;
  for (const Array& splits : nested) {
    if (splits.shape().rank() != 1 || splits.size() == 0) {
      return InvalidArgument("row_splits cannot have shape {}", splits.shape());
    }
    partitions.push_back(
        {RowPartition::Kind::kRowSplits, {DType::kInt64, splits.data()}, splits.size()});
  }
  return CheckPartitions(partitions, nested[0].size() - 1, values[0]);
}

absl::StatusOr<Array> EqualSplits(int64_t rows, int64_t length) {
  ASSIGN_OR_RETURN(Array splits, Allocate(DType::kInt64, {rows + 1}));
  for (int64_t row = 0; row <= rows; ++row) splits.mutable_elements<int64_t>()[row] = row * length;
  return splits;
}

}  // namespace tracefn::internal
