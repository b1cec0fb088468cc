#include "tracefn/runtime/formats/file.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/core/limits.h"

namespace tracefn::internal {

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"));
  if (file == nullptr) return FileError("open", path, errno);

  // One byte more than a regular file has, so that the first read finds its end.
  constexpr size_t kFirstReadOfPipe = 1 << 16;
  std::error_code has_no_size;
  size_t capacity = std::filesystem::file_size(path, has_no_size) + 1;
  if (has_no_size) {
    capacity = kFirstReadOfPipe;
  } else {
    RETURN_IF_ERROR(CheckFileSize(path, capacity - 1));
  }
  std::string content;
  for (size_t filled = 0;; capacity *= 2) {
    CheckInterrupt();
    capacity =
        std::min(capacity, std::max(filled, static_cast<size_t>(ValueOf(Limit::kFileSize))) + 1);
    const absl::Status fits = CheckAllocatable(DType::kUInt8, {static_cast<int64_t>(capacity)});
    if (!fits.ok()) return ResourceExhausted("cannot read {}: it does not fit in memory", path);
    content.resize(capacity);
    filled += std::fread(content.data() + filled, 1, capacity - filled, file.get());
    if (std::ferror(file.get()) != 0) return FileError("read", path, errno);
    RETURN_IF_ERROR(CheckFileSize(path, filled));
    if (filled < capacity) {
      content.resize(filled);
      return content;
    }
  }
}

absl::Status FileError(std::string_view action, std::string_view path, int error) {
  return {absl::ErrnoToStatusCode(error),
          fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(error))};
}

bool Exists(const std::string& path) {
  std::error_code error;
  return std::filesystem::exists(path, error);
}

}  // namespace tracefn::internal
