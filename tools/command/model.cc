#include "tracefn/tools/command/model.h"

#include <filesystem>

#include "tracefn/ops/registry.h"
#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/formats/convert.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/literal.h"
#include "tracefn/runtime/formats/npy.h"

namespace tracefn::internal {
namespace {

namespace fs = std::filesystem;

absl::Status RefuseFolder(const fs::path& folder) {
  std::error_code error;
  if (fs::exists(folder / "saved_model.pb", error) ||
      fs::exists(folder / "saved_model.pbtxt", error)) {
    return Unimplemented(
        "the folder is a SavedModel, which is not supported yet: give a frozen "
        "GraphDef");
  }
  bool has_checkpoint = false;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    has_checkpoint |= entry.path().extension() == ".index";
  }
  return NotFound("it is a folder with no saved_model.pb{}",
                  has_checkpoint ? "; its checkpoint holds weights but no graph" : "");
}

bool NamesFile(const std::string& value) {
  std::error_code error;
  const fs::file_status status = fs::status(value, error);
  return (fs::exists(status) && !fs::is_directory(status)) || value.ends_with(".npy") ||
         value.ends_with(".npz");
}

// `dtype` is kInvalid if the graph does not say.
absl::StatusOr<Array> ReadValue(const std::string& value, DType dtype) {
  if (!NamesFile(value)) {
    absl::StatusOr<Array> literal = ParseLiteral(value, dtype);
    if (literal.ok() || value.find_first_of("[]'\"") != std::string::npos) return literal;
    return absl::Status(literal.status().code(),
                        fmt::format("{}, and no file has that name", MessageOf(literal.status())));
  }
  ASSIGN_OR_RETURN(const std::string content, ReadFile(value));
  absl::StatusOr<Array> array = ParseNpy(content);
  if (array.ok() && dtype != DType::kInvalid) array = ConvertArray(*array, dtype);
  if (!array.ok()) return WithContext(array.status(), value);
  return array;
}

}  // namespace

absl::Status ReadGraphDef(const std::string& path, proto::GraphDef& graph_def) {
  if (std::error_code error; fs::is_directory(path, error)) {
    return WithContext(RefuseFolder(path), path);
  }
  ASSIGN_OR_RETURN(const std::string content, ReadFile(path));
  const absl::Status status = ParseGraphDef(content, graph_def);
  return status.ok() ? status : WithContext(status, path);
}

absl::StatusOr<SourceGraph> OpenModel(const std::string& path) {
  proto::GraphDef graph_def;
  RETURN_IF_ERROR(ReadGraphDef(path, graph_def));
  return ToSourceGraph(std::move(graph_def));
}

absl::StatusOr<Job> OpenJob(const Options& options) {
  Job job;
  ASSIGN_OR_RETURN(job.source, OpenModel(options.model));
  job.outputs = options.outputs;
  Endpoints& endpoints = job.endpoints;
  if (options.outputs.empty()) {
    endpoints = UnconsumedNodes(job.source, AllOps());
    if (endpoints.fetches.empty() && endpoints.targets.empty()) {
      return InvalidArgument("{} has no node that nothing consumes: name an output with -o",
                             options.model);
    }
    for (const std::string& fetch : endpoints.fetches) job.outputs.push_back({fetch});
  }
  for (const Options::Output& output : options.outputs) endpoints.fetches.push_back(output.name);

  for (const Options::Input& input : options.inputs) {
    ASSIGN_OR_RETURN(Feed feed, DescribeFeed(job.source, input.name, AllOps()));
    absl::StatusOr<Array> array = ReadValue(input.value, feed.dtype);
    if (!array.ok()) return WithContext(array.status(), fmt::format("input '{}'", input.name));
    feed.dtype = array->dtype();
    endpoints.feeds.push_back(std::move(feed));
    job.inputs.push_back(*std::move(array));
  }
  return job;
}

}  // namespace tracefn::internal
