#include "tracefn/tracer/save/match.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "tracefn/runtime/formats/checkpoint.h"
#include "tracefn/runtime/formats/model_files.h"
#include "tracefn/runtime/graph/names.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/optimizers.h"

namespace tracefn::internal {
namespace {

Checkpoint Open(const std::string& prefix) {
  auto files = FolderFiles(prefix + ".index");
  if (absl::IsNotFound(files.status())) {
    throw NotFoundError(fmt::format(
        "there is no checkpoint {0}, as {0}.index is missing; a prefix is like 'folder/ckpt-1'",
        prefix));
  }
  return ValueOrThrow(
      Checkpoint::Open(ValueOrThrow(std::move(files)), std::filesystem::path(prefix).filename()));
}

std::string PathOf(const std::string& key) {
  const std::string suffix = CheckpointKeyOf("");
  return key.ends_with(suffix) ? key.substr(0, key.size() - suffix.size()) : key;
}

constexpr char kSlots[] = "slots";

const optimizers::Optimizer* OptimizerOf(const LiveObject& object) {
  return dynamic_cast<const optimizers::Optimizer*>(object.module);
}

class Matcher {
 public:
  Matcher(const LiveObjects& live, const std::string& prefix)
      : live_(live), prefix_(prefix), checkpoint_(Open(prefix)), keys_(live.all().size()) {
    for (std::string& key : checkpoint_.keys()) unused_.insert(std::move(key));
  }

  RestoreMatch Run(const train::RestoreOptions& options) && {
    if (unused_.erase(kObjectGraphKey) > 0) {
      ReadGraph();
      MatchByGraph();
    } else {
      MatchByName();
    }
    for (const std::optional<std::string>& key : keys_) {
      if (key) unused_.erase(*key);
    }
    if (!options.skip_unbuilt) CheckAllBuilt();
    AssignAll();
    return Report();
  }

 private:
  using Attribute = TrackedObject::Attribute;

  struct NewSlots {
    const optimizers::Optimizer* optimizer;
    Variable owner;
    std::vector<Variable> slots;
  };

  void ReadGraph() {
    const Array bytes = ValueOrThrow(checkpoint_.Read(kObjectGraphKey));
    const bool is_text = bytes.dtype() == DType::kString && bytes.size() == 1;
    auto graph = ParseObjectGraph(is_text ? bytes.elements<std::string>()[0] : "");
    if (!graph.ok()) ThrowIfError(WithContext(graph.status(), "checkpoint " + prefix_));
    stored_ = *std::move(graph);
    is_matched_.resize(stored_.size());
    variables_.resize(stored_.size());
  }

  // Null unless the stored object is a variable.
  const Attribute* ValueOf(size_t stored) const {
    for (const Attribute& attribute : stored_[stored].attributes) {
      if (attribute.name == kVariableValue) return &attribute;
    }
    return nullptr;
  }

  void MatchByGraph() {
    std::vector<bool> reached(live_.all().size());
    reached[0] = true;
    std::vector<std::pair<size_t, size_t>> with_slots;
    for (std::deque<std::pair<size_t, size_t>> pairs = {{0, 0}}; !pairs.empty();
         pairs.pop_front()) {
      const auto [id, stored] = pairs.front();
      const LiveObject& object = live_[id];
      is_matched_[stored] = true;
      if (const Attribute* value = ValueOf(stored);
          value && object.kind == Field::Kind::kVariable) {
        keys_[id] = value->key;
        variables_[stored] = object.variable;
      }
      const bool is_optimizer = OptimizerOf(object) != nullptr;
      if (is_optimizer) with_slots.emplace_back(id, stored);
      const bool may_grow = object.kind == Field::Kind::kList || object.kind == Field::Kind::kDict;
      HashMap<std::string, size_t> children;
      for (const auto& [name, child] : object.children) children[name] = child;
      for (const auto& [name, stored_child] : stored_[stored].children) {
        if (is_optimizer && name == kSlots) continue;
        if (const auto child = children.find(name); child != children.end()) {
          if (!reached[child->second]) pairs.emplace_back(child->second, stored_child);
          reached[child->second] = true;
        } else if (may_grow || std::ranges::count(object.unset, name) > 0) {
          unbuilt_.push_back(stored_child);
        }
      }
    }
    for (const auto& [id, stored] : with_slots) MatchSlots(live_[id], stored);
  }

  // A row of slots follows its variable. Rows whose variables the checkpoint lacks go by their
  // order.
  void MatchSlots(const LiveObject& object, size_t stored) {
    const optimizers::Optimizer& optimizer = *OptimizerOf(object);
    HashMap<std::string, size_t> edges;
    for (const auto& [name, child] : stored_[stored].children) edges[name] = child;
    const auto live_slots = std::ranges::find(object.children, kSlots, &ObjectEdge::name);
    if (live_slots == object.children.end() || !edges.contains(kSlots)) return;
    const std::vector<ObjectEdge>& rows = stored_[edges[kSlots]].children;
    const std::vector<ObjectEdge>& live_rows = live_[live_slots->node].children;

    std::vector<Variable> owners(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      if (const auto edge = edges.find(SlotOwnerEdge(i)); edge != edges.end()) {
        owners[i] = variables_[edge->second];
      }
    }
    const bool knows_owners = std::ranges::any_of(owners, &Variable::has_value);
    const std::vector<Variable> live_owners = OptimizerAccess::Owners(optimizer);
    HashMap<const VariableCell*, size_t> by_owner;
    std::deque<size_t> by_order;
    for (size_t i = 0; i < live_rows.size(); ++i) {
      const VariableCell* owner =
          live_owners[i].has_value() ? &VariableAccess::cell(live_owners[i]) : nullptr;
      const std::optional<size_t> id = owner != nullptr ? live_.Find(*owner) : std::nullopt;
      if (knows_owners && id && keys_[*id]) {
        by_owner[owner] = live_rows[i].node;
      } else {
        by_order.push_back(live_rows[i].node);
      }
    }

    for (size_t i = 0; i < rows.size(); ++i) {
      std::optional<size_t> live_row;
      if (owners[i].has_value()) {
        const auto found = by_owner.find(&VariableAccess::cell(owners[i]));
        if (found != by_owner.end()) live_row = found->second;
      } else if (!by_order.empty()) {
        live_row = by_order.front();
        by_order.pop_front();
      }
      MatchRow(object, rows[i].node, live_row, owners[i]);
    }
  }

