// The objects that own a checkpoint's values, and the names by which they hold each other:
// TensorFlow's TrackableObjectGraph.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/core/status.h"
#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {

// A checkpoint holds its graph as a string under this key.
inline constexpr char kObjectGraphKey[] = "_CHECKPOINTABLE_OBJECT_GRAPH";
// The attribute that a variable has.
inline constexpr char kVariableValue[] = "VARIABLE_VALUE";

struct ObjectEdge {
  std::string name;
  size_t node = 0;
};

struct TrackedObject {
  struct Attribute {
    std::string name;
    std::string full_name;  // the variable's own
    std::string key;        // of its tensor
  };
  std::vector<ObjectEdge> children = {};
  std::vector<Attribute> attributes = {};
};

// The first is the root. It may have cycles.
using TrackedObjects = std::vector<TrackedObject>;

std::string ObjectGraphBytes(const TrackedObjects& objects);
// There is a root, and every edge leads to a node. Otherwise it is a DataLoss error.
absl::StatusOr<TrackedObjects> ParseObjectGraph(std::string_view bytes);

// An object's path is empty for the root, and else like "layers/0/w".
std::string ChildPath(std::string_view parent, std::string_view name);
std::string CheckpointKeyOf(std::string_view path);

// A SavedObject lists its children in the same way.
WireMessage ChildrenMessage(const std::vector<ObjectEdge>& children);

}  // namespace tracefn::internal
