// A folder that a test may fill, and a child process in which it may die.
#pragma once

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <string>

#include "tracefn/runtime/formats/file.h"

namespace tracefn::test {

class ScratchFolder {
 public:
  ScratchFolder() : root_(testing::TempDir() + "tracefn-XXXXXX") {
    EXPECT_NE(mkdtemp(root_.data()), nullptr);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(root_); }

  std::string operator/(const std::string& path) const { return root_ + '/' + path; }

  void Write(const std::string& path, const std::string& content) const {
    std::filesystem::create_directories(std::filesystem::path(*this / path).parent_path());
    std::ofstream(*this / path, std::ios::binary) << content;
  }
  std::string Read(const std::string& path) const {
    return internal::ReadFile(*this / path).value_or("<none>");
  }

  // The content of each file in and below `folder`, by its path there. Links and empty folders are
  // listed as such.
  std::map<std::string, std::string> Contents(const std::string& folder = "") const {
    std::map<std::string, std::string> contents;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(*this / folder)) {
      const std::string path = entry.path().lexically_relative(*this / folder);
      if (entry.is_symlink()) {
        contents[path] = "<link>";
      } else if (!entry.is_directory()) {
        contents[path] = internal::ReadFile(entry.path()).value_or("<none>");
      } else if (std::filesystem::is_empty(entry)) {
        contents[path] = "<folder>";
      }
    }
    return contents;
  }

 private:
  std::string root_;
};

// The status with which a child that runs `body` exits, or the negated signal that kills it.
inline int InChild(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) [&]() noexcept { _exit(body()); }();
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

// For such a child. A write past the limit fails, or with `kills`, ends the process by SIGKILL.
inline void LimitFileSize(rlim_t bytes, bool kills) {
  std::signal(SIGXFSZ, kills ? +[](int) { std::raise(SIGKILL); } : SIG_IGN);
  const rlimit limit = {bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
}

}  // namespace tracefn::test
