// What the library throws, and the Status of the calls that do not throw.
#pragma once

#include <iosfwd>
#include <stdexcept>
#include <string>
#include <utility>

#include "tracefn/tracer/dtypes.h"

namespace tracefn {

// TensorFlow's codes, with its values.
enum class ErrorCode {
  kOk = 0,
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

// The base of every error.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

// An op or a file failed. There is a subclass for each code.
class OpError : public Error {
 public:
  using Error::Error;
};

#define TRACEFN_ERROR_CLASS(Name, Base, code)                                     \
  class Name : public Base {                                                      \
   public:                                                                        \
    explicit Name(const std::string& message) : Base(ErrorCode::code, message) {} \
  }

TRACEFN_ERROR_CLASS(CancelledError, OpError, kCancelled);
TRACEFN_ERROR_CLASS(UnknownError, OpError, kUnknown);
TRACEFN_ERROR_CLASS(InvalidArgumentError, OpError, kInvalidArgument);
TRACEFN_ERROR_CLASS(DeadlineExceededError, OpError, kDeadlineExceeded);
TRACEFN_ERROR_CLASS(NotFoundError, OpError, kNotFound);
TRACEFN_ERROR_CLASS(AlreadyExistsError, OpError, kAlreadyExists);
TRACEFN_ERROR_CLASS(PermissionDeniedError, OpError, kPermissionDenied);
TRACEFN_ERROR_CLASS(ResourceExhaustedError, OpError, kResourceExhausted);
TRACEFN_ERROR_CLASS(FailedPreconditionError, OpError, kFailedPrecondition);
TRACEFN_ERROR_CLASS(AbortedError, OpError, kAborted);
TRACEFN_ERROR_CLASS(OutOfRangeError, OpError, kOutOfRange);
TRACEFN_ERROR_CLASS(UnimplementedError, OpError, kUnimplemented);
TRACEFN_ERROR_CLASS(InternalError, OpError, kInternal);
TRACEFN_ERROR_CLASS(UnavailableError, OpError, kUnavailable);
TRACEFN_ERROR_CLASS(DataLossError, OpError, kDataLoss);
TRACEFN_ERROR_CLASS(UnauthenticatedError, OpError, kUnauthenticated);

// Misuse of the API, for which TensorFlow raises Python's own errors.
TRACEFN_ERROR_CLASS(ValueError, Error, kInvalidArgument);
TRACEFN_ERROR_CLASS(TypeError, Error, kInvalidArgument);
TRACEFN_ERROR_CLASS(LookupError, Error, kNotFound);
TRACEFN_ERROR_CLASS(RuntimeError, Error, kFailedPrecondition);

#undef TRACEFN_ERROR_CLASS

class KeyError : public LookupError {
 public:
  using LookupError::LookupError;
};

class IndexError : public LookupError {
 public:
  using LookupError::LookupError;
};

// A function called itself while it was being traced, and would never have ended.
class RecursionError : public RuntimeError {
 public:
  using RuntimeError::RuntimeError;
};

// A symbolic tensor was asked for its value.
class OperatorNotAllowedInGraphError : public TypeError {
 public:
  using TypeError::TypeError;
};

// A tensor of a branch or of a loop's body was used outside it.
class InaccessibleTensorError : public ValueError {
 public:
  using ValueError::ValueError;
};

class [[nodiscard]] Status {
 public:
  Status() = default;  // ok
  Status(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const noexcept { return code_ == ErrorCode::kOk; }
  ErrorCode code() const noexcept { return code_; }
  const std::string& message() const noexcept { return message_; }

  // Throws the OpError subclass of the code, unless it is ok.
  void throw_if_error() const;

 private:
  ErrorCode code_ = ErrorCode::kOk;
  std::string message_;
};

// "OK", or "InvalidArgumentError: message".
std::string to_string(const Status& status);
std::ostream& operator<<(std::ostream& stream, const Status& status);

}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::Status> : tracefn::internal::FormatsAsString {};
