// Reads protobuf's encoding without a schema, as when telling why a message cannot be parsed. The
// message may be cut short, or be no message at all.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace tracefn::internal {

// Removes a varint from the front. None if it is cut short or too long.
std::optional<uint64_t> TakeVarint(std::string_view& bytes);

inline uint32_t ReadFixed32(const char* bytes) {
  uint32_t value;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

// Whether there is a string or a message at these field numbers, each inside the first of the last.
bool HasFieldPath(std::string_view message, std::initializer_list<uint64_t> numbers);

// Whether going into the longest field, time after time, leads more than `levels` deep.
bool NestsDeeperThan(std::string_view message, int levels);

}  // namespace tracefn::internal
