// The three ops do one job, and differ in where they keep their keys and in which ranks they take.
#include "tracefn/ops/parsing/parsing_ops.h"

#include "tracefn/ops/parsing/example_kernel.h"
#include "tracefn/runtime/op/context.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

constexpr DTypeSet kFeatureTypes = {DType::kFloat32, DType::kInt64, DType::kString};

// Keys and features come in this order: sparse, dense, ragged.
struct Counts {
  explicit Counts(const OpContext& context)
      : sparse(Length<DType>(context, "sparse_types")),
        dense(Length<Shape>(context, "dense_shapes")),
        ragged(&context.op() == &kParseExampleV2 ? Length<DType>(context, "ragged_value_types")
                                                 : 0) {}

  template <typename T>
  static int Length(const OpContext& context, std::string_view attr) {
    return static_cast<int>(context.attr<std::vector<T>>(attr).size());
  }

  int sparse;
  int dense;
  int ragged;
};

absl::Status CheckCount(std::string_view what, int64_t count, std::string_view by, int wanted) {
  if (!SurelyDifferent(count, wanted)) return absl::OkStatus();
  return InvalidArgument("there are {} {}, but {} has {}", count, what, by, wanted);
}

// The attributes and inputs state each number several times over.
absl::Status CheckCounts(const OpContext& context, const Counts& counts) {
  const auto check = [&](std::string_view what, int64_t sparse, int64_t dense) {
    RETURN_IF_ERROR(
        CheckCount(fmt::format("sparse {}", what), sparse, "sparse_types", counts.sparse));
    return CheckCount(fmt::format("dense {}", what), dense, "dense_shapes", counts.dense);
  };
  if (&context.op() == &kParseExample) {
    const int64_t sparse = context.attr<int64_t>("Nsparse");
    RETURN_IF_ERROR(check("keys", sparse, context.attr<int64_t>("Ndense")));
    RETURN_IF_ERROR(check("defaults", sparse, context.num_inputs() - 2 - sparse - counts.dense));
    for (int i = 2; i < 2 + counts.sparse + counts.dense; ++i) {
      RETURN_IF_ERROR(CheckRank(context.shape(i), 0, "a key"));
    }
    return absl::OkStatus();
  }
  const int64_t sparse = context.attr<int64_t>("num_sparse");
  if (&context.op() == &kParseSingleExample) {
    RETURN_IF_ERROR(check("features", sparse, context.num_inputs() - 1));
    return check("keys", Counts::Length<std::string>(context, "sparse_keys"),
                 Counts::Length<std::string>(context, "dense_keys"));
  }
  RETURN_IF_ERROR(check("features", sparse, context.num_inputs() - 5));
  RETURN_IF_ERROR(check("keys", context.shape(2).num_elements(), context.shape(3).num_elements()));
  RETURN_IF_ERROR(CheckCount("ragged keys", context.shape(4).num_elements(), "ragged_value_types",
                             counts.ragged));
  return CheckCount("ragged_split_types", Counts::Length<DType>(context, "ragged_split_types"),
                    "ragged_value_types", counts.ragged);
}

absl::StatusOr<FeatureSpec> DenseFeature(const OpContext& context, const Counts& counts, int i) {
  const Shape& declared = context.attr<std::vector<Shape>>("dense_shapes")[i];
  const int input = context.num_inputs() - counts.dense + i;
  const Shape& defaults = context.shape(input);
  const bool padded = declared.rank() > 0 && !IsKnown(declared[0]);
  const Shape shape(std::span(declared.dims()).subspan(padded ? 1 : 0));
  if (!declared.has_rank() || !shape.is_static()) {
    return InvalidArgument("dense_shapes[{}] is {}, but only its first dimension may be unknown", i,
                           declared);
  }
  RETURN_IF_ERROR(Validate(shape));
  if (padded && SurelyDifferent(defaults.num_elements(), 1)) {
    return InvalidArgument(
        "dense_shapes[{}] is {}, so dense_defaults[{}] must be one element to pad with, but has "
        "shape {}",
        i, declared, i, defaults);
  }
  const bool has_default = defaults.is_static() && defaults.num_elements() > 0;
  if (!padded && has_default && defaults != shape) {
    return InvalidArgument("dense_defaults[{}] has shape {}, but dense_shapes[{}] is {}", i,
                           defaults, i, shape);
  }
  return FeatureSpec{.layout = padded ? FeatureSpec::kPadded : FeatureSpec::kFixed,
                     .dtype = context.dtype(input),
                     .values_output = 3 * counts.sparse + i,
                     .shape = shape,
                     .default_input = input,
                     .has_default = has_default};
}

