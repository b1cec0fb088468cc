// Feature crosses: in each row, every combination of one feature from each column.
#include <farmhash.h>

#include <algorithm>
#include <numeric>

#include "tracefn/ops/sparse/entries.h"
#include "tracefn/ops/sparse/sparse_ops.h"
#include "tracefn/ops/strings/common.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/text.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// The inputs are the indices, the values and the shapes of the sparse columns, then the dense
// columns, and for SparseCrossV2 the separator.
struct Layout {
  explicit Layout(const OpContext& context)
      : has_separator(&context.op() == &kSparseCrossV2),
        sparse(static_cast<int>(context.attr<int64_t>("N"))),
        columns(context.num_inputs() - 2 * sparse - (has_separator ? 1 : 0)) {}

  int ValuesInput(int column) const { return column + (column < sparse ? sparse : 2 * sparse); }

  bool has_separator;
  int sparse;
  int columns;
};

absl::Status InferCross(InferContext& context) {
  const Layout layout(context);
  if (layout.has_separator) {
    RETURN_IF_ERROR(CheckRank(context.shape(context.num_inputs() - 1), 0, "sep"));
  } else if (const int64_t buckets = context.attr<int64_t>("num_buckets"); buckets < 0) {
    return InvalidArgument("num_buckets must not be negative, but is {}", buckets);
  } else if (context.attr<bool>("hashed_output") != (context.output_dtype(1) == DType::kInt64)) {
    return InvalidArgument("out_type must be int64 with hashed_output, and string without");
  }
  if (layout.columns < std::max(layout.sparse, 1)) {
    return InvalidArgument("A cross needs a column, and values for each sparse one");
  }
  for (int column = 0; column < layout.columns; ++column) {
    const int values = layout.ValuesInput(column);
    if (context.dtype(values) != DType::kInt64 && context.dtype(values) != DType::kString) {
      return InvalidArgument("Column {} must hold int64 or string, but holds {}", column,
                             NameOf(context.dtype(values)));
    }
    if (column >= layout.sparse) {
      RETURN_IF_ERROR(CheckRank(context.shape(values), 2, "a dense input"));
      continue;
    }
    const int dense_shape = values + layout.sparse;
    ASSIGN_OR_RETURN(const SparseSize size,
                     CheckSparseShapes(context.shape(column), context.shape(values),
                                       context.shape(dense_shape)));
    if (SurelyDifferent(size.rank, 2) || context.dtype(dense_shape) != DType::kInt64) {
      return InvalidArgument("Sparse column {} must have an int64 shape of rank 2", column);
    }
  }
  context.set_shape(0, {kUnknown, 2});
  context.set_shape(1, {kUnknown});
  context.set_shape(2, {2});
  return absl::OkStatus();
}

// TensorFlow's FingerprintCat64.
uint64_t CombineFingerprints(uint64_t first, uint64_t second) {
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto mix = [](uint64_t x) { return x ^ (x >> 47); };
  const uint64_t merged = first ^ kMultiplier ^ (mix(second * kMultiplier) * kMultiplier);
  return mix(mix(merged * kMultiplier) * kMultiplier);
}

struct Column {
  uint64_t Fingerprint(int64_t feature) const {
    if (!is_text) return static_cast<const int64_t*>(values)[feature];
    const std::string& text = static_cast<const std::string*>(values)[feature];
    return util::Fingerprint64(text.data(), text.size());
  }

  void AppendTo(std::string& text, int64_t feature) const {
    if (is_text) {
      AppendText(text, static_cast<const std::string*>(values)[feature]);
    } else {
      AppendText(text, std::to_string(static_cast<const int64_t*>(values)[feature]));
    }
  }

  const void* values;
  bool is_text;
  RowSplits splits;
};

class CrossKernel final : public Kernel {
 public:
  explicit CrossKernel(const PrepareContext& context) : Kernel({.nanos = 1000}), layout_(context) {
    for (int column = 0; column < layout_.columns; ++column) {
      const int input = layout_.ValuesInput(column);
      sources_.push_back({context.shape(input), context.dtype(input) == DType::kString});
    }
    if (context.output_dtype(1) == DType::kString) return;
    const int64_t buckets = context.attr<int64_t>("num_buckets");
    modulus_ = buckets > 0 ? buckets : INT64_MAX;
    hash_key_ = context.attr<int64_t>("hash_key");
  }

