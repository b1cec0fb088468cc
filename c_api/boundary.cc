#include "tracefn/c_api/boundary.h"

#include <cstdlib>
#include <system_error>

#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/tracer/errors.h"

namespace tracefn::internal::c_api {
namespace {

void Set(TF_Status* status, TF_Code code, std::string_view message) noexcept {
  if (status == nullptr || (code == TF_OK && status->code == TF_OK)) return;
  status->code = code;
  status->payloads.clear();
  if (code == TF_OK || !Attempt([&] { status->message = message; })) status->message.clear();
}

}  // namespace

void SetStatus(TF_Status* status, const absl::Status& result) noexcept {
  if (result.ok()) return Set(status, TF_OK, {});
  Set(status, static_cast<TF_Code>(result.code()), MessageOf(result));
}

void SetStatusFromException(TF_Status* status) noexcept {
  try {
    throw;
  } catch (const std::bad_alloc& error) {
    if (!Attempt([&] { SetStatus(status, OutOfMemory(error)); })) {
      Set(status, TF_RESOURCE_EXHAUSTED, "out of memory");
    }
  } catch (const Error& error) {
    Set(status, static_cast<TF_Code>(error.code()), error.what());
  } catch (const std::exception& error) {
    Set(status, TF_INTERNAL, error.what());
  } catch (...) {
    Set(status, TF_UNKNOWN, "an unknown exception");
  }
}

absl::Status CheckEmpty(const TF_Buffer* buffer) {
  if (buffer != nullptr && buffer->data == nullptr) return absl::OkStatus();
  return InvalidArgument("a TF_Buffer that is to be filled must be an empty one");
}

absl::Status Fill(TF_Buffer* buffer, std::string_view bytes) {
  RETURN_IF_ERROR(CheckEmpty(buffer));
  auto* copy = static_cast<char*>(std::malloc(std::max<size_t>(bytes.size(), 1)));
  if (copy == nullptr) return ResourceExhausted("no memory for {} bytes", bytes.size());
  std::ranges::copy(bytes, copy);
  *buffer = {copy, bytes.size(), [](void* data, size_t) { std::free(data); }};
  return absl::OkStatus();
}

extern "C" {

const char* TF_Version() { return "2.19.0-tracefn"; }
const char* tracefn_version() { return TRACEFN_VERSION; }

TF_Status* TF_NewStatus() { return NewOrNull<TF_Status>(); }
void TF_DeleteStatus(TF_Status* status) { delete status; }
TF_Code TF_GetCode(const TF_Status* status) { return status->code; }
const char* TF_Message(const TF_Status* status) { return status->message.c_str(); }

void TF_SetStatus(TF_Status* status, TF_Code code, const char* message) {
  Set(status, code, TextOf(message));
}

void TF_SetStatusFromIOError(TF_Status* status, int errno_value, const char* context) {
  Report(status, [&] {
    const std::string reason = std::generic_category().message(errno_value);
    return absl::Status(absl::ErrnoToStatusCode(errno_value),
                        fmt::format("{}; {}", TextOf(context), reason));
  });
}

void TF_SetPayload(TF_Status* status, const char* key, const char* value) {
  if (status->code == TF_OK) return;
  Attempt([&] { status->payloads[std::string(TextOf(key))] = TextOf(value); });
}

void TF_ForEachPayload(const TF_Status* status, TF_PayloadVisitor visitor, void* capture) {
  for (const auto& [key, value] : status->payloads) visitor(key.c_str(), value.c_str(), capture);
}

TF_Buffer* TF_NewBuffer() { return NewOrNull<TF_Buffer>(); }

TF_Buffer* TF_NewBufferFromString(const void* bytes, size_t length) {
  const TF_Buffer given = {bytes, length, nullptr};
  TF_Buffer* buffer = TF_NewBuffer();
  TF_Status status;
  Report(&status, [&] { return Fill(buffer, BytesOf(&given)); });
  if (status.code == TF_OK) return buffer;
  delete buffer;
  return nullptr;
}

void TF_DeleteBuffer(TF_Buffer* buffer) {
  if (buffer != nullptr && buffer->data_deallocator != nullptr) {
    buffer->data_deallocator(const_cast<void*>(buffer->data), buffer->length);
  }
  delete buffer;
}

TF_Buffer TF_GetBuffer(TF_Buffer* buffer) { return *buffer; }

}  // extern "C"
}  // namespace tracefn::internal::c_api
