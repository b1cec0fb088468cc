#include "tracefn/tools/command/model.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <filesystem>

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/formats/convert.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/literal.h"
#include "tracefn/runtime/formats/npy.h"
#include "tracefn/tools/command/composites.h"
#include "tracefn/tracer/load/loaded_model.h"

namespace tracefn::internal {
namespace {

namespace fs = std::filesystem;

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

// With each composite in place of its components.
std::vector<Options::Output> WholeOutputs(const ModelSignature& signature) {
  std::vector<Options::Output> outputs;
  auto whole = signature.composite_outputs.begin();
  for (size_t i = 0; i < signature.outputs.size();) {
    const bool starts_here =
        whole != signature.composite_outputs.end() && whole->components[0] == i;
    outputs.push_back({starts_here ? whole->key : signature.outputs[i].key});
    i += starts_here ? whole++->components.size() : 1;
  }
  return outputs;
}

absl::Status AddOutputs(const MetaGraph& model, const TensorNames& names, const Options& options,
                        Job& job) {
  job.outputs = options.outputs;
  if (options.outputs.empty()) RETURN_IF_ERROR(names.CheckPicked());
  if (options.outputs.empty() && names.signature() == nullptr) {
    job.endpoints = UnconsumedNodes(model.graph, AllOps());
    for (const std::string& fetch : job.endpoints.fetches) job.outputs.push_back({fetch});
    if (!job.outputs.empty() || !job.endpoints.targets.empty()) return absl::OkStatus();
    return InvalidArgument("{} has no node that nothing consumes: name an output with -o",
                           options.model);
  }
  if (options.outputs.empty()) job.outputs = WholeOutputs(*names.signature());
  for (Options::Output& output : job.outputs) {
    if (const SignatureComposite* whole = names.FindComposite(output.name, NameRole::kFetch)) {
      output.composite = whole->info;
      for (const size_t i : whole->components) {
        job.endpoints.fetches.push_back(names.signature()->outputs[i].tensor);
      }
      continue;
    }
    ASSIGN_OR_RETURN(job.endpoints.fetches.emplace_back(),
                     names.Resolve(output.name, NameRole::kFetch));
  }
  return absl::OkStatus();
}

absl::Status AddWholeInput(const MetaGraph& model, const ModelSignature& signature,
                           const SignatureComposite& whole, const std::string& value, Job& job) {
  const bool is_file = NamesFile(value);
  ASSIGN_OR_RETURN(const std::string text, is_file ? ReadFile(value) : value);
  ASSIGN_OR_RETURN(const std::vector<Array> parts, ParseComposite(whole.info, text, is_file));
  for (size_t i = 0; i < parts.size(); ++i) {
    const SignatureTensor& input = signature.inputs[whole.components[i]];
    ASSIGN_OR_RETURN(Feed feed, DescribeLoadedFeed(model, input.tensor, AllOps()));
    if (feed.dtype == DType::kInvalid) feed.dtype = parts[i].dtype();
    if (feed.dtype != parts[i].dtype() || !Compatible(parts[i].shape(), feed.shape)) {
      return InvalidArgument("its part '{}' must be {} of shape {}, but is {} of shape {}",
                             input.key, NameOf(feed.dtype), feed.shape, NameOf(parts[i].dtype()),
                             parts[i].shape());
    }
    job.endpoints.feeds.push_back(std::move(feed));
    job.inputs.push_back(parts[i]);
  }
  return absl::OkStatus();
}

absl::Status AddInput(const MetaGraph& model, const TensorNames& names, const Options& options,
                      const Options::Input& input, Job& job) {
  // The key of a whole may also be that of its first part, which it means if the last is given too.
  if (const SignatureComposite* whole = names.FindComposite(input.name, NameRole::kFeed)) {
    const std::string& last = names.signature()->inputs[whole->components.back()].key;
    if (std::ranges::count(options.inputs, last, &Options::Input::name) == 0) {
      const absl::Status added = AddWholeInput(model, *names.signature(), *whole, input.value, job);
      return added.ok() ? added : WithContext(added, fmt::format("input '{}'", input.name));
    }
  }
  ASSIGN_OR_RETURN(const std::string tensor, names.Resolve(input.name, NameRole::kFeed));
  ASSIGN_OR_RETURN(Feed feed, DescribeLoadedFeed(model, tensor, AllOps()));
  absl::StatusOr<Array> array = ReadValue(input.value, feed.dtype);
  if (!array.ok()) return WithContext(array.status(), fmt::format("input '{}'", input.name));
  if (!Compatible(array->shape(), feed.shape)) {
    return InvalidArgument("input '{}' must have shape {}, but has shape {}", input.name,
                           feed.shape, array->shape());
  }
  feed.dtype = array->dtype();
  job.endpoints.feeds.push_back(std::move(feed));
  job.inputs.push_back(*std::move(array));
  return absl::OkStatus();
}

bool IsFed(const Endpoints& endpoints, std::string_view tensor) {
  const TensorName wanted = ParseTensorName(tensor);
  return std::ranges::any_of(endpoints.feeds, [&](const Feed& feed) {
    const TensorName fed = ParseTensorName(feed.tensor);
    return fed.node == wanted.node && fed.index == wanted.index;
  });
}

// Names by their keys the inputs that the outputs cannot do without. Import knows only nodes.
absl::Status CheckNoneMissing(const SourceGraph& source, const ModelSignature& signature,
                              const Endpoints& given) {
  Endpoints completed = given;
  std::vector<std::string> left_out;
  for (const SignatureTensor& input : signature.inputs) {
    if (IsFed(completed, input.tensor) || HasDefault(source, input.tensor)) continue;
    completed.feeds.push_back({input.tensor, input.dtype});
    left_out.push_back(input.key);
  }
  if (left_out.empty() || ImportLoaded(source, given, AllOps()).ok()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Graph graph, ImportLoaded(source, completed, AllOps()));
  std::vector<std::string> missing;
  for (size_t i = 0; i < left_out.size(); ++i) {
    if (graph.inputs()[given.feeds.size() + i]->has_uses()) missing.push_back(left_out[i]);
  }
  if (missing.empty()) return absl::OkStatus();
  return InvalidArgument("the outputs need inputs that are missing: {}",
                         absl::StrJoin(missing, ", "));
}

}  // namespace

absl::StatusOr<TensorNames> TensorNames::Of(const MetaGraph& model, const Options& options) {
  TensorNames names(model, options.signature);
  if (!options.signature.empty()) RETURN_IF_ERROR(names.picked_.status());
  return names;
}

absl::Status TensorNames::CheckPicked() const {
  if (picked_.ok() || model_->signatures.empty()) return absl::OkStatus();
  return NotFound("{}: pick one with --signature", MessageOf(picked_.status()));
}

absl::StatusOr<std::string> TensorNames::Resolve(const std::string& name, NameRole role) const {
  if (model_->signatures.empty()) return name;
  const bool feeds = role == NameRole::kFeed;
  std::vector<std::string> keys;
  if (const ModelSignature* picked = signature()) {
    for (const SignatureTensor& tensor : feeds ? picked->inputs : picked->outputs) {
      if (tensor.key == name) return tensor.tensor;
      keys.push_back(tensor.key);
    }
  }
  if (!absl::IsNotFound(DescribeFeed(model_->graph, name, AllOps()).status())) return name;
  RETURN_IF_ERROR(CheckPicked());
  const std::string_view what = feeds ? "input" : "output";
  return NotFound(
      "signature '{0}' has no {1} '{2}', and the graph no such tensor; its {1}s are {3}",
      (*picked_)->first, what, name, keys.empty() ? "none" : JoinSome(keys));
}

std::string ModelName(const Options& options) {
  fs::path path = fs::path(options.model).lexically_normal();
  if (!path.has_filename() || path.stem() == "saved_model") path = path.parent_path();
  return path.has_filename() ? path.filename().string() : options.model;
}

const SignatureComposite* TensorNames::FindComposite(std::string_view key, NameRole role) const {
  if (signature() == nullptr) return nullptr;
  const std::vector<SignatureComposite>& composites =
      role == NameRole::kFeed ? signature()->composite_inputs : signature()->composite_outputs;
  const auto found = std::ranges::find(composites, key, &SignatureComposite::key);
  return found != composites.end() ? &*found : nullptr;
}

absl::StatusOr<Job> OpenJob(const Options& options) {
  ASSIGN_OR_RETURN(MetaGraph model, LoadModel(options.model, options.tags, AllOps()));
  ASSIGN_OR_RETURN(const TensorNames names, TensorNames::Of(model, options));
  Job job;
  RETURN_IF_ERROR(AddOutputs(model, names, options, job));
  for (const Options::Input& input : options.inputs)
    RETURN_IF_ERROR(AddInput(model, names, options, input, job));
  if (names.signature() != nullptr) {
    RETURN_IF_ERROR(CheckNoneMissing(model.graph, *names.signature(), job.endpoints));
  }
  job.source = std::move(model.graph);
  return job;
}

}  // namespace tracefn::internal
