// Protobuf's encoding without a schema: for telling why a message cannot be parsed, and for
// messages whose generated code would be far larger than their use. What is read may be cut short,
// or be no message at all.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace tracefn::internal {

// Removes a varint from the front. None if it is cut short or too long.
std::optional<uint64_t> TakeVarint(std::string_view& bytes);
void AppendVarint(uint64_t value, std::string& bytes);

inline void AppendFixed32(uint32_t value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

inline uint32_t ReadFixed32(const char* bytes) {
  uint32_t value;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

struct WireField {
  uint64_t number = 0;
  std::string_view bytes = {};  // of a string or a message
  uint64_t integer = 0;
};

// Removes the next string or message, or what there is of it. It skips integers, and stops at
// anything else.
std::optional<WireField> TakeClippedField(std::string_view& message);

// Stops and returns false where the message is malformed, or `visit` says that a field is.
bool ForEachField(std::string_view message, absl::FunctionRef<bool(const WireField&)> visit);

// A message that is being written: WireMessage().Add(1, "name").Add(2, WireMessage().Add(1, 7)).
class WireMessage {
 public:
  WireMessage& Add(int number, int64_t integer);
  WireMessage& Add(int number, std::string_view bytes);
  WireMessage& Add(int number, const WireMessage& message) { return Add(number, message.bytes_); }
  // One entry of a map from strings.
  WireMessage& AddEntry(int number, std::string_view key, const WireMessage& value);

  const std::string& bytes() const& { return bytes_; }
  std::string bytes() && { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Whether there is a string or a message at these field numbers, each inside the first of the last.
bool HasFieldPath(std::string_view message, std::initializer_list<uint64_t> numbers);

}  // namespace tracefn::internal
