#include "tracefn/runtime/formats/replace_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <set>

#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/folder.h"

namespace tracefn::internal {
namespace {

namespace fs = std::filesystem;

using Paths = std::set<fs::path>;

// For a system call that has just returned.
absl::Status Check(bool succeeded, std::string_view action, const fs::path& path) {
  return succeeded ? absl::OkStatus() : FileError(action, path.native(), errno);
}

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  int number() const { return number_; }

 private:
  int number_;
};

// The system drops it if the process dies. Where the file system has no locks, there is none.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder) : folder_(folder, O_RDONLY | O_DIRECTORY) {
    while (flock(folder_.number(), LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  FolderLock(const FolderLock&) = delete;
  ~FolderLock() { flock(folder_.number(), LOCK_UN); }  // a forked child may hold the descriptor too

 private:
  Descriptor folder_;
};

// A folder may be gone or unreadable, and some file systems cannot sync one.
absl::Status Sync(const fs::path& path) {
  const Descriptor file(path, O_RDONLY);
  const bool synced = file.number() >= 0 && fsync(file.number()) == 0;
  return Check(synced || errno == ENOENT || errno == EACCES || errno == EINVAL || errno == ENOTSUP,
               "sync", path);
}

absl::Status MakeFolders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  return error ? FileError("make the folder", folder.native(), error.value()) : absl::OkStatus();
}

absl::Status Move(const fs::path& from, const fs::path& to) {
  return Check(std::rename(from.c_str(), to.c_str()) == 0, "replace", to);
}

// Errors name `shown`, which is where the file is bound for.
absl::Status Write(const fs::path& path, const NewFile& content, const fs::path& shown) {
  constexpr size_t kMaxWrite = 1 << 30;  // some systems refuse more
  RETURN_IF_ERROR(MakeFolders(path.parent_path()));
  const Descriptor file(path, O_WRONLY | O_CREAT | O_EXCL);
  RETURN_IF_ERROR(Check(file.number() >= 0, "create", shown));
  for (std::string_view piece : content.pieces) {
    while (!piece.empty()) {
      const ssize_t count = write(file.number(), piece.data(), std::min(piece.size(), kMaxWrite));
      if (count < 0 && errno == EINTR) continue;
      RETURN_IF_ERROR(Check(count >= 0, "write", shown));
      piece.remove_prefix(count);
    }
  }
  return Check(fsync(file.number()) == 0, "write", shown);
}

// The paths from `root` of the regular files in its folder `below`.
void AddFiles(const fs::path& root, const fs::path& below, Paths& paths) {
  std::error_code error;
  for (const std::string& name : NamesInFolder(root / below)) {
    const fs::path path = below / name;
    if (fs::is_regular_file(root / path, error)) paths.insert(path);
  }
}

// One change of a folder, which the caller has locked. The hidden folder `stage` holds `new`, and
// if there are files to replace, also `old` and the link `current`.
class Change {
 public:
  Change(fs::path folder, fs::path stage, std::span<const NewFile> files)
      : folder_(std::move(folder)), stage_(std::move(stage)), files_(files) {
    for (const NewFile& file : files) subfolders_.insert(fs::path(file.path).parent_path());
  }

  absl::Status Run(absl::FunctionRef<absl::Status(Change&)> publish) {
    RETURN_IF_ERROR(Settle());
    try {
      absl::Status status = Stage();
      if (status.ok()) status = publish(*this);
      SettleIfPossible();
      return status;
    } catch (const std::bad_alloc&) {
      SettleIfPossible();
      throw;
    }
  }

  // For a folder that is not there yet. Those who watch for it never see a part.
  absl::Status PublishFolder() {
    RETURN_IF_ERROR(Move(stage_ / "new", folder_));
    return Sync(folder_.parent_path());
  }

