// How runtime/ and ops/ report errors.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <string_view>
#include <utility>

#include "tracefn/runtime/core/dtype.h"
#include "tracefn/runtime/core/format.h"

namespace tracefn::internal {

[[gnu::cold]] absl::Status FormatError(absl::StatusCode code, fmt::string_view format,
                                       fmt::format_args args);

template <absl::StatusCode kCode>
struct ErrorMaker {
  template <typename... Args>
  absl::Status operator()(fmt::format_string<const Args&...> format, const Args&... args) const {
    return FormatError(kCode, PatternOf(format), fmt::make_format_args(args...));
  }
};

// return InvalidArgument("indices[{}] = {} is not in [0, {})", i, index, rows);
inline constexpr ErrorMaker<absl::StatusCode::kInvalidArgument> InvalidArgument;
inline constexpr ErrorMaker<absl::StatusCode::kNotFound> NotFound;
inline constexpr ErrorMaker<absl::StatusCode::kResourceExhausted> ResourceExhausted;
inline constexpr ErrorMaker<absl::StatusCode::kFailedPrecondition> FailedPrecondition;
inline constexpr ErrorMaker<absl::StatusCode::kUnimplemented> Unimplemented;
inline constexpr ErrorMaker<absl::StatusCode::kDataLoss> DataLoss;
inline constexpr ErrorMaker<absl::StatusCode::kInternal> Internal;

// Older Abseil has a string_view of its own, which neither converts to the standard one nor
// formats.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view MessageOf(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

// The same error as "context: message".
absl::Status WithContext(const absl::Status& status, std::string_view context);

// TensorFlow's name for the class of error, such as "InvalidArgumentError".
std::string_view ErrorClassName(absl::StatusCode code);

}  // namespace tracefn::internal

#define RETURN_IF_ERROR(...)                                              \
  do {                                                                    \
    if (absl::Status status_ = (__VA_ARGS__); !status_.ok()) [[unlikely]] \
      return status_;                                                     \
  } while (false)

#define TRACEFN_JOIN_(a, b) a##b
#define TRACEFN_JOIN(a, b) TRACEFN_JOIN_(a, b)
#define TRACEFN_ASSIGN_OR_RETURN_(result, target, ...) \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) [[unlikely]]                       \
    return std::move(result).status();                 \
  target = *std::move(result)

// ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));
#define ASSIGN_OR_RETURN(target, ...) \
  TRACEFN_ASSIGN_OR_RETURN_(TRACEFN_JOIN(result_, __LINE__), target, __VA_ARGS__)
