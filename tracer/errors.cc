#include "tracefn/tracer/errors.h"

#include <ostream>

#include "tracefn/runtime/core/status.h"

namespace tracefn {

void Status::throw_if_error() const {
  using enum ErrorCode;
  switch (code_) {
    case kOk:
      return;
    case kCancelled:
      throw CancelledError(message_);
    case kInvalidArgument:
      throw InvalidArgumentError(message_);
    case kDeadlineExceeded:
      throw DeadlineExceededError(message_);
    case kNotFound:
      throw NotFoundError(message_);
    case kAlreadyExists:
      throw AlreadyExistsError(message_);
    case kPermissionDenied:
      throw PermissionDeniedError(message_);
    case kResourceExhausted:
      throw ResourceExhaustedError(message_);
    case kFailedPrecondition:
      throw FailedPreconditionError(message_);
    case kAborted:
      throw AbortedError(message_);
    case kOutOfRange:
      throw OutOfRangeError(message_);
    case kUnimplemented:
      throw UnimplementedError(message_);
    case kInternal:
      throw InternalError(message_);
    case kUnavailable:
      throw UnavailableError(message_);
    case kDataLoss:
      throw DataLossError(message_);
    case kUnauthenticated:
      throw UnauthenticatedError(message_);
    default:
      throw UnknownError(message_);
  }
}

std::string to_string(const Status& status) {
  if (status.ok()) return "OK";
  const auto code = static_cast<absl::StatusCode>(status.code());
  return fmt::format("{}: {}", internal::ErrorClassName(code), status.message());
}

std::ostream& operator<<(std::ostream& stream, const Status& status) {
  return stream << to_string(status);
}

}  // namespace tracefn