// Without their keys, which need not be known yet.
absl::StatusOr<std::vector<FeatureSpec>> FeaturesOf(const OpContext& context) {
  const Counts counts(context);
  RETURN_IF_ERROR(CheckCounts(context, counts));
  std::vector<FeatureSpec> features;
  features.reserve(counts.sparse + counts.dense + counts.ragged);
  for (int i = 0; i < counts.sparse; ++i) {
    features.push_back({.layout = FeatureSpec::kSparse,
                        .dtype = context.output_dtype(counts.sparse + i),
                        .values_output = counts.sparse + i,
                        .indices_output = i,
                        .shape_output = 2 * counts.sparse + i});
  }
  for (int i = 0; i < counts.dense; ++i) {
    ASSIGN_OR_RETURN(FeatureSpec dense, DenseFeature(context, counts, i));
    features.push_back(std::move(dense));
  }
  for (int i = 0; i < counts.ragged; ++i) {
    const int output = 3 * counts.sparse + counts.dense + i;
    const DType splits_dtype = context.output_dtype(output + counts.ragged);
    if (!kIndexTypes.contains(splits_dtype)) {
      return InvalidArgument("row splits are int32 or int64, not {}", NameOf(splits_dtype));
    }
    features.push_back({.layout = FeatureSpec::kRagged,
                        .dtype = context.output_dtype(output),
                        .values_output = output,
                        .indices_output = output + counts.ragged,
                        .splits_dtype = splits_dtype});
  }
  for (const FeatureSpec& feature : features) {
    if (kFeatureTypes.contains(feature.dtype)) continue;
    return InvalidArgument("a feature is float32, int64 or string, not {}", NameOf(feature.dtype));
  }
  return features;
}

absl::StatusOr<Shape> BatchShape(const OpContext& context) {
  const Shape& records = context.shape(0);
  if (&context.op() == &kParseSingleExample) {
    RETURN_IF_ERROR(CheckRank(records, 0, "serialized"));
    static const Shape scalar;  // g++ 12 warns wrongly about moving an empty temporary
    return scalar;
  }
  const Shape& names = context.shape(1);
  if (names.is_static() && names.num_elements() > 0 &&
      SurelyDifferent(names.num_elements(), records.num_elements())) {
    return InvalidArgument("names has shape {}, but serialized has shape {}", names, records);
  }
  if (&context.op() == &kParseExample) {
    RETURN_IF_ERROR(CheckRank(records, 1, "serialized"));
    return Shape{records.num_elements()};
  }
  if (records.rank() <= 1) return records;
  return InvalidArgument("serialized must be a scalar or a vector, but has shape {}", records);
}

