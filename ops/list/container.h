// What lists and optionals have in common.
#pragma once

#include <algorithm>
#include <string_view>
#include <typeinfo>

#include "tracefn/runtime/core/object.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// The object of the final class T behind `handle`. T::kKind names such objects.
template <typename T>
absl::StatusOr<T*> ObjectAs(const Handle& handle) {
  Object* const object = handle.get();
  if (object != nullptr && typeid(*object) == typeid(T)) return static_cast<T*>(object);
  return InvalidArgument("the input handle is not {}", T::kKind);
}

// A variant that may hold others. Destroying it recurses, so their depth has a limit.
class Container : public Object {
 public:
  static constexpr int kMaxDepth = 100;

  // To be called for each tensor that it is to hold.
  absl::Status Admit(DType dtype, int64_t count, const void* elements) {
    for (int64_t i = 0; dtype == DType::kVariant && i < count; ++i) {
      const auto* inner = dynamic_cast<Container*>(static_cast<const Handle*>(elements)[i].get());
      if (inner == nullptr) continue;
      if (inner->depth_ == kMaxDepth) {
        return ResourceExhausted("lists and optionals nest deeper than the limit of {}", kMaxDepth);
      }
      depth_ = std::max(depth_, inner->depth_ + 1);
    }
    return absl::OkStatus();
  }

 private:
  int depth_ = 1;
};

}  // namespace tracefn::internal