  absl::Status PublishFiles(absl::FunctionRef<bool(std::string_view)> is_stale) {
    Paths paths;
    for (const fs::path& subfolder : subfolders_) {
      std::error_code error;
      if (!subfolder.empty() && fs::is_symlink(folder_ / subfolder, error)) {
        return FailedPrecondition("cannot write to {}: it is a symbolic link",
                                  (folder_ / subfolder).native());
      }
      RETURN_IF_ERROR(MakeFolders(folder_ / subfolder));
      AddFiles(folder_, subfolder, paths);
    }
    std::erase_if(paths, [&](const fs::path& path) { return !is_stale(path.native()); });
    for (const NewFile& file : files_) paths.erase(file.path);
    const bool has_earlier = !paths.empty() || Exists(folder_ / files_.back().path);
    for (const NewFile& file : files_) paths.insert(file.path);
    if (has_earlier && paths.size() > 1) return Switch(paths);

    for (const NewFile& file : files_) {
      RETURN_IF_ERROR(Move(stage_ / "new" / file.path, folder_ / file.path));
      RETURN_IF_ERROR(SyncFolders(folder_));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Stage() {
    for (const NewFile& file : files_) {
      RETURN_IF_ERROR(Write(stage_ / "new" / file.path, file, folder_ / file.path));
    }
    return SyncFolders(stage_ / "new");
  }

  absl::Status Switch(const Paths& paths) {
    for (const fs::path& path : paths) RETURN_IF_ERROR(KeepOld(path));
    RETURN_IF_ERROR(SyncFolders(stage_ / "old"));
    RETURN_IF_ERROR(Point(stage_ / "current", "old"));
    RETURN_IF_ERROR(Sync(stage_));
    RETURN_IF_ERROR(Sync(folder_));
    for (const fs::path& path : paths) RETURN_IF_ERROR(Point(folder_ / path, Detour(path)));
    RETURN_IF_ERROR(SyncFolders(folder_));
    RETURN_IF_ERROR(Point(stage_ / "current", "new"));
    absl::Status synced = Sync(stage_);
    if (!synced.ok()) Point(stage_ / "current", "old").IgnoreError();
    return synced;
  }

  absl::Status KeepOld(const fs::path& path) {
    const fs::path file = folder_ / path;
    const fs::path kept = stage_ / "old" / path;
    RETURN_IF_ERROR(MakeFolders(kept.parent_path()));
    if (!Exists(file) ||
        linkat(AT_FDCWD, file.c_str(), AT_FDCWD, kept.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      return absl::OkStatus();
    }
    std::error_code error;
    fs::copy_file(file, kept, error);
    return error ? FileError("replace", file.native(), error.value()) : Sync(kept);
  }

  // What the link at `path` says.
  fs::path Detour(const fs::path& path) const {
    return fs::path(path.has_parent_path() ? ".." : "") / stage_.filename() / "current" / path;
  }

  absl::Status Point(const fs::path& link, const fs::path& target) {
    const fs::path made = stage_ / "link";
    if (symlink(target.c_str(), made.c_str()) == 0) return Move(made, link);
    if (errno != EPERM && errno != ENOTSUP && errno != ENOSYS) return Check(false, "replace", link);
    return FailedPrecondition(
        "cannot replace {} safely, since its file system has no symbolic links; save under another "
        "name",
        (folder_ / files_.back().path).native());
  }

  // Puts in each link's place the file that it leads to, and removes the hidden folder.
  absl::Status Settle() {
    if (!Exists(stage_)) return absl::OkStatus();
    Paths paths;
    for (const fs::path& subfolder : subfolders_) {
      for (const char* side : {"old", "new"}) AddFiles(stage_ / side, subfolder, paths);
    }
    std::error_code error;
    for (const fs::path& path : paths) {
      const fs::path link = folder_ / path;
      if (fs::read_symlink(link, error) != Detour(path)) continue;
      RETURN_IF_ERROR(Exists(link) ? Move(stage_ / "current" / path, link)
                                   : Check(unlink(link.c_str()) == 0, "remove", link));
    }
    if (Exists(stage_ / "current")) RETURN_IF_ERROR(SyncFolders(folder_));
    return RemoveFolder(stage_);
  }

  // The outcome is decided. What this cannot clear does no harm, and the next change clears it.
  void SettleIfPossible() try {
    Settle().IgnoreError();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  }

  absl::Status SyncFolders(const fs::path& root) const {
    for (const fs::path& subfolder : subfolders_) RETURN_IF_ERROR(Sync(root / subfolder));
    return absl::OkStatus();
  }

  const fs::path folder_;
  const fs::path stage_;
  const std::span<const NewFile> files_;
  Paths subfolders_ = {fs::path()};
};

// Its name is within the usual limit of 255 bytes.
fs::path StageFor(const fs::path& path) {
  return path.parent_path() / fmt::format(".{:.200}.saving", path.filename().native());
}

}  // namespace

absl::Status ReplaceFiles(const std::string& folder, std::span<const NewFile> files,
                          absl::FunctionRef<bool(std::string_view path)> is_stale) {
  const auto has_null = [](const NewFile& file) { return file.path.find('\0') != file.path.npos; };
  if (folder.empty() || has_null({folder, {}}) || std::ranges::any_of(files, has_null)) {
    return InvalidArgument("a path to save to must not be empty or hold a null character");
  }
  std::error_code error;
  fs::path root = fs::absolute(folder, error);
  if (!error) root = fs::weakly_canonical(root, error);
  if (error) return FileError("write to", folder, error.value());
  if (!root.has_filename()) root = root.parent_path();

  if (!Exists(root)) {
    RETURN_IF_ERROR(MakeFolders(root.parent_path()));
    const FolderLock lock(root.parent_path());
    if (!Exists(root)) return Change(root, StageFor(root), files).Run(&Change::PublishFolder);
  }
  if (!fs::is_directory(root, error)) return FileError("write to", folder, ENOTDIR);
  const FolderLock lock(root);
  return Change(root, StageFor(root / files.back().path), files).Run([&](Change& change) {
    return change.PublishFiles(is_stale);
  });
}

}  // namespace tracefn::internal
