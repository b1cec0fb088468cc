// The paths form a tree, which is joined from its leaves. At a fork, the steps with which both
// sides end move behind the If, and the values in which they differ become its outputs. So n
// successive branches give n If nodes, although they had 2^n paths.
#include "tracefn/tracer/internal/join_paths.h"

#include <algorithm>
#include <deque>
#include <limits>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/runtime/op/structural.h"
#include "tracefn/tracer/internal/body.h"
#include "tracefn/tracer/internal/bridge.h"
#include "tracefn/tracer/internal/same_functions.h"

namespace tracefn::internal {
namespace {

struct Step;

struct StepOutput {
  const Step* step = nullptr;
  int index = 0;

  bool operator==(const StepOutput&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const StepOutput& output) {
    return H::combine(std::move(hash), output.step, output.index);
  }
  const TensorInfo& info() const;
};

// A node that is yet to be recorded.
struct Step {
  SourceNode node;  // its inputs are ignored
  std::vector<StepOutput> inputs = {};
  std::vector<TensorInfo> outputs = {};
  std::vector<Callee> callees = {};
  Tensor captured = {};

  // Which side of a fork first used one of these is chance, so they belong to no block: they are
  // recorded where they are needed.
  bool is_small_constant() const {
    return node.definition == &kConst && outputs[0].value &&
           outputs[0].value.size() <= kMaxInlinedCapture;
  }
  bool is_floating() const { return is_small_constant() || captured.has_value(); }

  // Whether it is an eager tensor that a tape may watch, and so tell from an equal one.
  bool may_be_watched() const {
    const Array& value = outputs[0].value;
    return captured.has_value() && value && IdentityOf(captured) == &value.shape() &&
           (kFloatingTypes | kComplexTypes).contains(value.dtype());
  }
};

const TensorInfo& StepOutput::info() const { return step->outputs[index]; }

struct Block {
  std::vector<Step*> steps;
  std::vector<StepOutput> results;
};

bool SameCapture(const Tensor& a, const Tensor& b) {
  if (!a.has_value() || !b.has_value()) return a.has_value() == b.has_value();
  if (IdentityOf(a) == IdentityOf(b)) return true;
  return !a.is_symbolic() && !b.is_symbolic() && Identical(EagerArray(a), EagerArray(b));
}

bool SameValue(StepOutput a, StepOutput b) {
  if (a.step->may_be_watched() || b.step->may_be_watched()) return a == b;
  if (a.step->is_small_constant() && b.step->is_small_constant()) {
    return Identical(a.info().value, b.info().value);
  }
  return a == b ||
         (a.step->captured.has_value() && SameCapture(a.step->captured, b.step->captured));
}

bool SameKind(const TensorInfo& a, const TensorInfo& b) {
  return a.dtype == b.dtype && a.shape == b.shape;
}

// Whether a common step may take from the If what was `a` on one side and `b` on the other, without
// hiding from the compiler what it knew.
bool MayChoose(const Step& reader, int input, StepOutput a, StepOutput b) {
  const int count = static_cast<int>(reader.inputs.size());
  return SameKind(a.info(), b.info()) && a.info().dtype != DType::kResource &&
         !(a.step->is_small_constant() && b.step->is_small_constant()) &&
         !reader.node.definition->signature().InputAt(input, count, reader.node.attrs).known;
}

// Records blocks in a trace.
class BlockWriter {
 public:
  explicit BlockWriter(Trace& trace) : trace_(trace) {}

  void Bind(StepOutput output, Tensor symbol) { symbols_[output] = std::move(symbol); }

  std::vector<Tensor> Record(const Block& block) {
    const Trace::Scope root(trace_, "");
    for (const Step* step : block.steps) {
      const SourceNode& node = step->node;
      const std::vector<Tensor> inputs = SymbolsOf(step->inputs);
      std::vector<Tensor> outputs;
      if (node.definition == &kConst) {
        outputs = {ConstantOf(*step)};
      } else if (std::string name = trace_.ReserveNodeName(node.name + '/', node.location);
                 step->callees.empty()) {
        outputs =
            trace_.AddOp(*node.definition, inputs, node.attrs, std::move(name), node.location);
      } else {
        outputs = trace_.AddOwner(*node.definition, node.attrs, step->callees, inputs,
                                  step->outputs, std::move(name), node.location);
      }
      for (int i = 0; i < std::ssize(outputs); ++i) Bind({step, i}, outputs[i]);
    }
    return SymbolsOf(block.results);
  }

