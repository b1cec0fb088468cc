// Messages in protobuf's JSON mapping. Protobuf's own converter orders maps differently in each
// run and drops text that is not UTF-8.
#pragma once

#include <string>
#include <string_view>

#include "tracefn/runtime/core/status.h"

namespace google::protobuf {
class Message;
}

namespace tracefn::internal {

// With its quotes, and safe inside an HTML script element. A byte that is not part of a UTF-8
// character becomes U+DC80 to U+DCFF, as in Python's "surrogateescape".
std::string JsonString(std::string_view text);

// Fields by number and maps by key, so the same message always gives the same text. Unknown fields
// are left out.
std::string MessageJson(const google::protobuf::Message& message);

// Merges into `message`, and skips unknown fields. An error names the line.
absl::Status ParseMessageJson(std::string_view text, google::protobuf::Message& message);

}  // namespace tracefn::internal
