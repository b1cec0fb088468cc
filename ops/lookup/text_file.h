// Reads a table's entries from a vocabulary file.
#pragma once

#include <string_view>

#include "tracefn/ops/lookup/table.h"

namespace tracefn::internal {

// Keys and values each come from a column, counted from 0, or from one of these.
inline constexpr int64_t kLineNumber = -1;
inline constexpr int64_t kWholeLine = -2;

struct TextLayout {
  int64_t key_column;
  int64_t value_column;
  int64_t lines;  // how many to read, or -1 for all
  char delimiter;
  int64_t first_line_number;
};

// A line ends with LF or CRLF, or in a file without LF with CR. Only those at the end may be empty.
// UTF-16 is converted. A UTF-8 byte-order mark stays part of a string, as in TensorFlow, which
// trained the model with that word.
absl::StatusOr<Table::Entries> ParseEntries(std::string_view text, const TextLayout& layout,
                                            const Table::Spec& spec);

}  // namespace tracefn::internal