 private:
  Tensor ConstantOf(const Step& step) {
    return trace_.AddConstant(*step.node.attrs.Find<Array>("value"), step.node.name + '/',
                              step.node.location);
  }

  std::vector<Tensor> SymbolsOf(std::span<const StepOutput> outputs) {
    std::vector<Tensor> symbols;
    for (const StepOutput output : outputs) {
      const Step& step = *output.step;
      if (!symbols_.contains(output)) {
        Bind(output, step.is_small_constant()
                         ? ConstantOf(step)
                         : trace_.Capture(step.captured, step.node.name + '/', step.node.location));
      }
      symbols.push_back(symbols_.at(output));
    }
    return symbols;
  }

  Trace& trace_;
  HashMap<StepOutput, Tensor> symbols_;
};

// What the blocks read from outside, in the order of first use.
std::vector<StepOutput> FreeValues(std::span<const Block> blocks) {
  std::vector<StepOutput> values;
  HashSet<StepOutput> seen;
  HashSet<const Step*> inside;
  const auto note = [&](StepOutput value) {
    if (value.step->is_small_constant() || inside.contains(value.step)) return;
    if (seen.insert(value).second) values.push_back(value);
  };
  for (const Block& block : blocks) {
    for (const Step* step : block.steps) {
      std::ranges::for_each(step->inputs, note);
      inside.insert(step);
    }
    std::ranges::for_each(block.results, note);
  }
  return values;
}

Callee ToBranch(std::string_view stem, const Block& block, std::span<const StepOutput> arguments,
                std::span<const TensorInfo> outputs, SourceLocation location) {
  Trace trace;
  BlockWriter writer(trace);
  Traced branch = {.output_infos = {outputs.begin(), outputs.end()}};
  for (const StepOutput argument : arguments) {
    const TensorInfo& info = argument.info();
    const std::string name = argument.step->node.name + '/';
    // The order of effects needs to know which variable a handle stands for.
    branch.parameters.push_back(info.dtype == DType::kResource && info.value
                                    ? trace.AddVariableArgument(info.value, name, location)
                                    : trace.AddArgument(info.dtype, info.shape, name, location));
    writer.Bind(argument, branch.parameters.back());
  }
  branch.outputs = writer.Record(block);
  branch.recording = trace.Finish(branch.outputs, location);
  return ToCallee(stem, branch, {});
}

// The last steps of a block, counted from 1 at its end.
class Tail {
 public:
  static constexpr size_t kOutside = std::numeric_limits<size_t>::max();

  explicit Tail(const Block& block) : steps_(block.steps) {
    for (size_t i = 0; i < steps_.size(); ++i) distances_[steps_[i]] = steps_.size() - i;
  }
  Step& at(size_t distance) const { return *steps_[steps_.size() - distance]; }
  size_t DistanceOf(StepOutput output) const {
    const auto found = distances_.find(output.step);
    return found == distances_.end() ? kOutside : found->second;
  }

 private:
  const std::vector<Step*>& steps_;
  HashMap<const Step*, size_t> distances_;
};

class Joiner {
 public:
  explicit Joiner(std::span<const Path> paths) : paths_(paths) {
    for (const Path& path : paths) functions_.Add(path.graph.library);
  }

  std::vector<Tensor> RecordIn(Trace& trace) {
    BlockWriter writer(trace);
    const size_t parameters = trace.facts().size();
    Block placeholders;
    AddSteps(paths_[0], 0, parameters, placeholders);
    for (size_t i = 0; i < parameters; ++i) {
      writer.Bind({placeholders.steps[i]}, trace.facts()[i].outputs[0]);
    }
    return writer.Record(Join(paths_, 0, parameters));
  }

