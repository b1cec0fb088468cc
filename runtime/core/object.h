// The elements of the dtypes resource and variant, whose tensors are scalars.
#pragma once

#include <memory>

namespace tracefn::internal {

// A resource, such as a variable or a table, is shared and changes in place. A variant, such as a
// list, is a value: change one only through the sole handle to it, and copy it otherwise.
class Object {
 public:
  virtual ~Object() = default;
};

using Handle = std::shared_ptr<Object>;

}  // namespace tracefn::internal
