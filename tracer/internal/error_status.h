#pragma once

#include "tracefn/runtime/core/status.h"
#include "tracefn/tracer/errors.h"

namespace tracefn::internal {

// Never ok, whatever code the error claims.
inline absl::Status StatusOf(const Error& error) {
  const auto code = static_cast<absl::StatusCode>(error.code());
  return {code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code, error.what()};
}

}  // namespace tracefn::internal
