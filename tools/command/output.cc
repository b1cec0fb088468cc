#include "tracefn/tools/command/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "tracefn/runtime/formats/array_text.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/npy.h"
#include "tracefn/tools/command/composites.h"

namespace tracefn::internal {
namespace {

namespace fs = std::filesystem;

// Returns errno, or zero.
int Write(std::FILE* file, std::string_view content) {
  if (!content.empty()) std::fwrite(content.data(), 1, content.size(), file);
  return std::fflush(file) == 0 && std::ferror(file) == 0 ? 0 : errno;
}

absl::Status WriteAndClose(std::FILE* file, std::string_view content, const std::string& path) {
  int error = Write(file, content);
  if (std::fclose(file) != 0 && error == 0) error = errno;
  return error == 0 ? absl::OkStatus() : FileError("write", path, error);
}

// Standard output or error, if that is redirected to the regular file at `path`.
std::FILE* StreamAt(const std::string& path) {
  struct stat named = {}, open = {};
  if (stat(path.c_str(), &named) != 0 || !S_ISREG(named.st_mode)) return nullptr;
  for (std::FILE* stream : {stdout, stderr}) {
    if (fstat(fileno(stream), &open) != 0) continue;
    if (open.st_dev == named.st_dev && open.st_ino == named.st_ino) return stream;
  }
  return nullptr;
}

// Removes those of `output` from the front.
std::span<const Array> TakeResults(const Options::Output& output, std::span<const Array>& results) {
  const auto own = results.first(output.composite ? output.composite->ComponentDTypes().size() : 1);
  results = results.subspan(own.size());
  return own;
}

}  // namespace

absl::StatusOr<std::string> ResultsText(std::span<const Options::Output> outputs,
                                        std::span<const Array> results) {
  std::string text;
  for (const Options::Output& output : outputs) {
    const std::span<const Array> own = TakeResults(output, results);
    if (!output.file.empty()) continue;
    ASSIGN_OR_RETURN(const std::string value,
                     output.composite ? CompositeText(*output.composite, own) : TensorText(own[0]));
    text += fmt::format("{}: {}\n", output.name, value);
  }
  return text;
}

absl::Status Print(std::string_view text) {
  // A reader that stops early, as `head` does, must not keep the files from being committed.
  std::signal(SIGPIPE, SIG_IGN);
  const int error = Write(stdout, text);
  if (error == 0 || error == EPIPE) return absl::OkStatus();
  return FileError("write", "standard output", error);
}

OutputFiles::~OutputFiles() {
  for (const Pending& file : pending_) std::remove(file.temporary.c_str());
}

absl::Status OutputFiles::Add(const std::string& path, std::string_view content) {
  // To replace that file would lose what is printed, before and after.
  if (std::FILE* stream = StreamAt(path)) {
    const int error = Write(stream, content);
    return error == 0 ? absl::OkStatus() : FileError("write", path, error);
  }
  std::error_code error;
  const fs::file_status earlier = fs::status(path, error);
  if (fs::exists(earlier) && !fs::is_regular_file(earlier)) {
    std::FILE* stream = std::fopen(path.c_str(), "wb");
    if (stream == nullptr) return FileError("write", path, errno);
    return WriteAndClose(stream, content, path);
  }
  if (fs::exists(earlier) && access(path.c_str(), W_OK) != 0)
    return FileError("write", path, errno);

  // Through a symbolic link, it is the linked file that is replaced.
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) return FileError("write", path, error.value());
  const fs::path temporary =
      target.parent_path() / fmt::format(".tracefn-{}-{}", getpid(), pending_.size());
  std::FILE* file = std::fopen(temporary.c_str(), "wbx");
  if (file == nullptr) return FileError("write", path, errno);
  pending_.push_back({temporary, target});
  if (fs::exists(earlier)) fs::permissions(temporary, earlier.permissions(), error);
  return WriteAndClose(file, content, path);
}

absl::Status OutputFiles::Commit() {
  for (const Pending& file : pending_) {
    if (std::rename(file.temporary.c_str(), file.path.c_str()) != 0) {
      return FileError("write", file.path, errno);
    }
  }
  pending_.clear();
  return absl::OkStatus();
}

absl::Status Deliver(std::span<const Options::Output> outputs, std::span<const Array> results,
                     std::string_view report, OutputFiles&& files) {
  for (const Options::Output& output : outputs) {
    const std::span<const Array> own = TakeResults(output, results);
    if (output.file.empty()) continue;
    ASSIGN_OR_RETURN(const std::string bytes,
                     output.composite ? CompositeBytes(*output.composite, own) : NpyBytes(own[0]));
    RETURN_IF_ERROR(files.Add(output.file, bytes));
  }
  RETURN_IF_ERROR(Print(report));
  return files.Commit();
}

}  // namespace tracefn::internal
