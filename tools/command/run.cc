#include <optional>

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/tools/command/deadline.h"
#include "tracefn/tools/command/model.h"
#include "tracefn/tools/command/output.h"
#include "tracefn/tools/command/progress.h"
#include "tracefn/tracer/load/loaded_model.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<std::vector<Array>> Compute(Job& job, const Options& options) {
  ASSIGN_OR_RETURN(Graph graph, ImportLoaded(job.source, job.endpoints, AllOps()));
  job.source = {};  // so that each weight is freed once it is packed
  if (options.eager) return Interpret(graph, job.inputs, options.threads);
  const Program program(std::move(graph), ProgramOptionsOf(options));
  std::vector<const Array*> inputs;
  inputs.reserve(job.inputs.size());
  for (const Array& input : job.inputs) inputs.push_back(&input);
  std::vector<Array> results(job.endpoints.fetches.size());
  RETURN_IF_ERROR(program.Call(inputs, results));
  return results;
}

}  // namespace

absl::Status RunCommand(const Options& options) {
  std::optional<Deadline> deadline(options.timeout);
  std::optional<Progress> progress("Loading");
  ASSIGN_OR_RETURN(Job job, OpenJob(options));
  progress->Start("Running");
  ASSIGN_OR_RETURN(const std::vector<Array> results, Compute(job, options));
  deadline.reset();
  progress.reset();

  ASSIGN_OR_RETURN(const std::string report, ResultsText(job.outputs, results));
  return Deliver(job.outputs, results, report);
}

}  // namespace tracefn::internal
