// Reading and checking the indices that are an op's data, for its kernel.
#pragma once

#include <string>
#include <string_view>

#include "tracefn/runtime/core/dtype.h"
#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {

// Integers of any dtype that fits int64. A well predicted branch on each read saves a copy of each
// kernel for each dtype.
class Indices {
 public:
  Indices(DType dtype, const void* elements) : dtype_(dtype), elements_(elements) {}

  int64_t operator[](int64_t i) const {
    if (dtype_ == DType::kInt32) return static_cast<const int32_t*>(elements_)[i];
    if (dtype_ == DType::kInt64) return static_cast<const int64_t*>(elements_)[i];
    return ReadNarrow(i);
  }

  // Refuses the first of them that is not in [0, limit): "indices[0,2] = 3 is not in [0, 1)".
  absl::Status CheckBelow(int64_t limit, const Shape& shape, std::string_view what) const;

 private:
  [[gnu::pure]] int64_t ReadNarrow(int64_t i) const;

  DType dtype_;
  const void* elements_;
};

// One more than the last of `count` segment ids. Refuses negative ones, and ones that descend.
absl::StatusOr<int64_t> CountSortedSegments(const Indices& ids, int64_t count);

// Indices to write, of int32 or int64. Each must fit the dtype.
class MutableIndices {
 public:
  MutableIndices(DType dtype, void* elements) : dtype_(dtype), elements_(elements) {}

  static int64_t Highest(DType dtype) { return dtype == DType::kInt32 ? INT32_MAX : INT64_MAX; }

  void Set(int64_t i, int64_t index) const {
    if (dtype_ == DType::kInt32) {
      static_cast<int32_t*>(elements_)[i] = static_cast<int32_t>(index);
    } else {
      static_cast<int64_t*>(elements_)[i] = index;
    }
  }

 private:
  DType dtype_;
  void* elements_;
};

// The indices of GatherNd and the scatters: each row along their last axis picks one slice of the
// target by its leading coordinates.
class SliceIndexer {
 public:
  // Checks partial shapes, and gives the shape of all picked slices together.
  static absl::StatusOr<Shape> PickedShape(const Shape& target, const Shape& indices);

  // The shapes are static, and PickedShape has passed.
  SliceIndexer(const Shape& target, const Shape& indices);

  int64_t num_slices() const { return num_slices_; }
  int64_t slice_size() const { return slice_size_; }

  // Whether the attribute `bad_indices_policy` says to skip a slice outside the target.
  static absl::StatusOr<bool> SkipsOutside(std::string_view policy);

  absl::Status Check(const Indices& indices) const;
  bool IsInside(const Indices& indices, int64_t slice) const;

  // In elements of the target. The slice must be inside it.
  int64_t Offset(const Indices& indices, int64_t slice) const {
    const int64_t* const dims = target_.dims().data();
    int64_t position = 0;
    for (int k = 0; k < depth_; ++k) position = position * dims[k] + indices[slice * depth_ + k];
    return position * slice_size_;
  }

 private:
  Shape target_;
  Shape rows_;
  int depth_;
  int64_t num_slices_;
  int64_t slice_size_;
};

}  // namespace tracefn::internal
