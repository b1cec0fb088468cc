// The subcommands of `tracefn`. docs/command.md describes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tracefn/runtime/core/status.h"
#include "tracefn/runtime/formats/composite_info.h"

namespace tracefn::internal {

struct Options {
  struct Input {
    std::string name;
    std::string value;  // a path or a literal
  };
  struct Output {
    std::string name;
    std::string file = {};  // empty to print it
    // Once the model is open: what a ragged or sparse one is.
    std::optional<CompositeInfo> composite = {};
  };
  struct InputShape {
    std::string name;
    std::vector<int64_t> dims = {};
  };

  std::string model;
  std::vector<std::string> tags;
  std::string signature;  // empty for the default
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  int threads = 0;     // 0 means all cores
  double timeout = 0;  // in seconds; 0 means none
  bool exact = false;

  bool eager = false;  // run

  double rtol = 1e-4;  // compare
  std::optional<double> atol;

  double seconds = 1;  // bench
  bool json = false;
  bool profile = false;
  std::string trace_file;
  std::string html_file;

  std::string format = "summary";  // dump
  bool optimized = false;
  std::vector<InputShape> shapes;
  std::string to;
};

// Where they use the public API, they let its errors pass as exceptions.
absl::Status RunCommand(const Options& options);
absl::Status BenchCommand(const Options& options);
absl::Status DumpCommand(const Options& options);
absl::Status OpsCommand();
// Whether the two ways agree.
absl::StatusOr<bool> CompareCommand(const Options& options);

}  // namespace tracefn::internal
