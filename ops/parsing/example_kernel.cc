#include "tracefn/ops/parsing/example_kernel.h"

#include <algorithm>
#include <numeric>

#include "tracefn/ops/parsing/example.h"
#include "tracefn/ops/strings/common.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/hash_table.h"

namespace tracefn::internal {
namespace {

// First finds where each record has each key, then fills the outputs a feature at a time.
class ExampleKernel final : public Kernel {
 public:
  ExampleKernel(const ExampleBatch& batch, std::vector<FeatureSpec> features, int64_t cells)
      : Kernel({.nanos = 50 * static_cast<double>(cells),
                .scratch_bytes = cells * sizeof(FeatureValues)}),
        batch_(batch),
        records_(batch.shape.num_elements()),
        features_(std::move(features)) {
    for (const FeatureSpec& feature : features_) {
      const int64_t own = std::ssize(columns_);
      columns_.push_back(column_by_key_.try_emplace(feature.key, own).first->second);
    }
  }

  absl::Status Run(const RunArgs& args) const override {
    auto* const cells = reinterpret_cast<FeatureValues*>(args.scratch);
    std::uninitialized_fill_n(cells, records_ * std::ssize(features_), FeatureValues());
    for (int64_t record = 0; record < records_; ++record) {
      RETURN_IF_ERROR(Locate(args.in<std::string>(0)[record], record, cells));
    }
    for (size_t i = 0; i < features_.size(); ++i) {
      const Column column = {features_[i], std::span(cells + columns_[i] * records_, records_)};
      RETURN_IF_ERROR(CheckTypes(column, args));
      RETURN_IF_ERROR(features_[i].layout == FeatureSpec::kFixed    ? WriteFixed(column, args)
                      : features_[i].layout == FeatureSpec::kPadded ? WritePadded(column, args)
                                                                    : WriteRows(column, args));
    }
    return absl::OkStatus();
  }

 private:
  // One feature in all records.
  struct Column {
    const FeatureSpec& spec;
    std::span<const FeatureValues> cells;
  };

  // Of several features with one key, the last counts. One without a list counts only if sparse.
  absl::Status Locate(std::string_view example, int64_t record, FeatureValues* cells) const {
    bool intact = true;
    const bool read = ForEachFeature(example, [&](std::string_view key, std::string_view feature) {
      const auto column = column_by_key_.find(key);
      if (column == column_by_key_.end()) return;
      const std::optional<FeatureValues> values = ValuesOf(feature);
      intact = intact && values;
      if (!values) return;
      if (values->dtype == DType::kInvalid &&
          features_[column->second].layout != FeatureSpec::kSparse)
        return;
      cells[column->second * records_ + record] = *values;
    });
    if (read && intact) return absl::OkStatus();
    return InvalidArgument("Could not parse example input {} as a tf.Example, value: '{}'", record,
                           Printable(example));
  }

  absl::Status Error(const Column& column, int64_t record, const RunArgs& args,
                     std::string_view cause) const {
    const std::string name = batch_.names_input < 0
                                 ? "<unknown>"
                                 : Printable(args.in<std::string>(batch_.names_input)[record]);
    return InvalidArgument("Name: {}, Key: {}, Index: {}. {}", name, Printable(column.spec.key),
                           record, cause);
  }

