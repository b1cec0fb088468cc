// TF_Graph: source nodes that know their neighbours, dtypes and shapes.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tracefn/c_api/c_api.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/source.h"
#include "tracefn/runtime/op/tensor_info.h"

namespace tracefn::internal::c_api {

using Operations = std::vector<std::unique_ptr<TF_Operation>>;

// Shared by a TF_Graph and its sessions. It only grows. All of it is guarded by `mutex`.
struct GraphState {
  // Gives the nodes and the library, with no environment.
  SourceGraph ToSource() const;

  mutable std::mutex mutex;
  Operations operations;  // each after its inputs, but for the back edges of loops
  HashMap<std::string_view, TF_Operation*> by_name;
  FunctionLibrary library;
  int producer = kProducerVersion;
  int64_t symbols = 0;  // for InferSymbolically
};

// Adds the default attributes, and works out the outputs from the inputs. What cannot be worked out
// stays unknown: a node's faults are reported only by a run that needs it.
void DescribeOutputs(TF_Operation& operation, const FunctionLibrary& library, int64_t& symbols);

// Imports the graph of a model that has been loaded. `graph` must have no operations.
absl::Status ImportIntoEmpty(GraphState& graph, SourceGraph source);

}  // namespace tracefn::internal::c_api

struct TF_Graph {
  const std::shared_ptr<tracefn::internal::c_api::GraphState> state =
      std::make_shared<tracefn::internal::c_api::GraphState>();
};

struct TF_Operation {
  // These never change once it is in its graph.
  uint64_t id = 0;  // unlike its address, never used again
  tracefn::internal::c_api::GraphState* graph = nullptr;
  tracefn::internal::SourceNode node;
  std::string device;
  std::vector<TF_Output> inputs;
  std::vector<TF_Operation*> control_inputs;
  // Whether an op's definition tells the number of outputs. If not, the readers and the file do.
  bool knows_outputs = false;
  tracefn::internal::Shape placeholder_shape = tracefn::internal::Shape::UnknownRank();

  // These are guarded by the graph's mutex.
  std::vector<tracefn::internal::TensorInfo> outputs;
  std::vector<TF_Input> consumers;
  std::vector<TF_Operation*> control_outputs;
};
