#include "tracefn/runtime/formats/folder.h"

#include <dirent.h>
#include <ftw.h>

#include <cerrno>
#include <cstdio>
#include <memory>

#include "tracefn/runtime/formats/file.h"

namespace tracefn::internal {

std::string JoinPath(std::string_view folder, std::string_view name) {
  if (folder.empty() || name.starts_with('/')) return std::string(name);
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
}

std::vector<std::string> NamesInFolder(const std::string& folder) {
  const auto close = [](DIR* stream) { closedir(stream); };
  const std::unique_ptr<DIR, decltype(close)> stream(opendir(folder.c_str()));
  std::vector<std::string> names;
  while (const dirent* entry = stream != nullptr ? readdir(stream.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

absl::Status RemoveFolder(const std::string& folder) {
  constexpr int kOpenFolders = 4;
  const auto remove = [](const char* path, const struct stat*, int, FTW*) {
    return std::remove(path);
  };
  if (nftw(folder.c_str(), remove, kOpenFolders, FTW_DEPTH | FTW_PHYS) == 0)
    return absl::OkStatus();
  return FileError("remove", folder, errno);
}

}  // namespace tracefn::internal
