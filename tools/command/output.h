// Standard output, and the files that the command writes.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/core/array.h"
#include "tracefn/tools/command/commands.h"

namespace tracefn::internal {

absl::Status Print(std::string_view text);

// "NAME: VALUE" for each output that names no file.
absl::StatusOr<std::string> ResultsText(std::span<const Options::Output> outputs,
                                        std::span<const Array> results);

// Writes all files or none. Until Commit each is a temporary file beside its path, so a failure
// leaves an earlier file as it was. A pipe or a device is written at once.
class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  absl::Status Add(const std::string& path, std::string_view content);
  absl::Status Commit();

 private:
  struct Pending {
    std::string temporary;
    std::string path;
  };
  std::vector<Pending> pending_;
};

// Adds the results whose outputs name a file to `files`, and prints `report` if that succeeds.
absl::Status Deliver(std::span<const Options::Output> outputs, std::span<const Array> results,
                     std::string_view report, OutputFiles&& files = {});

}  // namespace tracefn::internal
