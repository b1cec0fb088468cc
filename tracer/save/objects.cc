#include "tracefn/tracer/save/objects.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <deque>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/unicode.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/optimizers.h"

namespace tracefn::internal {

LiveObjects::LiveObjects(const Module* module, std::vector<Field> fields)
    : objects_(1, {.module = module}) {
  if (module != nullptr) {
    ids_[module] = 0;
    AddToRoot(FieldsOf(*module));
  }
  AddToRoot(std::move(fields));
}

// Breadth first, as in TensorFlow, so that a shared variable gets the same key.
void LiveObjects::AddToRoot(std::vector<Field> fields) {
  for (const Field& field : fields) {
    const std::vector<ObjectEdge>& known = objects_[0].children;
    if (std::ranges::count(known, field.name, &ObjectEdge::name) > 0 ||
        std::ranges::count(fields, field.name, &Field::name) > 1) {
      throw ValueError(fmt::format("two of the objects to be saved are named '{}'", field.name));
    }
  }
  std::deque<std::pair<size_t, std::vector<Field>>> pending;
  for (pending.emplace_back(0, std::move(fields)); !pending.empty(); pending.pop_front()) {
    auto& [parent, children] = pending.front();
    for (Field& field : children) {
      if (field.kind == Field::Kind::kUnset) objects_[parent].unset.push_back(field.name);
      if (field.kind == Field::Kind::kUnset || field.kind == Field::Kind::kOther) continue;
      CheckSavedName(field.name, "the name of a field or the key of an item");
      const void* identity = field.module;
      if (field.kind == Field::Kind::kVariable) identity = &VariableAccess::cell(field.variable);
      const size_t id = identity != nullptr ? ids_.emplace(identity, objects_.size()).first->second
                                            : objects_.size();
      objects_[parent].children.push_back({field.name, id});
      if (id < objects_.size()) continue;
      objects_.push_back({.kind = field.kind,
                          .path = ChildPath(objects_[parent].path, field.name),
                          .variable = field.variable,
                          .module = field.module});
      pending.emplace_back(id, field.module ? FieldsOf(*field.module) : std::move(field.items));
    }
  }
}

std::optional<size_t> LiveObjects::Find(const VariableCell& variable) const {
  const auto found = ids_.find(&variable);
  return found != ids_.end() ? std::optional(found->second) : std::nullopt;
}

Array LiveObjects::EncodedGraph() const {
  TrackedObjects graph;
  for (const LiveObject& object : objects_) {
    graph.push_back({object.children});
    if (const auto* optimizer = dynamic_cast<const optimizers::Optimizer*>(object.module)) {
      const std::vector<Variable> owners = OptimizerAccess::Owners(*optimizer);
      for (size_t row = 0; row < owners.size(); ++row) {
        if (!owners[row].has_value()) continue;
        if (const std::optional<size_t> owner = Find(VariableAccess::cell(owners[row]))) {
          graph.back().children.push_back({SlotOwnerEdge(row), *owner});
        }
      }
    }
    if (object.kind != Field::Kind::kVariable) continue;
    const std::string name = AsNodeName(VariableAccess::cell(object.variable).name());
    graph.back().attributes.push_back({kVariableValue, name, CheckpointKeyOf(object.path)});
  }
  return MakeScalar(ObjectGraphBytes(graph));
}

CheckpointTensors LiveObjects::Snapshot() const {
  CheckpointTensors tensors = {{kObjectGraphKey, EncodedGraph()}};
  for (const LiveObject& object : objects_) {
    if (object.kind != Field::Kind::kVariable) continue;
    Array value = ValueOrThrow(VariableAccess::cell(object.variable).Read());
    if (!tensors.emplace(CheckpointKeyOf(object.path), std::move(value)).second) {
      throw ValueError(fmt::format("two variables have the path '{}'", object.path));
    }
  }
  return tensors;
}

std::string SlotOwnerEdge(size_t row) { return fmt::format("_slot_owner_{}", row); }

Variable DetachedVariable(std::string name, const Array& value) {
  auto cell = std::make_shared<VariableCell>(std::move(name), value.dtype(), value.shape(), false);
  ThrowIfError(cell->Assign(value));
  return VariableAccess::Make(std::move(cell));
}

Field ListField(std::string name, const std::vector<Variable>& variables) {
  Field field = ToField(variables);
  field.name = std::move(name);
  return field;
}

std::string AsNodeName(std::string_view name) {
  const auto is_odd = [](char c) {
    return !absl::ascii_isalnum(c) && std::string_view("_./-").find(c) == std::string_view::npos;
  };
  std::string valid(name);
  std::ranges::replace_if(valid, is_odd, '_');
  if (valid.empty() || !absl::ascii_isalnum(valid[0])) valid.insert(valid.begin(), 'v');
  return valid;
}

void CheckSavedName(std::string_view name, std::string_view what) {
  if (IsUtf8(name)) return;
  throw ValueError(
      fmt::format("{} must be UTF-8 to be saved, but is '{}'", what, absl::CEscape(ToAbsl(name))));
}

void CheckNotTracing(std::string_view action) {
  if (!IsTracing()) return;
  throw UnimplementedError(
      fmt::format("{} cannot be part of a traced function: call it outside", action));
}

}  // namespace tracefn::internal
