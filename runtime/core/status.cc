#include "tracefn/runtime/core/status.h"

// Since version 18 clang spells this function otherwise than g++ does in fmt's library.
#if defined(__clang__) && FMT_VERSION < 100000
#include <fmt/format.h>
template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
#endif

namespace tracefn::internal {

absl::Status FormatError(absl::StatusCode code, fmt::string_view format, fmt::format_args args) {
  return {code, fmt::vformat(format, args)};
}

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  return {status.code(), fmt::format("{}: {}", context, MessageOf(status))};
}

std::string_view ErrorClassName(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kCancelled:
      return "CancelledError";
    case kInvalidArgument:
      return "InvalidArgumentError";
    case kDeadlineExceeded:
      return "DeadlineExceededError";
    case kNotFound:
      return "NotFoundError";
    case kAlreadyExists:
      return "AlreadyExistsError";
    case kPermissionDenied:
      return "PermissionDeniedError";
    case kResourceExhausted:
      return "ResourceExhaustedError";
    case kFailedPrecondition:
      return "FailedPreconditionError";
    case kAborted:
      return "AbortedError";
    case kOutOfRange:
      return "OutOfRangeError";
    case kUnimplemented:
      return "UnimplementedError";
    case kInternal:
      return "InternalError";
    case kUnavailable:
      return "UnavailableError";
    case kDataLoss:
      return "DataLossError";
    case kUnauthenticated:
      return "UnauthenticatedError";
    default:
      return "UnknownError";
  }
}

}  // namespace tracefn::internal
