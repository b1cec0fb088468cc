// Names, numbers and attributes as people read them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tracefn/runtime/op/attrs.h"
#include "tracefn/runtime/op/tensor_info.h"

namespace tracefn::internal {

// Of the tables and the help that a terminal shows.
inline constexpr size_t kColumns = 80;

// Valid UTF-8 on one line: control characters and stray bytes become "\n" and "\xff".
std::string Legible(std::string_view text);
// The same in at most `width` bytes. It keeps the end, which in a node's name tells most.
std::string Shortened(std::string_view text, size_t width);

// Breaks `text` at spaces into lines of `width` columns, and indents all but the first. A longer
// word stays whole.
std::string Wrapped(std::string_view text, size_t indent, size_t width = kColumns);

std::string WithCommas(int64_t count);
// "28 B", "4.0 TB".
std::string WithPrefix(double amount, std::string_view unit);

// "float32 [?,2]", or "?" if not even the dtype is known.
std::string TypeText(const TensorInfo& info);
// On one line, and cut short if it is long.
std::string AttrText(const AttrValue& value);

}  // namespace tracefn::internal
