// Looks into a serialized message without its schema, to tell why it cannot be read. The message
// may be cut short, or be no message at all.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace tracefn::internal {

// Whether there is a string or a message at these field numbers, each inside the first of the last.
bool HasFieldPath(std::string_view message, std::initializer_list<uint64_t> numbers);

// Whether going into the longest field, time after time, leads more than `levels` deep.
bool NestsDeeperThan(std::string_view message, int levels);

}  // namespace tracefn::internal