  absl::Status CheckTypes(const Column& column, const RunArgs& args) const {
    for (int64_t record = 0; record < records_; ++record) {
      const DType dtype = column.cells[record].dtype;
      if (dtype == column.spec.dtype || dtype == DType::kInvalid) continue;
      return Error(column, record, args,
                   fmt::format("Data types don't match. Data type: {} but expected type: {}",
                               NameOf(dtype), NameOf(column.spec.dtype)));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<int64_t> Read(const Column& column, int64_t record, const RunArgs& args,
                               void* elements, int64_t room) const {
    if (const auto count = ReadValues(column.cells[record], elements, room)) return *count;
    return Error(column, record, args, "Can't parse serialized Example.");
  }

  absl::StatusOr<RowSplits> CountValues(const Column& column, const RunArgs& args) const {
    RowSplits splits(records_ + 1);
    for (int64_t record = 0; record < records_; ++record) {
      ASSIGN_OR_RETURN(const int64_t count, Read(column, record, args, nullptr, 0));
      splits[record + 1] = splits[record] + count;
    }
    return splits;
  }

  // `rows` is the first dimension of a padded feature.
  absl::StatusOr<void*> AllocateDense(const FeatureSpec& spec, std::optional<int64_t> rows,
                                      const RunArgs& args) const {
    Dims dims = batch_.shape.dims();
    if (rows) dims.push_back(*rows);
    dims.insert(dims.end(), spec.shape.dims().begin(), spec.shape.dims().end());
    return args.Allocate(spec.values_output, dims);
  }

  absl::Status WriteFixed(const Column& column, const RunArgs& args) const {
    const FeatureSpec& spec = column.spec;
    const int64_t width = spec.shape.num_elements();
    ASSIGN_OR_RETURN(void* const output, AllocateDense(spec, std::nullopt, args));
    for (int64_t record = 0; record < records_; ++record) {
      void* const row = Advance(spec.dtype, output, record * width);
      if (column.cells[record].dtype != DType::kInvalid) {
        ASSIGN_OR_RETURN(const int64_t count, Read(column, record, args, row, width));
        if (count == width) continue;
        return Error(column, record, args,
                     fmt::format("Number of {} values != expected. Values size: {} but output "
                                 "shape: {}",
                                 NameOf(spec.dtype), count, spec.shape));
      }
      if (!spec.has_default) {
        return Error(column, record, args,
                     fmt::format("Feature: {} (data type: {}) is required but could not be found.",
                                 Printable(spec.key), NameOf(spec.dtype)));
      }
      CopyElements(spec.dtype, args.inputs[spec.default_input], width, row);
    }
    return absl::OkStatus();
  }

  absl::Status WritePadded(const Column& column, const RunArgs& args) const {
    const FeatureSpec& spec = column.spec;
    const int64_t stride = spec.shape.num_elements();
    ASSIGN_OR_RETURN(const RowSplits splits, CountValues(column, args));
    int64_t width = 0;
    for (int64_t record = 0; record < records_; ++record) {
      const int64_t count = splits[record + 1] - splits[record];
      width = std::max(width, count);
      if (stride == 0 ? count == 0 : count % stride == 0) continue;
      return Error(column, record, args,
                   fmt::format("Number of {} values is not a multiple of stride length. Saw {} "
                               "values but each row has shape {}",
                               NameOf(spec.dtype), count, spec.shape));
    }
    ASSIGN_OR_RETURN(void* const output, AllocateDense(spec, width > 0 ? width / stride : 0, args));
    for (int64_t record = 0; record < records_; ++record) {
      void* const row = Advance(spec.dtype, output, record * width);
      ASSIGN_OR_RETURN(const int64_t count, Read(column, record, args, row, width));
      for (int64_t i = count; i < width; ++i) {
        CopyElements(spec.dtype, args.inputs[spec.default_input], 1, Advance(spec.dtype, row, i));
      }
    }
    return absl::OkStatus();
  }

  absl::Status WriteRows(const Column& column, const RunArgs& args) const {
    const FeatureSpec& spec = column.spec;
    ASSIGN_OR_RETURN(const RowSplits splits, CountValues(column, args));
    const int64_t count = splits.back();
    ASSIGN_OR_RETURN(void* const values, args.Allocate(spec.values_output, {count}));
    for (int64_t record = 0; record < records_; ++record) {
      void* const row = Advance(spec.dtype, values, splits[record]);
      RETURN_IF_ERROR(Read(column, record, args, row, count - splits[record]).status());
    }
    if (spec.layout == FeatureSpec::kRagged) {
      if (batch_.shape.rank() == 0) return args.Allocate(spec.indices_output, {0}).status();
      return WriteSplits(splits, spec.splits_dtype, args, spec.indices_output);
    }
    if (batch_.shape.rank() == 1) {
      return WriteSparseRows(splits, args, spec.indices_output, spec.shape_output);
    }
    ASSIGN_OR_RETURN(auto* indices, AllocateAs<int64_t>(args, spec.indices_output, {count, 1}));
    ASSIGN_OR_RETURN(auto* shape, AllocateAs<int64_t>(args, spec.shape_output, {1}));
    std::iota(indices, indices + count, int64_t{0});
    *shape = count;
    return absl::OkStatus();
  }

  ExampleBatch batch_;
  int64_t records_;
  std::vector<FeatureSpec> features_;
  HashMap<std::string_view, int64_t> column_by_key_;  // refers to features_
  std::vector<int64_t> columns_;                      // by feature: the first with its key
};

}  // namespace

KernelPtr MakeExampleKernel(const ExampleBatch& batch, std::vector<FeatureSpec> features) {
  const int64_t cells = batch.shape.num_elements() * std::ssize(features);
  return std::make_unique<ExampleKernel>(batch, std::move(features), cells);
}

}  // namespace tracefn::internal
