// Changes several files of a folder as one.
//
// A rename changes one name atomically, but a checkpoint has two files and a SavedModel three. So
// the new files are written to a hidden folder, beside hard links to the old ones. Each name then
// becomes a symbolic link that leads to its old content through one shared link, and one rename
// turns that link to the new content. Last, the new files take the links' places. No step but that
// one rename changes what a reader sees, and no other file of the folder is touched.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

struct NewFile {
  std::string path;  // in the folder, or in a folder directly below it
  std::vector<std::string_view> pieces;
};

// Whenever it fails or the process is killed, the paths show either all that they did before or all
// the new files. Once it succeeds they are on the disk. It makes the folder if there is none.
//
// The last of `files` is the one that readers look for first. `is_stale` is asked about the other
// files beside the new ones, and those that it picks go in the same step.
//
// It clears what a killed call for the same files left. Calls for one folder take turns.
absl::Status ReplaceFiles(const std::string& folder, std::span<const NewFile> files,
                          absl::FunctionRef<bool(std::string_view path)> is_stale);

}  // namespace tracefn::internal