  // An optimizer makes its slots in its first step. A row that it lacks is made here instead.
  void MatchRow(const LiveObject& object, size_t stored, std::optional<size_t> live_row,
                const Variable& owner) {
    const optimizers::Optimizer& optimizer = *OptimizerOf(object);
    std::vector<const Attribute*> values;
    for (const ObjectEdge& slot : stored_[stored].children) {
      if (const Attribute* value = ValueOf(slot.node)) values.push_back(value);
    }
    if (const size_t count = OptimizerAccess::SlotsPerVariable(optimizer); values.size() != count) {
      throw ValueError(fmt::format(
          "cannot restore {} from checkpoint {}: it has {} slots for a variable, and {} keeps {}",
          object.path, prefix_, values.size(), optimizer.name(), count));
    }
    if (!live_row) new_slots_.push_back({&optimizer, owner, {}});
    for (size_t i = 0; i < values.size(); ++i) {
      if (live_row) {
        keys_[live_[*live_row].children[i].node] = values[i]->key;
      } else {
        new_slots_.back().slots.push_back(ReadSlot(*values[i]));
      }
    }
  }

  Variable ReadSlot(const Attribute& stored) {
    const Array value = ValueOrThrow(checkpoint_.Read(stored.key));
    unused_.erase(stored.key);
    return DetachedVariable(stored.full_name, value);
  }

  void MatchByName() {
    for (size_t id = 0; id < keys_.size(); ++id) {
      if (live_[id].kind != Field::Kind::kVariable) continue;
      const std::string& name = VariableAccess::cell(live_[id].variable).name();
      if (unused_.contains(name)) keys_[id] = name;
    }
  }

  // A variable that is made later would start afresh, and no one would notice.
  void CheckAllBuilt() {
    std::set<std::string> paths;
    while (!unbuilt_.empty()) {
      const size_t stored = unbuilt_.back();
      unbuilt_.pop_back();
      if (is_matched_[stored]) continue;
      is_matched_[stored] = true;
      const Attribute* value = ValueOf(stored);
      if (value != nullptr && unused_.contains(value->key)) paths.insert(PathOf(value->key));
      for (const ObjectEdge& child : stored_[stored].children) unbuilt_.push_back(child.node);
    }
    if (paths.empty()) return;
    throw FailedPreconditionError(fmt::format(
        "checkpoint {} has values for variables that do not exist yet: {}. Nothing was restored. "
        "Make them first, as by calling the module once, or pass {{.skip_unbuilt = true}} to do "
        "without those values.",
        prefix_, JoinSome(std::vector(paths.begin(), paths.end()))));
  }

  // Whatever can fail comes before the first assignment.
  void AssignAll() {
    std::vector<std::pair<VariableCell*, Array>> values;
    for (size_t id = 0; id < keys_.size(); ++id) {
      const std::optional<std::string>& key = keys_[id];
      if (!key) continue;
      VariableCell& cell = VariableAccess::cell(live_[id].variable);
      Array value = ValueOrThrow(checkpoint_.Read(*key));
      if (const absl::Status suits = cell.CheckValue(value.dtype(), value.shape()); !suits.ok()) {
        throw ValueError(fmt::format("cannot restore {} from checkpoint {}: {}", live_[id].path,
                                     prefix_, MessageOf(suits)));
      }
      values.emplace_back(&cell, std::move(value));
    }
    for (const auto& [cell, value] : values) ThrowIfError(cell->Assign(value));
    for (auto& [optimizer, owner, slots] : new_slots_) {
      OptimizerAccess::AddSlots(*optimizer, owner, std::move(slots));
    }
  }

  RestoreMatch Report() const {
    RestoreMatch match;
    for (size_t id = 0; id < keys_.size(); ++id) {
      if (live_[id].kind != Field::Kind::kVariable || live_[id].path == kSaveCounter) continue;
      if (keys_[id]) {
        ++match.restored;
      } else {
        match.unmatched.push_back(live_[id].path);
      }
    }
    for (const std::string& key : unused_) {
      // Older Keras keeps descriptions of its layers there, which TensorFlow passes over too.
      if (key == CheckpointKeyOf(kSaveCounter) || key.ends_with("/OBJECT_CONFIG_JSON")) continue;
      match.unused.push_back(PathOf(key));
    }
    return match;
  }

  const LiveObjects& live_;
  const std::string& prefix_;
  const Checkpoint checkpoint_;
  TrackedObjects stored_;
  std::vector<std::optional<std::string>> keys_;  // by live object: that of its value
  std::set<std::string> unused_;                  // keys
  std::vector<bool> is_matched_;                  // by stored object
  std::vector<size_t> unbuilt_;      // stored objects whose place is there, but is still empty
  std::vector<Variable> variables_;  // by stored object: the live one that it goes to
  std::vector<NewSlots> new_slots_;
};

}  // namespace

RestoreMatch RestoreObjects(const LiveObjects& live, const std::string& prefix,
                            const train::RestoreOptions& options) {
  return Matcher(live, prefix).Run(options);
}

}  // namespace tracefn::internal
