// Text in other encodings, as UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace tracefn::internal {

// A surrogate, or a number past the last code point, becomes the replacement character.
void AppendUtf8(char32_t code_point, std::string& text);

// The bytes of the character that `text` starts with, or 0 if that is not valid UTF-8.
size_t Utf8Length(std::string_view text);
// Protobuf refuses any other text in a field of type `string`.
bool IsUtf8(std::string_view text);

// `content` without its byte-order mark. UTF-16 is converted into `storage`, which the result then
// refers to. Anything else, binary data included, is left as it is.
std::string_view AsUtf8(std::string_view content, std::string& storage);

}  // namespace tracefn::internal
