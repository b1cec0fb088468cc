// LevelDB's table format, which a checkpoint's index has.
//
// A footer points to an index block, whose values point to the data blocks. A block is a run of
// entries whose keys share prefixes. It may be compressed with Snappy, and a checksum follows it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

using TableEntries = std::map<std::string, std::string, std::less<>>;

// Verifies every block. Damage is a DataLoss error.
absl::StatusOr<TableEntries> ParseTableFile(std::string_view content);

// The file that holds these entries, uncompressed.
std::string TableFileBytes(const TableEntries& entries);

}  // namespace tracefn::internal
