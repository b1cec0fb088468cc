// Arrays as NumPy and TensorFlow print them.
#pragma once

#include <string>

#include "tracefn/runtime/core/array.h"

namespace tracefn::internal {

// NumPy's str(), with its default options: "[ 1.5   2.   -3.25]".
std::string ArrayText(const Array& array);

// NumPy's repr(): "array([1., 2.], dtype=float32)". A scalar is just its value.
std::string ArrayRepr(const Array& array);

// "tf.Tensor([1 2], shape=(2,), dtype=int32)".
std::string TensorText(const Array& array);

// As a Python tuple: "()", "(2,)", "(None, 3)". An unknown rank is "<unknown>".
std::string ShapeTuple(const Shape& shape);

}  // namespace tracefn::internal
