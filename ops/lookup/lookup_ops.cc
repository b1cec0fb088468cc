#include "tracefn/ops/lookup/lookup_ops.h"

#include "tracefn/ops/lookup/table.h"
#include "tracefn/ops/lookup/text_file.h"
#include "tracefn/ops/strings/common.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/state/environment.h"

namespace tracefn::internal {
namespace {

constexpr double kNanosPerKey = 15;

// DType::kInvalid stands for any.
absl::StatusOr<Table*> TableOf(const Handle& handle, DType keys = DType::kInvalid,
                               DType values = DType::kInvalid) {
  auto* const table = dynamic_cast<Table*>(handle.get());
  if (table == nullptr) return InvalidArgument("table_handle is not a lookup table");
  const Table::Spec& spec = table->spec();
  if (keys != DType::kInvalid && keys != spec.key_dtype) {
    return InvalidArgument("Key must be type {} but got {}", NameOf(spec.key_dtype), NameOf(keys));
  }
  if (values != DType::kInvalid && values != spec.value_dtype) {
    return InvalidArgument("Value must be type {} but got {}", NameOf(spec.value_dtype),
                           NameOf(values));
  }
  return table;
}

// The shape of the values that go with keys of this shape.
Shape ValuesShape(const Shape& keys, const Table& table) {
  if (!keys.has_rank()) return keys;
  Dims dims = keys.dims();
  for (const int64_t dim : table.spec().value_shape.dims()) dims.push_back(dim);
  return dims;
}

absl::Status CheckHandle(InferContext& context) {
  return CheckRank(context.shape(0), 0, "table_handle");
}

absl::Status InferScalar(InferContext& context) {
  SetScalar(context);
  return context.num_inputs() > 0 ? CheckHandle(context) : absl::OkStatus();
}

absl::StatusOr<KernelPtr> MakeTableKernel(const PrepareContext& context, const Shape& value_shape,
                                          bool is_mutable) {
  const Table::Spec spec = {context.attr<DType>("key_dtype"), context.attr<DType>("value_dtype"),
                            value_shape, is_mutable};
  RETURN_IF_ERROR(CheckAllocatable(spec.value_dtype, value_shape));
  return MakeKernel({.nanos = 100}, [spec](const RunArgs& args) {
    *args.out<Handle>() = std::make_shared<Table>(spec);
  });
}

template <bool kMutable>
absl::StatusOr<KernelPtr> PrepareTable(PrepareContext& context) {
  return MakeTableKernel(context, Shape(), kMutable);
}

absl::StatusOr<KernelPtr> PrepareTableOfTensors(PrepareContext& context) {
  const Shape& value_shape = context.attr<Shape>("value_shape");
  if (!value_shape.is_static()) {
    return InvalidArgument("value_shape {} must be fully defined", value_shape);
  }
  return MakeTableKernel(context, value_shape, true);
}

absl::StatusOr<Table*> TableToSearch(const OpContext& context) {
  return TableOf(context.value(0).elements<Handle>()[0], context.dtype(1), context.dtype(2));
}

// The default is one value for all keys, or one for each.
absl::Status InferFind(InferContext& context) {
  RETURN_IF_ERROR(CheckHandle(context));
  const Shape& defaults = context.shape(2);
  if (!context.value(0)) {
    if (defaults.has_rank() && defaults.rank() == 0) context.set_shape(context.shape(1));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Table* table, TableToSearch(context));
  const Shape values = ValuesShape(context.shape(1), *table);
  if (!Compatible(defaults, table->spec().value_shape) && !Compatible(defaults, values)) {
    return InvalidArgument("Expected shape {} or {} for default value, got {}",
                           table->spec().value_shape, values, defaults);
  }
  context.set_shape(values);
  return absl::OkStatus();
}

absl::StatusOr<KernelPtr> PrepareFind(PrepareContext& context) {
  ASSIGN_OR_RETURN(const Table* table, TableToSearch(context));
  const int64_t count = context.shape(1).num_elements();
  const bool default_per_key = context.shape(2) != table->spec().value_shape;
  return MakeKernel({.nanos = kNanosPerKey * static_cast<double>(count)},
                    [=, keeps_alive = context.value(0).Owned()](const RunArgs& args) {
                      return table->Find(args.inputs[1], count, args.inputs[2], default_per_key,
                                         args.outputs[0]);
                    });
}

template <absl::Status (Table::*kStore)(const void*, int64_t, const void*)>
absl::StatusOr<KernelPtr> PrepareStore(PrepareContext& context) {
  const TensorInfo keys = {context.dtype(1), context.shape(1)};
  const TensorInfo values = {context.dtype(2), context.shape(2)};
  const int64_t count = keys.shape.num_elements();
  const KernelNeeds needs = {.nanos = 3 * kNanosPerKey * static_cast<double>(count)};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(Table* const table, TableOf(*args.in<Handle>(0), keys.dtype, values.dtype));
    if (const Shape expected = ValuesShape(keys.shape, *table); expected != values.shape) {
      return InvalidArgument("Expected shape {} for value, got {}", expected, values.shape);
    }
    return (table->*kStore)(args.inputs[1], count, args.inputs[2]);
  });
}

