#pragma once

#include <string>
#include <string_view>

#include "tracefn/runtime/core/source_location.h"
#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

// A node as its user knows it.
struct Origin {
  std::string name;  // empty for an eager call; "call/inner" for a node of an inlined function
  std::string_view op;
  SourceLocation location = {};
};

// The error as "message [node NAME, op OP, at FILE:LINE]", less the parts that `origin` lacks.
absl::Status AtNode(const absl::Status& status, const Origin& origin);

}  // namespace tracefn::internal
