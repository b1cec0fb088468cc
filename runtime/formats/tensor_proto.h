// Dtypes, shapes and arrays, to and from their messages.
#pragma once

#include "tracefn/proto/tensor.pb.h"
#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {

// A reference dtype becomes the plain one, and a number that is no dtype kInvalid.
DType ToDType(int data_type);
inline proto::DataType ToProto(DType dtype) { return static_cast<proto::DataType>(dtype); }

absl::StatusOr<Shape> ToShape(const proto::TensorShapeProto& message);
void ToProto(const Shape& shape, proto::TensorShapeProto& message);

// Whether a few values stand for many more elements.
bool ExpandsGreatly(const proto::TensorProto& message);

// Reads every encoding. Sizes are checked before anything is allocated.
absl::StatusOr<Array> ToArray(const proto::TensorProto& message);
// Picks the encoding that TensorFlow does.
void ToProto(const Array& array, proto::TensorProto& message);

}  // namespace tracefn::internal
