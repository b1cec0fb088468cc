// From the paths and names on the command line to a graph and its inputs.
#pragma once

#include <string>
#include <vector>

#include "tracefn/runtime/exec/program.h"
#include "tracefn/runtime/formats/meta_graph.h"
#include "tracefn/runtime/graph/import.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/tools/command/commands.h"

namespace tracefn::internal {

// Turns the names on the command line into those of the graph's tensors.
class TensorNames {
 public:
  // Fails if --signature names none. `model` must outlive the result.
  static absl::StatusOr<TensorNames> Of(const MetaGraph& model, const Options& options);

  // Null if the model has no signature, or several and none is picked.
  const ModelSignature* signature() const { return picked_.ok() ? &(*picked_)->second : nullptr; }
  // An error if there is none because the model has several.
  absl::Status CheckPicked() const;

  // A key of the signature, or else a tensor's own name.
  absl::StatusOr<std::string> Resolve(const std::string& name, NameRole role) const;

  // The ragged or sparse input or output of that key, or null.
  const SignatureComposite* FindComposite(std::string_view key, NameRole role) const;

 private:
  TensorNames(const MetaGraph& model, std::string_view key)
      : model_(&model), picked_(FindSignature(model.signatures, key)) {}

  const MetaGraph* model_;
  absl::StatusOr<const ModelSignatures::value_type*> picked_;
};

// What `run` and `bench` call.
struct Job {
  SourceGraph source;
  Endpoints endpoints;
  std::vector<Array> inputs;             // one for each feed
  std::vector<Options::Output> outputs;  // each is one fetch, or one for each of its components
};

absl::StatusOr<Job> OpenJob(const Options& options);

// The name of its file or folder, as the title of a page.
std::string ModelName(const Options& options);

inline ProgramOptions ProgramOptionsOf(const Options& options) {
  return {.threads = options.threads, .optimize = {.exact = options.exact}};
}

}  // namespace tracefn::internal
