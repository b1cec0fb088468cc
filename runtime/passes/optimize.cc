#include "tracefn/runtime/passes/optimize.h"

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/runtime/passes/fold.h"
#include "tracefn/runtime/passes/rule.h"

namespace tracefn::internal {
namespace {

// Ends a loop of rules that undo each other.
constexpr int kMaxRewritesPerNode = 1000;
// Constants up to this size merge by content, larger ones only if they share their memory.
constexpr size_t kMaxHashedBytes = 256;

// Puts `replacements` in the place of the node's outputs, and hands them its duty to run.
void Replace(Graph& graph, Node& node, std::span<const Value> replacements) {
  if (node.must_run()) {
    for (Value value : replacements) {
      if (!value.node->inputs().empty()) graph.SetMustRun(*value.node, true);
    }
  }
  // Keeps the node, and so all of its inputs, until the last output has been replaced.
  graph.SetMustRun(node, true);
  for (int i = 0; i < node.num_outputs(); ++i) graph.ReplaceUses(node.output(i), replacements[i]);
  graph.SetMustRun(node, false);
}

// Finds an earlier node that computes the same.
class Twins {
 public:
  Node* FindOrAdd(Node& node) {
    Node*& earlier = by_hash_[Hash(node)];
    if (earlier != nullptr && !earlier->is_removed() && Same(*earlier, node)) return earlier;
    earlier = &node;
    return nullptr;
  }

 private:
  static size_t Hash(const Node& node) {
    if (node.Is(kConst)) {
      const Array& value = node.output().constant();
      const size_t type = absl::HashOf(value.dtype(), value.shape().dims());
      if (value.bytes() > kMaxHashedBytes || value.dtype() == DType::kString) {
        return absl::HashOf(type, value.data());
      }
      return absl::HashOf(type,
                          std::string_view(static_cast<const char*>(value.data()), value.bytes()));
    }
    size_t hash = absl::HashOf(&node.op(), node.attrs().Hash());
    for (Value input : node.inputs()) hash = absl::HashOf(hash, input);
    return hash;
  }

  static bool Same(const Node& a, const Node& b) {
    if (!a.Is(b.op())) return false;
    if (a.Is(kConst)) return Identical(a.output().constant(), b.output().constant());
    return std::ranges::equal(a.inputs(), b.inputs()) && a.attrs() == b.attrs();
  }

  absl::flat_hash_map<size_t, Node*> by_hash_;
};

class Optimizer {
 public:
  Optimizer(Graph& graph, const OptimizeOptions& options) : graph_(graph), options_(options) {}

  void Run() {
    graph_.Compact();
    for (Node& node : graph_.nodes()) Simplify(node);
    graph_.Compact();
    for (Node& node : graph_.nodes()) ApplyRules(Phase::kFuseAnchored, node);
    graph_.Compact();
    for (auto node = graph_.nodes().end(); node != graph_.nodes().begin();) {
      ApplyRules(Phase::kFuseChains, *--node);
    }
    graph_.Compact();
  }

 private:
  bool Enabled(std::string_view rule) const {
    return std::ranges::find(options_.disabled_rules, rule) == options_.disabled_rules.end();
  }

  void Simplify(Node& node) {
    if (node.is_removed() || node.Is(kPlaceholder)) return;
    if (node.Is(kConst)) return Merge(node);
    graph_.Reinfer(node);
    if (node.is_doomed()) return;
    if (node.op().Has(kForwardsInputs) && Enabled("forward-identity")) {
      return Replace(graph_, node, node.inputs());
    }
    if (const auto constants = Enabled("fold") ? Fold(graph_, node) : std::nullopt) {
      for (Value constant : *constants) Merge(*constant.node);
      return;
    }
    ApplyRules(Phase::kSimplify, node);
    Merge(node);
  }

  void Merge(Node& node) {
    if (node.is_removed() || node.op().Has(kEffect | kStateful) || !Enabled("merge")) return;
    const Node* twin = twins_.FindOrAdd(node);
    if (twin == nullptr) return;
    std::vector<Value> outputs(twin->num_outputs());
    for (int i = 0; i < twin->num_outputs(); ++i) outputs[i] = twin->output(i);
    Replace(graph_, node, outputs);
  }

  void ApplyRules(Phase phase, Node& node) {
    const auto rewrites = [&](const Rule* rule) {
      return rule->phase == phase && (rule->exact || !options_.exact) && Enabled(rule->name) &&
             rule->apply(graph_, node);
    };
    for (int count = 0; count < kMaxRewritesPerNode; ++count) {
      if (node.is_removed() || node.is_doomed()) return;
      if (std::ranges::none_of(node.op().rules, rewrites)) return;
    }
  }

  Graph& graph_;
  const OptimizeOptions& options_;
  Twins twins_;
};

}  // namespace

void Optimize(Graph& graph, const OptimizeOptions& options) { Optimizer(graph, options).Run(); }

}  // namespace tracefn::internal