absl::Status InferParse(InferContext& context) {
  ASSIGN_OR_RETURN(const Shape batch, BatchShape(context));
  ASSIGN_OR_RETURN(const std::vector<FeatureSpec> features, FeaturesOf(context));
  const int64_t sparse_rank = batch.has_rank() ? batch.rank() + 1 : kUnknown;
  // A lone record has no row splits.
  const int64_t splits = sparse_rank == 1 ? 0 : AddDims(batch.num_elements(), 1);
  for (const FeatureSpec& feature : features) {
    if (feature.layout == FeatureSpec::kSparse) {
      context.set_shape(feature.values_output, {kUnknown});
      context.set_shape(feature.indices_output, {kUnknown, sparse_rank});
      context.set_shape(feature.shape_output, {sparse_rank});
    } else if (feature.layout == FeatureSpec::kRagged) {
      context.set_shape(feature.values_output, {kUnknown});
      context.set_shape(feature.indices_output, {splits});
    } else if (batch.has_rank()) {
      Dims dims = batch.dims();
      if (feature.layout == FeatureSpec::kPadded) dims.push_back(kUnknown);
      dims.insert(dims.end(), feature.shape.dims().begin(), feature.shape.dims().end());
      context.set_shape(feature.values_output, std::move(dims));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareParse(PrepareContext& context) {
  ASSIGN_OR_RETURN(std::vector<FeatureSpec> features, FeaturesOf(context));
  auto next = features.begin();
  const auto take_keys = [&](std::span<const std::string> keys) {
    for (const std::string& key : keys) (next++)->key = key;
  };
  ExampleBatch batch = {context.shape(0)};
  if (&context.op() == &kParseSingleExample) {
    take_keys(context.attr<std::vector<std::string>>("sparse_keys"));
    take_keys(context.attr<std::vector<std::string>>("dense_keys"));
  } else {
    for (int i = 2; next != features.end(); ++i)
      take_keys(context.value(i).elements<std::string>());
    if (context.shape(1).num_elements() > 0) batch.names_input = 1;
  }
  return MakeExampleKernel(batch, std::move(features));
}

}  // namespace

constinit const OpDef kParseExample = {
    .name = "ParseExample",
    .inputs =
        "serialized: string, names: string, sparse_keys: known Nsparse*string, "
        "dense_keys: known Ndense*string, dense_defaults: Tdense",
    .outputs =
        "sparse_indices: Nsparse*int64, sparse_values: sparse_types, "
        "sparse_shapes: Nsparse*int64, dense_values: Tdense",
    .attrs = "Nsparse: int, Ndense: int, sparse_types: types, Tdense: types, dense_shapes: shapes",
    .traits = kSizesOutputs,
    .infer = InferParse,
    .prepare = PrepareParse};

constinit const OpDef kParseExampleV2 = {
    .name = "ParseExampleV2",
    .inputs =
        "serialized: string, names: string, sparse_keys: known string, "
        "dense_keys: known string, ragged_keys: known string, dense_defaults: Tdense",
    .outputs =
        "sparse_indices: num_sparse*int64, sparse_values: sparse_types, "
        "sparse_shapes: num_sparse*int64, dense_values: Tdense, "
        "ragged_values: ragged_value_types, ragged_row_splits: ragged_split_types",
    .attrs =
        "Tdense: types, num_sparse: int, sparse_types: types, ragged_value_types: types, "
        "ragged_split_types: types, dense_shapes: shapes",
    .traits = kSizesOutputs,
    .infer = InferParse,
    .prepare = PrepareParse};

constinit const OpDef kParseSingleExample = {
    .name = "ParseSingleExample",
    .inputs = "serialized: string, dense_defaults: Tdense",
    .outputs =
        "sparse_indices: num_sparse*int64, sparse_values: sparse_types, "
        "sparse_shapes: num_sparse*int64, dense_values: Tdense",
    .attrs =
        "num_sparse: int, sparse_keys: strings, dense_keys: strings, sparse_types: types, "
        "Tdense: types, dense_shapes: shapes",
    .traits = kSizesOutputs,
    .infer = InferParse,
    .prepare = PrepareParse};

OpList ParsingOps() {
  static constexpr const OpDef* kOps[] = {&kParseExample, &kParseExampleV2, &kParseSingleExample};
  return kOps;
}

}  // namespace tracefn::internal
