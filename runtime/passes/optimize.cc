#include "tracefn/runtime/passes/optimize.h"

#include <absl/hash/hash.h>

#include <algorithm>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/runtime/graph/body_inference.h"
#include "tracefn/runtime/graph/prefetch.h"
#include "tracefn/runtime/graph/prune_bodies.h"
#include "tracefn/runtime/op/control.h"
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

// Gives a body the shapes of its inputs, and the constants among them, so that weights fold and
// pack there too.
void TellBody(const Node& owner, Graph& body) {
  const bool is_loop = owner.Is(kLoop);
  const std::span<const Value> arguments = owner.inputs().subspan(is_loop ? 0 : 1);
  for (int i = 0; i < std::ssize(arguments); ++i) {
    const bool is_carried = is_loop && i < owner.num_outputs();
    // The shape of a loop's output is what holds for the variable in every turn.
    body.SetInputShape(i, is_carried ? owner.output(i).shape() : arguments[i].shape());
    if (!is_carried && arguments[i].constant()) {
      body.ReplaceUses(body.inputs()[i]->output(), body.AddConstant(arguments[i].constant()));
    }
  }
}

// Finds an earlier node that computes the same.
class Twins {
 public:
  Node* FindOrAdd(Node& node) {
    Node*& earlier = TableFor(node)[Hash(node)];
    if (earlier != nullptr && !earlier->is_removed() && Same(*earlier, node)) return earlier;
    earlier = &node;
    return nullptr;
  }

 private:
  using Table = HashMap<size_t, Node*>;

  // Twins have the same inputs, so the place of the last one can pick a table that is small enough
  // to stay in the cache.
  Table& TableFor(const Node& node) {
    constexpr size_t kPositionsPerTable = 1024;
    int last = 0;
    for (Value input : node.inputs()) last = std::max(last, input.node->position());
    const size_t index = static_cast<size_t>(last) / kPositionsPerTable;
    if (index >= tables_.size()) tables_.resize(index + 1);
    return tables_[index];
  }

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

  std::vector<Table> tables_;
};

class Optimizer {
 public:
  Optimizer(Graph& graph, const OptimizeOptions& options, FoldingBudget& budget)
      : graph_(graph), options_(options), budget_(budget) {}

  void SimplifyAll() {
    twins_ = {};
    std::list<Node>& nodes = graph_.nodes();
    Scout scout(nodes.begin(), nodes.end());
    for (auto node = nodes.begin(); node != nodes.end(); scout.Advance()) {
      met_bodies_ = met_bodies_ || !node->bodies().empty();
      Simplify(*node);
      // It is freed while it is in the cache. Only a node that outlives its turn is among the
      // twins.
      node = node->is_removed() ? nodes.erase(node) : std::next(node);
    }
    graph_.Compact();
  }

  // Whether SimplifyAll has met a conditional or a loop.
  bool met_bodies() const { return met_bodies_; }

  // Inner loops first. Returns whether anything moved.
  bool HoistAll() {
    bool moved = false;
    for (Node& node : graph_.nodes()) {
      for (Graph& body : node.bodies()) moved |= Optimizer(body, options_, budget_).HoistAll();
    }
    for (Node& node : graph_.nodes()) moved |= ApplyRules(Phase::kHoist, node);
    return moved;
  }

  void FuseAll() {
    twins_ = {};
    std::list<Node>& nodes = graph_.nodes();
    bool fused = false;
    for (auto node = nodes.begin(); node != nodes.end(); ++node) {
      for (Graph& body : node->bodies()) Optimizer(body, options_, budget_).FuseAll();
      fused |= ApplyRules(Phase::kFuseAnchored, *node);
    }
    if (fused) graph_.Compact();
    Scout scout(nodes.rbegin(), nodes.rend());
    for (auto node = nodes.end(); node != nodes.begin(); scout.Advance()) {
      ApplyRules(Phase::kFuseChains, *--node);
      if (node->is_removed()) node = nodes.erase(node);
    }
    graph_.Compact();
  }

 private:
  bool Enabled(std::string_view rule) const {
    return std::ranges::find(options_.disabled_rules, rule) == options_.disabled_rules.end();
  }

  void NoteApplied(std::string_view rule) const {
    std::vector<std::string>* applied = options_.applied_rules;
    if (applied != nullptr && std::ranges::count(*applied, rule) == 0) applied->emplace_back(rule);
  }

  void Simplify(Node& node) {
    if (node.is_removed() || node.Is(kPlaceholder)) return;
    if (node.Is(kConst)) return Merge(node);
    graph_.Reinfer(node);
    if (node.is_doomed()) return;
    if (!node.bodies().empty()) return SimplifyControl(node);
    if (node.op().Has(kForwardsInputs) && Enabled("forward-identity")) {
      NoteApplied("forward-identity");
      return Replace(graph_, node, node.inputs());
    }
    if (const auto constants = Enabled("fold") ? Fold(graph_, node, budget_) : std::nullopt) {
      NoteApplied("fold");
      for (Value constant : *constants) Merge(*constant.node);
      return;
    }
    ApplyRules(Phase::kSimplify, node);
    Merge(node);
  }

  void SimplifyControl(Node& node) {
    const auto simplify = [&](Graph& body) {
      TellBody(node, body);
      body.Compact();
      Optimizer(body, options_, budget_).SimplifyAll();
    };
    if (node.Is(kBranch) && Enabled("fold")) {
      if (const std::optional<int> choice = KnownChoice(node, node.input(0).info())) {
        NoteApplied("fold");
        Graph& body = node.bodies()[*choice];
        simplify(body);
        return Replace(graph_, node, graph_.Splice(body, node.inputs().subspan(1), &node));
      }
    }
    std::ranges::for_each(node.bodies(), simplify);
    // Folding may have shown the bodies more than inference alone could.
    graph_.Reinfer(node);
  }

  void Merge(Node& node) {
    if (node.is_removed() || node.op().Has(kEffect | kStateful) || !Enabled("merge")) return;
    const Node* twin = twins_.FindOrAdd(node);
    if (twin == nullptr) return;
    NoteApplied("merge");
    Replace(graph_, node, twin->outputs());
  }

  // Returns whether any applied.
  bool ApplyRules(Phase phase, Node& node) {
    const auto rewrites = [&](const Rule* rule) {
      const bool applies = rule->phase == phase && (rule->exact || !options_.exact) &&
                           Enabled(rule->name) && rule->apply(graph_, node);
      if (applies) NoteApplied(rule->name);
      return applies;
    };
    CheckInterrupt();
    int count = 0;
    while (count < kMaxRewritesPerNode && !node.is_removed() && !node.is_doomed() &&
           std::ranges::any_of(node.op().rules, rewrites)) {
      ++count;
    }
    return count > 0;
  }

  Graph& graph_;
  const OptimizeOptions& options_;
  FoldingBudget& budget_;
  Twins twins_;
  bool met_bodies_ = false;
};

}  // namespace

void Optimize(Graph& graph, const OptimizeOptions& options) {
  FoldingBudget budget;
  Optimizer optimizer(graph, options, budget);
  optimizer.SimplifyAll();
  if (optimizer.met_bodies()) {
    PruneBodies(graph);
    if (optimizer.HoistAll()) {
      graph.Compact();
      optimizer.SimplifyAll();
      PruneBodies(graph);
    }
  }
  optimizer.FuseAll();
}

}  // namespace tracefn::internal
