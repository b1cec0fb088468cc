#include "tracefn/runtime/formats/object_graph.h"

namespace tracefn::internal {
namespace {

// Field numbers, message by message.
enum { kNodes = 1 };
enum { kChildren = 1, kAttributes = 2 };
enum { kNodeId = 1, kLocalName = 2 };
enum { kName = 1, kFullName = 2, kCheckpointKey = 3 };

bool Parse(std::string_view message, ObjectEdge& edge) {
  return ForEachField(message, [&](const WireField& field) {
    if (field.number == kNodeId) edge.node = field.integer;
    if (field.number == kLocalName) edge.name = field.bytes;
    return true;
  });
}

bool Parse(std::string_view message, TrackedObject::Attribute& attribute) {
  return ForEachField(message, [&](const WireField& field) {
    if (field.number == kName) attribute.name = field.bytes;
    if (field.number == kFullName) attribute.full_name = field.bytes;
    if (field.number == kCheckpointKey) attribute.key = field.bytes;
    return true;
  });
}

bool Parse(std::string_view message, TrackedObject& object) {
  return ForEachField(message, [&](const WireField& field) {
    if (field.number == kChildren) return Parse(field.bytes, object.children.emplace_back());
    return field.number != kAttributes || Parse(field.bytes, object.attributes.emplace_back());
  });
}

}  // namespace

WireMessage ChildrenMessage(const std::vector<ObjectEdge>& children) {
  WireMessage message;
  for (const auto& [name, node] : children) {
    message.Add(kChildren,
                WireMessage().Add(kNodeId, static_cast<int64_t>(node)).Add(kLocalName, name));
  }
  return message;
}

std::string ObjectGraphBytes(const TrackedObjects& objects) {
  WireMessage graph;
  for (const TrackedObject& object : objects) {
    WireMessage node = ChildrenMessage(object.children);
    for (const auto& [name, full_name, key] : object.attributes) {
      node.Add(kAttributes,
               WireMessage().Add(kName, name).Add(kFullName, full_name).Add(kCheckpointKey, key));
    }
    graph.Add(kNodes, node);
  }
  return std::move(graph).bytes();
}

absl::StatusOr<TrackedObjects> ParseObjectGraph(std::string_view bytes) {
  TrackedObjects objects;
  const bool parsed = ForEachField(bytes, [&](const WireField& field) {
    return field.number != kNodes || Parse(field.bytes, objects.emplace_back());
  });
  if (!parsed || objects.empty()) return DataLoss("its graph of objects is damaged");
  for (const TrackedObject& object : objects) {
    for (const auto& [name, node] : object.children) {
      if (node < objects.size()) continue;
      return DataLoss("its graph of objects is damaged: '{}' is object {} of {}", name, node,
                      objects.size());
    }
  }
  return objects;
}

std::string ChildPath(std::string_view parent, std::string_view name) {
  std::string path(parent);
  if (!path.empty()) path += '/';
  for (const char c : name) {
    if (c == '.' || c == '/') path += '.';
    path += c == '/' ? 'S' : c;
  }
  return path;
}

std::string CheckpointKeyOf(std::string_view path) {
  return fmt::format("{}/.ATTRIBUTES/{}", path, kVariableValue);
}

}  // namespace tracefn::internal
