#include "tracefn/tools/command/composites.h"

#include <algorithm>

#include "tracefn/ops/ragged/partition.h"
#include "tracefn/ops/sparse/entries.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/formats/array_text.h"
#include "tracefn/runtime/formats/convert.h"
#include "tracefn/runtime/formats/literal.h"
#include "tracefn/runtime/formats/npy.h"
#include "tracefn/runtime/formats/npz.h"
#include "tracefn/runtime/formats/ragged_text.h"
#include "tracefn/runtime/graph/names.h"

namespace tracefn::internal {
namespace {

using Parts = std::vector<Array>;

std::vector<std::string> PartNames(const CompositeInfo& info) {
  if (!info.is_ragged()) return {"indices", "values", "dense_shape"};
  std::vector<std::string> names = {"flat_values"};
  for (int level = 0; level < info.ragged_rank; ++level) {
    names.push_back(fmt::format("row_splits_{}", level));
  }
  return names;
}

absl::StatusOr<Parts> FromArchive(const CompositeInfo& info, std::string_view content) {
  ASSIGN_OR_RETURN(const NamedArrays arrays, ParseNpz(content));
  const std::vector<std::string> names = PartNames(info);
  Parts parts;
  for (const std::string& name : names) {
    if (!arrays.contains(name) || arrays.size() != names.size()) {
      return InvalidArgument("the .npz file must hold just the arrays {}", JoinSome(names));
    }
    parts.push_back(arrays.at(name));
  }
  return parts;
}

absl::StatusOr<Parts> AllRowsOf(const Array& dense, int ragged_rank) {
  const Shape& shape = dense.shape();
  if (shape.rank() <= ragged_rank) {
    return InvalidArgument("shape {} cannot have ragged rank {}", shape, ragged_rank);
  }
  Dims values(shape.dims().begin() + ragged_rank, shape.dims().end());
  values[0] = shape.Product(0, ragged_rank + 1);
  Parts parts = {dense.View(values)};
  for (int axis = 1; axis <= ragged_rank; ++axis) {
    ASSIGN_OR_RETURN(parts.emplace_back(), EqualSplits(shape.Product(0, axis), shape[axis]));
  }
  return parts;
}

Parts EntriesOf(const Array& dense) {
  std::vector<int64_t> places;
  Visit<kAllTypes>(dense.dtype(), [&]<typename T>() {
    for (int64_t i = 0; i < dense.size(); ++i) {
      if (static_cast<Widened<T>>(dense.elements<T>()[i]) != Widened<T>{}) places.push_back(i);
    }
  });
  const Shape& shape = dense.shape();
  Array indices(DType::kInt64, {std::ssize(places), shape.rank()});
  Array values(dense.dtype(), {std::ssize(places)});
  for (int64_t entry = 0; entry < values.size(); ++entry) {
    int64_t rest = places[entry];
    CopyElements(dense.dtype(), Advance(dense.dtype(), dense.data(), rest), 1,
                 Advance(dense.dtype(), values.mutable_data(), entry));
    for (int axis = shape.rank(); axis-- > 0; rest /= shape[axis]) {
      indices.mutable_elements<int64_t>()[entry * shape.rank() + axis] = rest % shape[axis];
    }
  }
  return {indices, values, MakeIndexArray(DType::kInt64, {shape.rank()}, shape.dims())};
}

absl::StatusOr<Parts> ReadParts(const CompositeInfo& info, std::string_view text, bool is_file) {
  if (is_file && LooksLikeNpz(text)) return FromArchive(info, text);
  if (!is_file && info.is_ragged()) return ParseRaggedLiteral(text, info.dtype, info.ragged_rank);
  ASSIGN_OR_RETURN(const Array dense, is_file ? ParseNpy(text) : ParseLiteral(text, info.dtype));
  return info.is_ragged() ? AllRowsOf(dense, info.ragged_rank) : EntriesOf(dense);
}

// These check the parts against each other, and give the shape that they make.

absl::StatusOr<Shape> SparseShape(const Parts& parts) {
  ASSIGN_OR_RETURN(const SparseSize size,
                   CheckSparseShapes(parts[0].shape(), parts[1].shape(), parts[2].shape()));
  const std::span<const int64_t> dense_shape = parts[2].elements<int64_t>();
  RETURN_IF_ERROR(CheckInBounds({DType::kInt64, parts[0].data()}, size.count, dense_shape));
  return Shape(dense_shape);
}

// A dimension whose rows differ is open.
absl::StatusOr<Shape> RaggedShape(const Parts& parts, const Shape& wanted) {
  const Shape& values = parts[0].shape();
  const std::span<const Array> nested = std::span(parts).subspan(1);
  ASSIGN_OR_RETURN(Dims dims, CheckNestedSplits(nested, values));
  for (int axis = 1; axis < std::ssize(dims); ++axis) {
    const int64_t rows = nested[axis - 1].size() - 1;
    const int64_t items = axis < std::ssize(nested) ? nested[axis].size() - 1 : values[0];
    if (MultiplyDims(rows, dims[axis]) != items) dims[axis] = kUnknown;
    if (rows == 0 && axis < wanted.rank()) dims[axis] = wanted[axis];
  }
  dims.insert(dims.end(), values.dims().begin() + 1, values.dims().end());
  return Shape(std::move(dims));
}

// Lists without values cannot show their inner dimensions.
void GiveInnerShape(const CompositeInfo& info, Array& values) {
  if (values.shape() != Shape{0} || !info.shape.has_rank()) return;
  Dims dims(info.shape.dims().begin() + info.ragged_rank, info.shape.dims().end());
  std::ranges::replace(dims, kUnknown, 0);
  dims[0] = 0;
  values = values.View(dims);
}

}  // namespace

absl::StatusOr<std::vector<Array>> ParseComposite(const CompositeInfo& info, std::string_view text,
                                                  bool is_file) {
  ASSIGN_OR_RETURN(Parts parts, ReadParts(info, text, is_file));
  const std::vector<DType> dtypes = info.ComponentDTypes();
  for (size_t i = 0; i < parts.size(); ++i) {
    ASSIGN_OR_RETURN(parts[i], ConvertArray(parts[i], dtypes[i]));
  }
  if (info.is_ragged()) GiveInnerShape(info, parts[0]);
  ASSIGN_OR_RETURN(const Shape shape,
                   info.is_ragged() ? RaggedShape(parts, info.shape) : SparseShape(parts));
  const auto allows = [](int64_t wanted, int64_t dim) {
    return wanted == kUnknown || wanted == dim;
  };
  if (info.shape.has_rank() && !std::ranges::equal(info.shape.dims(), shape.dims(), allows)) {
    return InvalidArgument("it must have shape {}, but has shape {}", info.shape, shape);
  }
  return parts;
}

absl::StatusOr<std::string> CompositeText(const CompositeInfo& info, std::span<const Array> parts) {
  if (!info.is_ragged()) {
    return fmt::format("SparseTensor(indices={}, values={}, dense_shape={})", TensorText(parts[0]),
                       TensorText(parts[1]), TensorText(parts[2]));
  }
  Parts nested;
  for (const Array& splits : parts.subspan(1)) {
    ASSIGN_OR_RETURN(nested.emplace_back(), ConvertArray(splits, DType::kInt64));
  }
  RETURN_IF_ERROR(CheckNestedSplits(nested, parts[0].shape()).status());
  return fmt::format("<tf.RaggedTensor {}>", RaggedText(parts[0], nested));
}

absl::StatusOr<std::string> CompositeBytes(const CompositeInfo& info,
                                           std::span<const Array> parts) {
  NamedArrays arrays;
  for (const std::string& name : PartNames(info)) arrays.emplace(name, parts[arrays.size()]);
  return NpzBytes(arrays);
}

}  // namespace tracefn::internal
