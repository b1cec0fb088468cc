// How errors and bytes cross into C, which no exception may do.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "tracefn/c_api/c_api.h"
#include "tracefn/runtime/core/status.h"

struct TF_Status {
  TF_Code code = TF_OK;
  std::string message;
  std::map<std::string, std::string> payloads;
};

namespace tracefn::internal::c_api {

inline constexpr ErrorMaker<absl::StatusCode::kCancelled> Cancelled;
inline constexpr ErrorMaker<absl::StatusCode::kOutOfRange> OutOfRange;

// `status` may be null.
void SetStatus(TF_Status* status, const absl::Status& result) noexcept;
void SetStatusFromException(TF_Status* status) noexcept;

// Sets `status` to what `body` returns or throws.
template <typename Body>
void Report(TF_Status* status, Body&& body) noexcept {
  try {
    SetStatus(status, body());
  } catch (...) {
    SetStatusFromException(status);
  }
}

// The same for a body that returns a StatusOr: its value, or else `failed`.
template <typename T, typename Body>
T ReportOr(T failed, TF_Status* status, Body&& body) noexcept {
  Report(status, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(failed, body());
    return absl::OkStatus();
  });
  return failed;
}

// For a function that has no status, and can fail only for lack of memory. Whether it did not.
template <typename Body>
bool Attempt(Body&& body) noexcept {
  try {
    body();
    return true;
  } catch (...) {
    return false;
  }
}

template <typename T>
T* NewOrNull() noexcept {
  T* made = nullptr;
  Attempt([&] { made = new T(); });
  return made;
}

// Null counts as empty.
inline std::string_view TextOf(const char* text) { return text != nullptr ? text : ""; }
inline std::string_view BytesOf(const TF_Buffer* buffer) {
  if (buffer == nullptr || buffer->data == nullptr) return {};
  return {static_cast<const char*>(buffer->data), buffer->length};
}
template <typename T>
std::span<T> SpanOf(T* items, int count) {
  return {items, items != nullptr && count > 0 ? static_cast<size_t>(count) : 0};
}

// Stores as many items as fit, and returns how many there are.
template <typename Items, typename T>
int Store(const Items& items, T* to, int max) {
  const std::span<T> room = SpanOf(to, max);
  const size_t count = std::min<size_t>(room.size(), items.size());
  for (size_t i = 0; i < count; ++i) room[i] = static_cast<T>(items[i]);
  return static_cast<int>(items.size());
}

absl::Status CheckEmpty(const TF_Buffer* buffer);
// Gives an empty buffer a copy of the bytes.
absl::Status Fill(TF_Buffer* buffer, std::string_view bytes);

}  // namespace tracefn::internal::c_api