  absl::Status Run(const RunArgs& args) const override {
    const int64_t rows = RowsOf(args, 0);
    if (rows < 0) return InvalidArgument("The batch size must not be negative, but is {}", rows);
    RETURN_IF_ERROR(CheckAllocatable(DType::kInt64, {AddDims(rows, 1), layout_.columns + 1}));
    std::vector<Column> columns(layout_.columns);
    for (int i = 0; i < layout_.columns; ++i) {
      ASSIGN_OR_RETURN(columns[i], ReadColumn(args, i, rows));
    }
    RowSplits crosses(rows + 1);
    for (int64_t row = 0; row < rows; ++row) {
      int64_t count = 1;
      for (const Column& column : columns) {
        count = MultiplyDims(count, column.splits[row + 1] - column.splits[row]);
      }
      crosses[row + 1] = AddDims(crosses[row], count);
    }
    RETURN_IF_ERROR(WriteSparseRows(crosses, args, 0, 2));
    ASSIGN_OR_RETURN(void* const out, args.Allocate(1, {crosses.back()}));
    const std::string_view separator =
        layout_.has_separator
            ? std::string_view(*args.in<std::string>(layout_.ValuesInput(layout_.columns)))
            : "_X_";
    Dims features(columns.size());
    for (int64_t row = 0; row < rows; ++row) {
      for (size_t i = 0; i < columns.size(); ++i) features[i] = columns[i].splits[row];
      for (int64_t at = crosses[row]; at < crosses[row + 1]; ++at) {
        if (at % 64 == 0) CheckInterrupt();  // each may hash a long string
        if (modulus_ != 0) {
          static_cast<int64_t*>(out)[at] = Hash(columns, features);
        } else {
          Join(columns, features, separator, static_cast<std::string*>(out)[at]);
        }
        // The last column varies fastest.
        for (size_t i = columns.size(); i-- > 0 && ++features[i] == columns[i].splits[row + 1];) {
          features[i] = columns[i].splits[row];
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  struct Source {
    Shape shape;
    bool is_text;
  };

  int64_t RowsOf(const RunArgs& args, int column) const {
    return column < layout_.sparse ? *args.in<int64_t>(2 * layout_.sparse + column)
                                   : sources_[column].shape[0];
  }

  absl::StatusOr<Column> ReadColumn(const RunArgs& args, int index, int64_t rows) const {
    if (RowsOf(args, index) != rows) {
      return InvalidArgument("Expected batch size {}, but column {} has {}", rows, index,
                             RowsOf(args, index));
    }
    const auto& [shape, is_text] = sources_[index];
    Column column = {args.inputs[layout_.ValuesInput(index)], is_text, RowSplits(rows + 1)};
    if (index >= layout_.sparse) {
      std::fill(column.splits.begin() + 1, column.splits.end(), shape[1]);
    } else {
      for (int64_t entry = 0, previous = 0; entry < shape[0]; ++entry) {
        const int64_t row = args.in<int64_t>(index)[2 * entry];
        if (row < previous || row >= rows) {
          return InvalidArgument(
              "In column {}, the row {} of entry {} is out of order or not in [0, {})", index, row,
              entry, rows);
        }
        ++column.splits[row + 1];
        previous = row;
      }
    }
    std::partial_sum(column.splits.begin(), column.splits.end(), column.splits.begin());
    return column;
  }

  int64_t Hash(const std::vector<Column>& columns, const Dims& features) const {
    uint64_t hash = hash_key_;
    for (size_t i = 0; i < columns.size(); ++i) {
      hash = CombineFingerprints(hash, columns[i].Fingerprint(features[i]));
    }
    return static_cast<int64_t>(hash % modulus_);
  }

  static void Join(const std::vector<Column>& columns, const Dims& features,
                   std::string_view separator, std::string& text) {
    text.clear();
    for (size_t i = 0; i < columns.size(); ++i) {
      if (i > 0) AppendText(text, separator);
      columns[i].AppendTo(text, features[i]);
    }
  }

  Layout layout_;
  std::vector<Source> sources_;
  uint64_t modulus_ = 0;  // 0 if the crosses are strings
  uint64_t hash_key_ = 0;
};

absl::StatusOr<KernelPtr> PrepareCross(PrepareContext& context) {
  return std::make_unique<const CrossKernel>(context);
}

}  // namespace

constinit const OpDef kSparseCross = {
    .name = "SparseCross",
    .inputs = "indices: N*int64, values: sparse_types, shapes: N*int64, dense_inputs: dense_types",
    .outputs = "output_indices: int64, output_values: out_type, output_shape: int64",
    .attrs =
        "N: int, hashed_output: bool, num_buckets: int, hash_key: int, sparse_types: types, "
        "dense_types: types, out_type: int64|string, internal_type: int64|string",
    .traits = kSizesOutputs,
    .infer = InferCross,
    .prepare = PrepareCross};

constinit const OpDef kSparseCrossV2 = {
    .name = "SparseCrossV2",
    .inputs =
        "indices: N*int64, values: sparse_types, shapes: N*int64, dense_inputs: dense_types, sep: "
        "string",
    .outputs = "output_indices: int64, output_values: string, output_shape: int64",
    .attrs = "N: int, sparse_types: types, dense_types: types",
    .traits = kSizesOutputs,
    .infer = InferCross,
    .prepare = PrepareCross};

}  // namespace tracefn::internal
