// Modules, containers and variables as a graph of numbered objects.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/formats/checkpoint_writer.h"
#include "tracefn/runtime/formats/object_graph.h"
#include "tracefn/tracer/module.h"

namespace tracefn::internal {

struct LiveObject {
  Field::Kind kind = Field::Kind::kModule;
  std::string path = {};  // the shortest from the root
  std::vector<ObjectEdge> children = {};
  std::vector<std::string> unset = {};  // the fields that hold nothing yet
  Variable variable = {};
  const Module* module = nullptr;
};

// A shared variable or module is one object, and modules may hold each other.
class LiveObjects {
 public:
  // The root, which is object 0, has the fields of `module`, if that is not null, and these.
  explicit LiveObjects(const Module* module, std::vector<Field> fields = {});

  // Gives the root more children. ValueError if it has one of that name.
  void AddToRoot(std::vector<Field> fields);

  const std::vector<LiveObject>& all() const { return objects_; }
  const LiveObject& operator[](size_t id) const { return objects_[id]; }
  std::optional<size_t> Find(const VariableCell& variable) const;

  // As a checkpoint stores it: a scalar string.
  Array EncodedGraph() const;
  // The value that each variable has now, and this graph.
  CheckpointTensors Snapshot() const;

 private:
  std::vector<LiveObject> objects_;
  HashMap<const void*, size_t> ids_;  // of variables and modules
};

// In a checkpoint, an optimizer's edge to the variable whose slots are its `slots/<row>`.
std::string SlotOwnerEdge(size_t row);

// One that is not trainable, and that no name scope or trace knows of.
Variable DetachedVariable(std::string name, const Array& value);

// The list of these variables.
Field ListField(std::string name, const std::vector<Variable>& variables);

// `name`, with an underscore for each character that the name of a node may not have.
std::string AsNodeName(std::string_view name);

// ValueError unless it is UTF-8, which TensorFlow requires. `what` is like "the key of a
// signature".
void CheckSavedName(std::string_view name, std::string_view what);

// UnimplementedError in a trace, where `action` would happen once instead of in each call.
void CheckNotTracing(std::string_view action);

}  // namespace tracefn::internal
