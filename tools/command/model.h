// From the paths and names on the command line to a graph and its inputs.
#pragma once

#include <string>
#include <vector>

#include "tracefn/runtime/exec/program.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/graph/import.h"
#include "tracefn/tools/command/commands.h"

namespace tracefn::internal {

// The model's graph, as the file has it and as the runtime takes it. Errors name the path.
absl::Status ReadGraphDef(const std::string& path, proto::GraphDef& graph_def);
absl::StatusOr<SourceGraph> OpenModel(const std::string& path);

// What `run` and `bench` call.
struct Job {
  SourceGraph source;
  Endpoints endpoints;
  std::vector<Array> inputs;             // one for each feed
  std::vector<Options::Output> outputs;  // one for each fetch
};

absl::StatusOr<Job> OpenJob(const Options& options);

inline ProgramOptions ProgramOptionsOf(const Options& options) {
  return {.threads = options.threads, .optimize = {.exact = options.exact}};
}

}  // namespace tracefn::internal
