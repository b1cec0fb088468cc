// Reading and checking how a ragged tensor's items are cut into rows.
#pragma once

#include <absl/container/inlined_vector.h>

#include <span>

#include "tracefn/ops/array/indices.h"
#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

// For `infer`: inputs [first, first + count) must be vectors of at least one split.
absl::Status CheckSplitsShapes(const InferContext& context, int first, int count);

// Refuses a negative split, and one below the split before it. `level` counts from the outermost
// partition, and only names it in the error.
absl::Status CheckSplitsAscend(const Indices& splits, int64_t size, size_t level);

// One ragged dimension. Its items are the rows of the next one, or else the values.
struct RowPartition {
  enum class Kind { kRowSplits, kValueRowIds };

  // Row `index` holds the items [begin, end). The default lies before the first row.
  struct Row {
    int64_t index = -1;
    int64_t begin = 0;
    int64_t end = 0;
  };

  // Moves `row` forward to the one that holds `item`. CheckPartitions must have passed.
  void Seek(int64_t item, Row& row) const {
    while (row.end <= item) {
      row.begin = row.end;
      if (kind == Kind::kRowSplits) {
        row.end = elements[++row.index + 1];
      } else {
        row.index = elements[row.begin];
        while (row.end < size && elements[row.end] == row.index) ++row.end;
      }
    }
  }

  Kind kind;
  Indices elements;
  int64_t size;  // at least 1 for splits
};

using RowPartitions = absl::InlinedVector<RowPartition, 4>;

// Checks that the partitions, outermost first, cut exactly `values` values into `rows` rows. Gives
// `rows`, followed by the length of the longest row of each.
absl::StatusOr<Dims> CheckPartitions(const RowPartitions& partitions, int64_t rows, int64_t values);

// The same for arrays of int64 splits, of any shapes, and the shape of the flat values.
absl::StatusOr<Dims> CheckNestedSplits(std::span<const Array> nested, const Shape& values);

// The int64 splits of `rows` rows of one length, whose product must be a valid size.
absl::StatusOr<Array> EqualSplits(int64_t rows, int64_t length);

// Calls visit(coordinates, begin, end) in order for each innermost row that holds values, which are
// [begin, end). There is a coordinate for each partition. CheckPartitions must have passed.
template <typename Visit>
void ForEachInnermostRow(const RowPartitions& partitions, int64_t values, Visit visit) {
  const size_t last = partitions.size() - 1;
  absl::InlinedVector<RowPartition::Row, 4> rows(partitions.size());
  Dims coordinates(partitions.size());
  for (RowPartition::Row innermost; innermost.end < values;) {
    partitions[last].Seek(innermost.end, innermost);
    int64_t item = innermost.index;
    for (size_t level = last; level-- > 0;) {
      partitions[level].Seek(item, rows[level]);
      coordinates[level + 1] = item - rows[level].begin;
      item = rows[level].index;
    }
    coordinates[0] = item;
    visit(std::span<const int64_t>(coordinates), innermost.begin, innermost.end);
  }
}

}  // namespace tracefn::internal
