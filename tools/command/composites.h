// Ragged and sparse tensors on the command line. Each is its components, in the signature's order.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/formats/composite_info.h"

namespace tracefn::internal {

// From nested lists, or the content of a file: an .npz of the components, or an .npy. A dense value
// gives a ragged tensor all its rows, and a sparse one the elements that are not zero.
absl::StatusOr<std::vector<Array>> ParseComposite(const CompositeInfo& info, std::string_view text,
                                                  bool is_file);

// As TensorFlow prints it.
absl::StatusOr<std::string> CompositeText(const CompositeInfo& info, std::span<const Array> parts);

// An .npz of `flat_values` and `row_splits_0`, `row_splits_1`..., or of `indices`, `values` and
// `dense_shape`.
absl::StatusOr<std::string> CompositeBytes(const CompositeInfo& info, std::span<const Array> parts);

}  // namespace tracefn::internal
