// Real TensorFlow, in the Python that the environment variable TRACEFN_TF_PYTHON names.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "tracefn/tracer/graph.h"

namespace tracefn::test {

// The names of the results of a trace, one to a line. It ends with an Identity for each.
std::string FetchesOf(const GraphDef& graph, size_t count);

// Skips the test without that variable. Files pass both ways through a temporary folder.
class TensorFlow : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  void Write(const std::string& name, std::string_view content) const;
  bool Exists(const std::string& name) const;
  std::string Read(const std::string& name) const;

  std::string PathOf(const std::string& name) const { return folder_ / name; }

  // Runs a job of the script on the folder. A failure shows what the script printed.
  testing::AssertionResult Start(std::string job,
                                 std::string script = "interop/tensorflow_peer.py") const;

 private:
  std::string python_;
  std::filesystem::path folder_;
};

}  // namespace tracefn::test
