#include "tracefn/tracer/internal/library_function.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <atomic>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/op/signature.h"

namespace tracefn::internal {
namespace {

constinit std::atomic<uint64_t> functions_made = 0;

std::string AsIdentifier(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

class Converter {
 public:
  explicit Converter(const SourceGraph& graph) {
    for (const SourceNode& node : graph.nodes) nodes_[node.name] = &node;
  }

  SourceFunction::Argument MakeArgument(const std::string& placeholder, DType dtype) {
    nodes_.erase(placeholder);
    return {arguments_[placeholder] = NewName(placeholder), dtype};
  }
  bool IsArgument(const SourceNode& node) const { return arguments_.contains(node.name); }

  // TensorFlow requires [a-z][a-z0-9_]*, and a name that no node has.
  std::string NewName(const std::string& node) {
    std::string stem = absl::AsciiStrToLower(AsIdentifier(node));
    if (!absl::ascii_isalpha(stem[0])) stem.insert(0, "arg_");
    std::string name = stem;
    for (int suffix = 0; nodes_.contains(name) || !names_.insert(name).second; ++suffix) {
      name = fmt::format("{}_{}", stem, suffix);
    }
    return name;
  }

  // From "mul" or "split:1" to "mul:z:0" or "split:output:1".
  std::string Respell(const std::string& input) const {
    if (input.starts_with('^')) return input;
    const size_t colon = input.find(':');
    const std::string name = input.substr(0, colon);
    if (const auto argument = arguments_.find(name); argument != arguments_.end()) {
      return argument->second;
    }
    const SourceNode& node = *nodes_.at(name);
    const int index = colon == std::string::npos ? 0 : std::stoi(input.substr(colon + 1));
    const OutputName output = NameOutput(*node.definition, node.attrs, index);
    return fmt::format("{}:{}:{}", name, output.argument, output.position);
  }

 private:
  HashMap<std::string, const SourceNode*> nodes_;
  HashMap<std::string, std::string> arguments_;  // by placeholder
  HashSet<std::string> names_;                   // of arguments and results
};

}  // namespace

std::string UniqueFunctionName(std::string_view stem) {
  return fmt::format("{}_{}", AsIdentifier(std::string(stem)), ++functions_made);
}

std::string NewFunctionName(std::string_view name) {
  return "__inference_" + UniqueFunctionName(name);
}

SourceFunction ToLibraryFunction(std::string_view name, const Recording& recording,
                                 const Endpoints& endpoints, std::span<const TensorInfo> outputs) {
  SourceFunction function;
  function.name = NewFunctionName(name);
  function.effects = recording.effects;
  function.is_stateful = recording.is_stateful;

  Converter converter(recording.graph);
  for (const Feed& feed : endpoints.feeds) {
    function.arguments.push_back(converter.MakeArgument(feed.tensor, feed.dtype));
  }
  for (const CapturedInput& capture : recording.captures) {
    function.arguments.push_back(
        converter.MakeArgument(capture.placeholder, capture.value.dtype()));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& fetch = endpoints.fetches[i];
    function.results.push_back(
        {converter.NewName(fetch), outputs[i].dtype, converter.Respell(fetch)});
  }
  for (const SourceNode& node : recording.graph.nodes) {
    if (converter.IsArgument(node)) continue;
    for (std::string& input : function.nodes.emplace_back(node).inputs) {
      input = converter.Respell(input);
    }
  }
  return function;
}

}  // namespace tracefn::internal
