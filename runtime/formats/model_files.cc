#include "tracefn/runtime/formats/model_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <list>
#include <mutex>

#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/folder.h"

namespace tracefn::internal {
namespace {

namespace fs = std::filesystem;

absl::Status LeadsOutside(std::string_view path) {
  return {absl::StatusCode::kPermissionDenied,
          fmt::format("cannot read {}: it leads out of the model's folder", path)};
}

absl::StatusOr<fs::path> Normalize(std::string_view path) {
  fs::path normal = fs::path(path).lexically_normal();
  if (normal.empty() || path.find('\0') != path.npos) {
    return InvalidArgument("'{}' is not the path of a file", path);
  }
  if (normal.is_absolute() || *normal.begin() == "..") return LeadsOutside(path);
  return normal;
}

absl::Status EndsEarly(std::string_view path, uint64_t end) {
  return DataLoss("{} is truncated: it ends before byte {}", path, end);
}

class Folder final : public ModelFiles {
 public:
  // Neither path has a link in it.
  Folder(fs::path root, fs::path graph_folder)
      : root_(std::move(root)), graph_folder_(std::move(graph_folder)) {}
  ~Folder() override {
    for (const auto& [path, file] : open_) close(file.descriptor);
  }

  absl::StatusOr<uint64_t> Size(std::string_view path) const override {
    ASSIGN_OR_RETURN(const File file, Open(path));
    return file.size;
  }

  absl::Status ReadAt(std::string_view path, uint64_t offset,
                      std::span<std::byte> bytes) const override {
    ASSIGN_OR_RETURN(const File file, Open(path));
    while (!bytes.empty()) {
      const ssize_t count =
          pread(file.descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return FileError("read", path, errno);
      if (count == 0) return EndsEarly(path, offset + bytes.size());
      bytes = bytes.subspan(count);
      offset += count;
    }
    return absl::OkStatus();
  }

  // A model may have more vocabularies than the process may keep open.
  absl::StatusOr<std::string> ReadAll(std::string_view path) const override {
    const Folder passing(root_, graph_folder_);
    return passing.ModelFiles::ReadAll(path);
  }

 private:
  struct File {
    int descriptor;
    uint64_t size;
  };

  bool Allows(const fs::path& relative, const fs::path& target) const {
    return std::ranges::mismatch(root_, target).in1 == root_.end() ||
           target == graph_folder_ / relative ||
           (graph_folder_.filename() == "blobs" && target.parent_path() == graph_folder_);
  }

  absl::StatusOr<File> Open(std::string_view path) const {
    const std::lock_guard lock(mutex_);
    if (const auto found = open_.find(path); found != open_.end()) return found->second;
    ASSIGN_OR_RETURN(const fs::path relative, Normalize(path));
    if (const auto found = open_.find(relative.native()); found != open_.end())
      return found->second;
    std::error_code error;
    const fs::path target = fs::canonical(root_ / relative, error);
    if (error) return FileError("open", path, error.value());
    if (!Allows(relative, target)) return LeadsOutside(path);
    // Without O_NONBLOCK a pipe would wait for a writer.
    const int descriptor = open(target.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) return FileError("open", path, errno);
    struct stat status = {};
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
      close(descriptor);
      return InvalidArgument("cannot read {}: it is not a regular file", path);
    }
    try {
      return open_[relative.native()] = {descriptor, static_cast<uint64_t>(status.st_size)};
    } catch (const std::bad_alloc&) {
      close(descriptor);
      throw;
    }
  }

  const fs::path root_;
  const fs::path graph_folder_;  // where the graph's file really is
  mutable std::mutex mutex_;
  mutable std::map<std::string, File, std::less<>> open_;
};

class Buffers final : public ModelFiles {
 public:
  Buffers(FileViews files, bool copy) : files_(std::move(files)) {
    if (!copy) return;
    for (auto& [path, content] : files_) content = copies_.emplace_back(content);
  }

  absl::StatusOr<uint64_t> Size(std::string_view path) const override {
    ASSIGN_OR_RETURN(const std::string_view content, Find(path));
    return content.size();
  }

  absl::Status ReadAt(std::string_view path, uint64_t offset,
                      std::span<std::byte> bytes) const override {
    ASSIGN_OR_RETURN(const std::string_view content, Find(path));
    if (offset > content.size() || bytes.size() > content.size() - offset) {
      return EndsEarly(path, offset + bytes.size());
    }
    if (!bytes.empty()) std::memcpy(bytes.data(), content.data() + offset, bytes.size());
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::string_view> Find(std::string_view path) const {
    ASSIGN_OR_RETURN(const fs::path relative, Normalize(path));
    const auto found = files_.find(relative.native());
    if (found == files_.end()) return NotFound("{} is missing from the model's buffers", path);
    return found->second;
  }

  FileViews files_;
  std::list<std::string> copies_;
};

}  // namespace

std::optional<std::string> SavedModelFile(const std::string& folder) {
  for (const std::string_view name : kGraphFiles) {
    if (std::string file = JoinPath(folder, name); Exists(file)) return file;
  }
  return std::nullopt;
}

absl::StatusOr<std::shared_ptr<const ModelFiles>> FolderFiles(const std::string& graph_file) {
  std::error_code error;
  const fs::path given = fs::absolute(graph_file, error);
  fs::path root = error ? fs::path() : fs::canonical(given.parent_path(), error);
  const fs::path target = error ? fs::path() : fs::canonical(given, error);
  if (error) return FileError("open", graph_file, error.value());
  return std::make_shared<Folder>(std::move(root), target.parent_path());
}

std::shared_ptr<const ModelFiles> BorrowedFiles(FileViews files) {
  return std::make_shared<Buffers>(std::move(files), false);
}

std::shared_ptr<const ModelFiles> CopiedFiles(FileViews files) {
  return std::make_shared<Buffers>(std::move(files), true);
}

}  // namespace tracefn::internal