 private:
  // The paths have the same first `depth` forks, of which the last is at `position`.
  Block Join(std::span<const Path> paths, size_t depth, size_t position) {
    const Path& first = paths[0];
    Block block;
    if (depth == first.forks.size()) {
      AddSteps(first, position, first.facts.size(), block);
      for (const Tensor& result : first.results) block.results.push_back(OutputOf(result));
      return block;
    }
    const Fork& fork = first.forks[depth];
    const auto taken =
        std::ranges::count_if(paths, [&](const Path& path) { return path.forks[depth].answer; });
    CheckRepeats(first, paths[taken], depth);
    AddSteps(first, position, fork.position, block);
    const StepOutput predicate = OutputOf(fork.predicate);
    Block sides[] = {Join(paths.first(taken), depth + 1, fork.position),
                     Join(paths.subspan(taken), depth + 1, fork.position)};
    AddFork(fork, predicate, sides, block);
    return block;
  }

  void CheckRepeats(const Path& a, const Path& b, size_t depth) {
    const size_t count = std::min(a.forks[depth].position, b.forks[depth].position);
    for (size_t i = 0; i < count; ++i) {
      const SourceNode& before = a.graph.nodes[i];
      const SourceNode& now = b.graph.nodes[i];
      if (before.name == now.name && before.inputs == now.inputs &&
          functions_.SameOp(before, now) && SameCapture(a.facts[i].captured, b.facts[i].captured)) {
        continue;
      }
      ThrowUnrepeatable(fmt::format("recorded another node '{}' ({})", now.name, now.op),
                        now.location);
    }
    for (size_t i = 0; i <= depth; ++i) {
      const Symbol& before = SymbolOf(a.forks[i].predicate);
      const Symbol& now = SymbolOf(b.forks[i].predicate);
      if (a.forks[i].position != b.forks[i].position || before.InputName() != now.InputName()) {
        ThrowUnrepeatable(fmt::format("came to its test of '{}' another way", now.node),
                          now.location);
      }
    }
  }

  // Of the path whose steps were added last.
  StepOutput OutputOf(const Tensor& tensor) const {
    const Symbol& symbol = SymbolOf(tensor);
    return {by_position_[symbol.position], symbol.output};
  }

  void AddSteps(const Path& path, size_t begin, size_t end, Block& block) {
    by_position_.resize(end);
    for (size_t i = begin; i < end; ++i) {
      const NodeFacts& facts = path.facts[i];
      if (facts.is_implied) continue;
      by_position_[i] = facts.captured.has_value() ? FindCapture(facts.captured) : nullptr;
      if (by_position_[i] != nullptr) continue;
      Step& step = steps_.emplace_back(
          Step{.node = path.graph.nodes[i], .callees = facts.callees, .captured = facts.captured});
      for (const Tensor& input : facts.inputs) step.inputs.push_back(OutputOf(input));
      for (const Tensor& output : facts.outputs) {
        const TensorInfo& info = SymbolOf(output).info;
        // Other values may hold for this path alone.
        const bool is_fixed = facts.inputs.empty() || info.dtype == DType::kResource;
        step.outputs.push_back(
            {info.dtype, WithoutSymbols(info.shape), is_fixed ? info.value : Array()});
      }
      by_position_[i] = &step;
      if (facts.captured.has_value()) captures_[IdentityOf(facts.captured)] = &step;
      if (!step.is_floating()) block.steps.push_back(&step);
    }
  }

  const Step* FindCapture(const Tensor& value) const {
    const auto found = captures_.find(IdentityOf(value));
    return found == captures_.end() ? nullptr : found->second;
  }

  // How many steps at the ends of two blocks can become one.
  size_t CommonTailLength(const Block& a, const Block& b) {
    const Tail ours(a);
    const Tail theirs(b);
    size_t most = std::min(a.steps.size(), b.steps.size());
    size_t least = 0;  // to include the steps that make what the If may not choose
    const auto pair = [&](StepOutput x, StepOutput y, bool may_choose) {
      if (SameValue(x, y)) return;
      const size_t distance = ours.DistanceOf(x);
      const bool correspond = distance == theirs.DistanceOf(y) && x.index == y.index;
      // Otherwise the If must give them, so both are made inside it.
      if (!correspond) most = std::min({most, distance - 1, theirs.DistanceOf(y) - 1});
      if (!may_choose) least = std::max(least, correspond ? distance : Tail::kOutside);
    };
    for (size_t i = 0; i < a.results.size(); ++i) pair(a.results[i], b.results[i], true);
    size_t longest = 0;
    for (size_t length = 1; length <= most; ++length) {
      const Step& x = ours.at(length);
      const Step& y = theirs.at(length);
      if (x.inputs.size() != y.inputs.size() || !functions_.SameOp(x.node, y.node) ||
          !std::ranges::equal(x.outputs, y.outputs, SameKind)) {
        break;
      }
      for (int i = 0; i < std::ssize(x.inputs); ++i) {
        pair(x.inputs[i], y.inputs[i], MayChoose(x, i, x.inputs[i], y.inputs[i]));
      }
      if (length >= least) longest = length;
    }
    return longest;
  }