absl::StatusOr<KernelPtr> PrepareRemove(PrepareContext& context) {
  const DType dtype = context.dtype(1);
  const int64_t count = context.shape(1).num_elements();
  const KernelNeeds needs = {.nanos = kNanosPerKey * static_cast<double>(count)};
  return MakeKernel(needs, [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(Table* const table, TableOf(*args.in<Handle>(0), dtype));
    return table->Remove(args.inputs[1], count);
  });
}

absl::StatusOr<KernelPtr> PrepareSize(PrepareContext&) {
  return MakeKernel({.nanos = 20}, [](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const Table* table, TableOf(*args.in<Handle>(0)));
    *args.out<int64_t>() = table->size();
    return absl::OkStatus();
  });
}

absl::Status InferExport(InferContext& context) {
  context.set_shape(0, {kUnknown});
  return CheckHandle(context);
}

absl::StatusOr<KernelPtr> PrepareExport(PrepareContext& context) {
  const DType keys = context.output_dtype(0);
  const DType values = context.output_dtype(1);
  return MakeKernel({.nanos = 1000}, [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(const Table* table, TableOf(*args.in<Handle>(0), keys, values));
    ASSIGN_OR_RETURN(const Table::Entries entries, table->Export());
    int output = 0;
    for (const Array& array : {entries.keys, entries.values}) {
      ASSIGN_OR_RETURN(void* const elements, args.Allocate(output++, array.shape()));
      CopyElements(array.dtype(), array.data(), array.size(), elements);
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<TextLayout> LayoutOf(const OpContext& context) {
  const std::string& delimiter = context.attr<std::string>("delimiter");
  if (delimiter.size() != 1) {
    return InvalidArgument("delimiter should be only 1 char, but is '{}'", Printable(delimiter));
  }
  const TextLayout layout = {
      context.attr<int64_t>("key_index"), context.attr<int64_t>("value_index"),
      context.attr<int64_t>("vocab_size"), delimiter[0], context.attr<int64_t>("offset")};
  if (std::min(layout.key_column, layout.value_column) < kWholeLine || layout.lines < -1) {
    return InvalidArgument(
        "key_index {} and value_index {} must be at least -2, and vocab_size {} at least -1",
        layout.key_column, layout.value_column, layout.lines);
  }
  return layout;
}

absl::Status InferFromFile(InferContext& context) {
  RETURN_IF_ERROR(LayoutOf(context).status());
  RETURN_IF_ERROR(CheckRank(context.shape(1), 0, "filename"));
  return CheckHandle(context);
}

absl::Status FillFromText(std::string_view text, const TextLayout& layout, Table& table) {
  ASSIGN_OR_RETURN(const Table::Entries entries, ParseEntries(text, layout, table.spec()));
  return table.Import(entries.keys.data(), entries.keys.size(), entries.values.data());
}

absl::StatusOr<KernelPtr> PrepareFromFile(PrepareContext& context) {
  ASSIGN_OR_RETURN(const TextLayout layout, LayoutOf(context));
  std::shared_ptr<Environment> environment = context.state().environment();
  if (environment == nullptr) environment = std::make_shared<Environment>();
  return MakeKernel({.nanos = 1e5}, [=](const RunArgs& args) -> absl::Status {
    ASSIGN_OR_RETURN(Table* const table, TableOf(*args.in<Handle>(0)));
    if (table->spec().is_mutable) return InvalidArgument("a file fills only a constant table");
    if (table->is_initialized()) return absl::OkStatus();
    const std::string& path = *args.in<std::string>(1);
    ASSIGN_OR_RETURN(const ModelFiles* files, environment->files());
    ASSIGN_OR_RETURN(const std::string text, files->ReadAll(path));
    const absl::Status filled = FillFromText(text, layout, *table);
    return filled.ok() ? filled : WithContext(filled, path);
  });
}

#define TRACEFN_TABLE_ATTRS                                                               \
  "container: bytes = '', shared_name: bytes = '', use_node_name_sharing: bool = false, " \
  "key_dtype: index|string, value_dtype: any"

constexpr std::string_view kEntryInputs = "table_handle: resource, keys: Tin, values: Tout";
constexpr std::string_view kEntryAttrs = "Tin: index|string, Tout: any";

}  // namespace

constinit const OpDef kHashTableV2 = {.name = "HashTableV2",
                                      .outputs = "table_handle: resource",
                                      .attrs = TRACEFN_TABLE_ATTRS,
                                      .traits = kMakesResource,
                                      .infer = InferScalar,
                                      .prepare = PrepareTable<false>};

constinit const OpDef kMutableHashTableV2 = {.name = "MutableHashTableV2",
                                             .outputs = "table_handle: resource",
                                             .attrs = TRACEFN_TABLE_ATTRS,
                                             .traits = kMakesResource,
                                             .infer = InferScalar,
                                             .prepare = PrepareTable<true>};

constinit const OpDef kMutableHashTableOfTensorsV2 = {
    .name = "MutableHashTableOfTensorsV2",
    .outputs = "table_handle: resource",
    .attrs = TRACEFN_TABLE_ATTRS ", value_shape: shape = []",
    .traits = kMakesResource,
    .infer = InferScalar,
    .prepare = PrepareTableOfTensors};

// The table is `known` because the shape of its values is part of the result's.
constinit const OpDef kLookupTableFindV2 = {
    .name = "LookupTableFindV2",
    .inputs = "table_handle: known resource, keys: Tin, default_value: Tout",
    .outputs = "values: Tout",
    .attrs = kEntryAttrs,
    .traits = kStateful,
    .infer = InferFind,
    .prepare = PrepareFind};

constinit const OpDef kLookupTableSizeV2 = {.name = "LookupTableSizeV2",
                                            .inputs = "table_handle: resource",
                                            .outputs = "size: int64",
                                            .traits = kStateful,
                                            .infer = InferScalar,
                                            .prepare = PrepareSize};

constinit const OpDef kLookupTableExportV2 = {.name = "LookupTableExportV2",
                                              .inputs = "table_handle: resource",
                                              .outputs = "keys: Tkeys, values: Tvalues",
                                              .attrs = "Tkeys: index|string, Tvalues: any",
                                              .traits = kStateful | kSizesOutputs,
                                              .infer = InferExport,
                                              .prepare = PrepareExport};

constinit const OpDef kLookupTableImportV2 = {.name = "LookupTableImportV2",
                                              .inputs = kEntryInputs,
                                              .attrs = kEntryAttrs,
                                              .traits = kEffect,
                                              .infer = CheckHandle,
                                              .prepare = PrepareStore<&Table::Import>};

constinit const OpDef kLookupTableInsertV2 = {.name = "LookupTableInsertV2",
                                              .inputs = kEntryInputs,
                                              .attrs = kEntryAttrs,
                                              .traits = kEffect,
                                              .infer = CheckHandle,
                                              .prepare = PrepareStore<&Table::Insert>};

constinit const OpDef kLookupTableRemoveV2 = {.name = "LookupTableRemoveV2",
                                              .inputs = "table_handle: resource, keys: Tin",
                                              .attrs = "Tin: index|string",
                                              .traits = kEffect,
                                              .infer = CheckHandle,
                                              .prepare = PrepareRemove};

constinit const OpDef kInitializeTableV2 = {
    .name = "InitializeTableV2",
    .inputs = "table_handle: resource, keys: Tkey, values: Tval",
    .attrs = "Tkey: index|string, Tval: any",
    .traits = kEffect,
    .infer = CheckHandle,
    .prepare = PrepareStore<&Table::Import>};

constinit const OpDef kInitializeTableFromTextFileV2 = {
    .name = "InitializeTableFromTextFileV2",
    .inputs = "table_handle: resource, filename: string",
    .attrs =
        "key_index: int, value_index: int, vocab_size: int = -1, delimiter: bytes = '\t', "
        "offset: int = 0",
    .traits = kEffect | kStateful,  // an eager call gives only a stateful op its state
    .infer = InferFromFile,
    .prepare = PrepareFromFile};

OpList LookupOps() {
  static constexpr const OpDef* kOps[] = {
      &kHashTableV2,         &kInitializeTableFromTextFileV2,
      &kInitializeTableV2,   &kLookupTableExportV2,
      &kLookupTableFindV2,   &kLookupTableImportV2,
      &kLookupTableInsertV2, &kLookupTableRemoveV2,
      &kLookupTableSizeV2,   &kMutableHashTableOfTensorsV2,
      &kMutableHashTableV2,
  };
  return kOps;
}

}  // namespace tracefn::internal
