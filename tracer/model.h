// Models that TensorFlow has exported. docs/models.md says what is accepted.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/tracer/concrete_function.h"
#include "tracefn/tracer/graph.h"
#include "tracefn/tracer/variable.h"

namespace tracefn {

namespace internal {
struct ModelState;
}

struct LoadOptions {
  // Of the MetaGraph to load. With none: the only one, or else the one tagged "serve".
  std::vector<std::string> tags = {};
  // For the model's functions, as for a tf::function. In a trace they take that function's.
  int threads = 0;
  bool exact = false;
};

// Copies share the graph and its state: variables and tables. So do the model's functions, which
// may outlive it. Safe to use from several threads.
class Model {
 public:
  Model() = default;  // no model: anything but has_value() throws ValueError
  // Its variables start without values.
  explicit Model(const GraphDef& graph_def, const LoadOptions& options = {});
  bool has_value() const noexcept { return state_ != nullptr; }

  // A GraphDef has none of either. The keys are sorted.
  std::vector<std::string> tags() const;
  std::vector<std::string> signature_keys() const;

  // With no key: "serving_default", or the only one. KeyError if there is none. Its inputs and
  // outputs are named by their keys, and come in the keys' order. Each call gives the same
  // function.
  //
  // Both of these throw UnimplementedError, with all their names, if they need unsupported ops.
  ConcreteFunction signature(std::string_view key = {}) const;
  // The function from any tensors of the graph to any others: "node", "node:1", or inside a called
  // function, "call/node". It also runs the nodes `targets`. Each call makes a new function.
  ConcreteFunction prune(const std::vector<std::string>& feeds,
                         const std::vector<std::string>& fetches,
                         const std::vector<std::string>& targets = {}) const;

  // Those that loading or any of the functions so far has used, sorted by name.
  std::vector<Variable> variables() const;
  // The ":0" may be left out. KeyError if there is none.
  Variable variable(std::string_view name) const;

  Graph graph() const;

 private:
  friend struct internal::ModelState;

  internal::ModelState& state() const;

  std::shared_ptr<internal::ModelState> state_;
};

// Loads a SavedModel (its folder, or the saved_model.pb in it), a MetaGraphDef or a GraphDef,
// binary or text. Throws an OpError that names the cause. Calling one of these links every op into
// the program.
//
// A variable is read, and its checksum verified, when it is first used. The checkpoint's files stay
// open for that: they may be moved or deleted, but not written.
Model load(const std::string& path, const LoadOptions& options = {});

// The same from memory, which is not needed afterwards: from the content of a single file, or from
// a SavedModel's files by their paths in its folder, such as "variables/variables.index".
Model load_from_buffer(std::string_view content, const LoadOptions& options = {});
Model load_from_buffers(const std::map<std::string, std::string_view>& files,
                        const LoadOptions& options = {});

}  // namespace tracefn
