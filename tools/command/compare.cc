#include "tracefn/ops/registry.h"
#include "tracefn/tools/command/deadline.h"
#include "tracefn/tools/command/model.h"
#include "tracefn/tools/command/output.h"
#include "tracefn/tools/command/progress.h"
#include "tracefn/tracer/compare/graph_comparison.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/load/loaded_model.h"

namespace tracefn::internal {
namespace {

absl::StatusOr<Comparison> CompareModel(const Options& options) {
  const Deadline deadline(options.timeout);
  Progress progress("Loading");
  ASSIGN_OR_RETURN(const Job job, OpenJob(options));
  progress.Start("Comparing");
  GraphComparison::Subject subject = {
      .import = [&] { return ValueOrThrow(ImportLoaded(job.source, job.endpoints, AllOps())); },
      .inputs = job.inputs,
      .output_names = {},
      .options = ProgramOptionsOf(options)};
  for (const Options::Output& output : job.outputs) {
    if (!output.composite) subject.output_names.push_back(output.name);
    for (size_t i = 0; output.composite && i < output.composite->ComponentDTypes().size(); ++i) {
      subject.output_names.push_back(fmt::format("{}/{}", output.name, i));
    }
  }
  return GraphComparison(std::move(subject), {options.rtol, options.atol}).Compare();
}

}  // namespace

absl::StatusOr<bool> CompareCommand(const Options& options) {
  ASSIGN_OR_RETURN(const Comparison comparison, CompareModel(options));
  // An op that fails both ways is a failed op, and no difference.
  if (comparison.agrees()) comparison.eager_status.throw_if_error();
  RETURN_IF_ERROR(Print(to_string(comparison) + '\n'));
  return comparison.agrees();
}

}  // namespace tracefn::internal
