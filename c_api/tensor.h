// TF_Tensor, to and from arrays. Numbers pass without a copy.
#pragma once

#include <memory>

#include "tracefn/c_api/c_api.h"
#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/shape.h"

struct TF_Tensor {
  TF_DataType type = {};
  tracefn::internal::Shape shape;
  void* data = nullptr;
  size_t bytes = 0;  // may be more than the elements take

  // One of these keeps `data` alive.
  tracefn::internal::Array storage;
  std::shared_ptr<void> owner;
  // For numbers whose `storage` does not have their type and shape: `data` with them.
  tracefn::internal::Array view;
};

namespace tracefn::internal::c_api {

std::unique_ptr<TF_Tensor> ToTensor(Array array);

// The tensor's elements. Strings are copied into `strings`.
absl::StatusOr<const Array*> ElementsOf(const TF_Tensor& tensor, Array& strings);

}  // namespace tracefn::internal::c_api
