#include "tracefn/ops/array/indices.h"

#include <algorithm>

#include "tracefn/ops/array/operands.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/shape_rules.h"

namespace tracefn::internal {
namespace {

// Where element `position` lies, as in "[0,2]". Nothing for a scalar.
std::string Subscript(const Shape& shape, int64_t position) {
  if (shape.rank() == 0) return "";
  Shape coordinates = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    coordinates[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return ToString(coordinates);
}

bool IsBelow(int64_t index, int64_t limit) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(limit);
}

}  // namespace

int64_t Indices::ReadNarrow(int64_t i) const {
  constexpr DTypeSet kNarrowTypes = {DType::kInt8, DType::kUInt8, DType::kInt16, DType::kUInt16};
  return Visit<kNarrowTypes>(
      dtype_, [&]<typename T>() -> int64_t { return static_cast<const T*>(elements_)[i]; });
}

absl::Status Indices::CheckBelow(int64_t limit, const Shape& shape, std::string_view what) const {
  const int64_t count = shape.num_elements();
  for (int64_t i = 0; i < count; ++i) {
    if (const int64_t index = (*this)[i]; !IsBelow(index, limit)) [[unlikely]] {
      return InvalidArgument("{}{} = {} is not in [0, {})", what, Subscript(shape, i), index,
                             limit);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> CountSortedSegments(const Indices& ids, int64_t count) {
  int64_t last = -1;
  for (int64_t row = 0; row < count; ++row) {
    const int64_t id = ids[row];
    if (id < 0)
      return InvalidArgument("segment ids must be >= 0, but segment_ids[{}] = {}", row, id);
    if (id < last) {
      return InvalidArgument("segment ids are not increasing: segment_ids[{}] = {} follows {}", row,
                             id, last);
    }
    last = id;
  }
  return AddDims(last, 1);
}

absl::StatusOr<Shape> SliceIndexer::PickedShape(const Shape& target, const Shape& indices) {
  RETURN_IF_ERROR(CheckMinRank(indices, 1, "indices"));
  if (!target.has_rank() || !indices.has_rank()) return Shape::UnknownRank();
  const int64_t depth = indices.dims().back();
  if (!IsKnown(depth)) return Shape::UnknownRank();
  if (depth > target.rank()) {
    return InvalidArgument("indices of shape {} have {} coordinates each, too many for shape {}",
                           indices, depth, target);
  }
  Dims dims(indices.dims().begin(), indices.dims().end() - 1);
  AppendDims(dims, target, static_cast<int>(depth), target.rank());
  return Shape(std::move(dims));
}

SliceIndexer::SliceIndexer(const Shape& target, const Shape& indices)
    : target_(target),
      rows_(std::span(indices.dims().data(), indices.rank() - 1)),
      depth_(static_cast<int>(indices.dims().back())),
      num_slices_(rows_.num_elements()),
      slice_size_(target.Product(depth_, target.rank())) {}

absl::StatusOr<bool> SliceIndexer::SkipsOutside(std::string_view policy) {
  if (policy == "IGNORE") return true;
  if (policy.empty() || policy == "DEFAULT" || policy == "ERROR") return false;
  return InvalidArgument("bad_indices_policy must be DEFAULT, ERROR or IGNORE, but is '{}'",
                         policy);
}

bool SliceIndexer::IsInside(const Indices& indices, int64_t slice) const {
  bool inside = true;
  for (int k = 0; k < depth_; ++k) inside &= IsBelow(indices[slice * depth_ + k], target_[k]);
  return inside;
}

absl::Status SliceIndexer::Check(const Indices& indices) const {
  for (int64_t slice = 0; slice < num_slices_; ++slice) {
    const int64_t first = slice * depth_;
    if (IsInside(indices, slice)) [[likely]] {
      continue;
    }
    std::string row = std::to_string(indices[first]);
    for (int k = 1; k < depth_; ++k) row += ", " + std::to_string(indices[first + k]);
    return InvalidArgument("indices{} = [{}] does not index into shape {}", Subscript(rows_, slice),
                           row, target_);
  }
  return absl::OkStatus();
}

}  // namespace tracefn::internal
