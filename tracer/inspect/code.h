#pragma once

#include <string>

#include "tracefn/tracer/inspect/subject.h"

namespace tracefn::internal {

// A C++ file with one function against the public API, which computes the subject's outputs with
// calls inlined and unneeded nodes left out. Variables, tables and large constants are the members
// of a struct that the function takes first. Fails if Import does.
absl::StatusOr<std::string> Code(const Subject& subject);

}  // namespace tracefn::internal
