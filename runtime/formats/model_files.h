// A model's files, in a folder or in memory.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tracefn/runtime/state/environment.h"

namespace tracefn::internal {

// In a SavedModel's folder: the graph in either form, and the checkpoint.
inline constexpr std::string_view kGraphFiles[] = {"saved_model.pb", "saved_model.pbtxt"};
inline constexpr char kVariablesPrefix[] = "variables/variables";

// The file of the SavedModel that is in `folder`, if there is one.
std::optional<std::string> SavedModelFile(const std::string& folder);

// The regular files in and below the folder of `graph_file`. One that is read in parts stays open
// from its first use, so it can still be read after it is moved or deleted.
//
// A symbolic link may not lead out of the folder, with one exception. Caches and build tools link
// every file of a model, so if `graph_file` is itself a link, then another may lead to the same
// place relative to its target, or if that lies in a folder named `blobs`, to a file beside it.
absl::StatusOr<std::shared_ptr<const ModelFiles>> FolderFiles(const std::string& graph_file);

// Contents by path. The first reads the caller's memory, which must outlive it.
using FileViews = std::map<std::string, std::string_view, std::less<>>;
std::shared_ptr<const ModelFiles> BorrowedFiles(FileViews files);
std::shared_ptr<const ModelFiles> CopiedFiles(FileViews files);

}  // namespace tracefn::internal
