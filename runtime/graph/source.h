// A graph as it was traced or loaded, dead nodes included: a GraphDef whose tensors are shared
// Arrays. formats/graph_def.h converts both ways.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tracefn/runtime/core/source_location.h"
#include "tracefn/runtime/op/attrs.h"

namespace tracefn::internal {

class Environment;
struct OpDef;

struct SourceNode {
  std::string name;
  std::string op;
  // In a graph: "node", "node:1" or "^node". In a function: "argument", "node:output:0" or "^node".
  std::vector<std::string> inputs = {};
  Attrs attrs = {};
  // A trace sets these two. With its definitions at hand it needs no registry, so a program links
  // only the ops that it uses.
  const OpDef* definition = nullptr;
  SourceLocation location = {};
};

struct SourceFunction {
  struct Argument {
    std::string name;
    DType dtype = DType::kInvalid;
  };
  struct Result {
    std::string name;
    DType dtype = DType::kInvalid;
    std::string tensor;  // spelt like an input of one of its nodes; empty if the file has none
  };

  std::string name;
  std::vector<Argument> arguments;
  std::vector<Result> results;
  std::vector<SourceNode> nodes;
  std::vector<std::string> effects;  // the nodes that run in every call: `control_ret`
  bool is_stateful = false;
  // For a loaded graph that a trace calls: its own model's. Otherwise null, for the caller's.
  std::shared_ptr<Environment> environment = nullptr;
};

using FunctionLibrary = std::map<std::string, std::shared_ptr<const SourceFunction>, std::less<>>;

// The GraphDef version that traces declare.
inline constexpr int kProducerVersion = 1286;

struct SourceGraph {
  std::vector<SourceNode> nodes;
  FunctionLibrary library;
  int producer = kProducerVersion;
  // Holds its variables and tables. Without one, each import starts with none.
  std::shared_ptr<Environment> environment = nullptr;
};

}  // namespace tracefn::internal
