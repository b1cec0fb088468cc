// The fixture of this folder's tests.
#include "tracefn/tests/interop/tensorflow.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "tracefn/runtime/formats/file.h"
#include "tracefn/tracer/internal/bridge.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it

#include "tracefn/proto.h"

namespace tracefn::test {

std::string FetchesOf(const GraphDef& graph, size_t count) {
  std::vector<std::string> identities;
  for (const auto& node : graph.message().node()) {
    if (node.op() == "Identity") identities.push_back(node.name());
  }
  std::string lines;
  for (const std::string& name : std::span(identities).last(count)) lines += name + '\n';
  return lines;
}

void TensorFlow::SetUp() {
  const char* python = std::getenv("TRACEFN_TF_PYTHON");
  if (python == nullptr || *python == '\0') {
    GTEST_SKIP() << "set TRACEFN_TF_PYTHON to a Python that has TensorFlow";
  }
  python_ = python;
  std::string folder = std::filesystem::temp_directory_path() / "tracefn-interop-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr) << std::strerror(errno);
  folder_ = folder;
}

void TensorFlow::TearDown() {
  if (!folder_.empty()) std::filesystem::remove_all(folder_);
}

void TensorFlow::Write(const std::string& name, std::string_view content) const {
  std::filesystem::create_directories((folder_ / name).parent_path());
  std::ofstream file(folder_ / name, std::ios::binary);
  EXPECT_TRUE(file << content << std::flush) << "cannot write " << name;
}

bool TensorFlow::Exists(const std::string& name) const {
  return std::filesystem::exists(folder_ / name);
}

std::string TensorFlow::Read(const std::string& name) const {
  return internal::ValueOrThrow(internal::ReadFile(folder_ / name));
}

testing::AssertionResult TensorFlow::Start(std::string job, std::string script) const {
  std::string python = python_;
  std::string folder = folder_;
  char* const arguments[] = {python.data(), script.data(), job.data(), folder.data(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const std::string log = folder_ / "log.txt";
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, python.c_str(), &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return testing::AssertionFailure() << "cannot start " << python << ": " << std::strerror(error);
  }
  int status = 0;
  if (waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << Read("log.txt");
}

}  // namespace tracefn::test