  // Appends to `block` an If of the two sides, and then their common tail.
  void AddFork(const Fork& fork, StepOutput predicate, std::span<Block, 2> sides, Block& block) {
    const size_t length = CommonTailLength(sides[0], sides[1]);
    const SourceLocation location = SymbolOf(fork.predicate).location;
    Step& choice = steps_.emplace_back(Step{.node = {.name = fork.node, .op = {}}});
    Block branches[2];
    HashMap<std::pair<StepOutput, StepOutput>, int> chosen;
    const Tail ours(sides[0]);
    const Tail theirs(sides[1]);
    const auto unite = [&](std::vector<StepOutput>& xs, const std::vector<StepOutput>& ys) {
      for (size_t i = 0; i < xs.size(); ++i) {
        const StepOutput x = xs[i];
        const StepOutput y = ys[i];
        if (SameValue(x, y) || ours.DistanceOf(x) <= length) continue;
        const auto [entry, is_new] = chosen.try_emplace({x, y}, choice.outputs.size());
        xs[i] = {&choice, entry->second};
        if (!is_new) continue;
        branches[0].results.push_back(x);
        branches[1].results.push_back(y);
        choice.outputs.push_back({x.info().dtype, CommonShape(x.info().shape, y.info().shape)});
      }
    };
    for (size_t i = length; i > 0; --i) unite(ours.at(i).inputs, theirs.at(i).inputs);
    unite(sides[0].results, sides[1].results);
    for (int side : {0, 1}) {
      const auto own = std::span(sides[side].steps).first(sides[side].steps.size() - length);
      branches[side].steps.assign(own.begin(), own.end());
    }
    if (!choice.outputs.empty() || !branches[0].steps.empty() || !branches[1].steps.empty()) {
      CompleteIf(choice, predicate, branches, location);
      block.steps.push_back(&choice);
    }
    const auto tail = std::span(sides[0].steps).last(length);
    block.steps.insert(block.steps.end(), tail.begin(), tail.end());
    block.results = std::move(sides[0].results);
  }

  void CompleteIf(Step& step, StepOutput predicate, std::span<const Block> branches,
                  SourceLocation location) {
    if (std::ranges::count(step.outputs, DType::kResource, &TensorInfo::dtype) > 0) {
      throw TypeError(
          AtLine("a symbolic tensor cannot choose which Variable is returned", location));
    }
    step.inputs = FreeValues(branches);
    for (int side : {0, 1}) {
      const Callee& callee =
          step.callees.emplace_back(ToBranch(step.node.name + (side == 0 ? "_true" : "_false"),
                                             branches[side], step.inputs, step.outputs, location));
      functions_.Add({{callee.function->name, callee.function}});
    }
    step.inputs.insert(step.inputs.begin(), predicate);
    DTypes dtypes;
    for (const StepOutput input : step.inputs) dtypes.push_back(input.info().dtype);
    const auto [op, attrs] = IfOf(step.callees, step.outputs);
    step.node = {step.node.name, std::string(op->name), {}, CompleteAttrs(*op, attrs, dtypes), op,
                 location};
  }

  std::span<const Path> paths_;
  SameFunctions functions_;
  std::deque<Step> steps_;
  std::vector<const Step*> by_position_;
  HashMap<const void*, const Step*> captures_;
};

}  // namespace

std::vector<Tensor> JoinPaths(std::span<const Path> paths, Trace& trace) {
  return Joiner(paths).RecordIn(trace);
}

void ThrowUnrepeatable(std::string_view what, SourceLocation location) {
  throw OperatorNotAllowedInGraphError(AtLine(
      fmt::format("A symbolic tensor was used as a C++ `bool`, so the callable ran again for the "
                  "other outcome, but that run {}. Every run must record the same ops up to the "
                  "test. Otherwise use tf::cond or tf::while_loop, which run it once.",
                  what),
      location));
}

}  // namespace tracefn::internal
