// Builds graphs as the Python library of TensorFlow 1 does, and runs them lowered.
#pragma once

#include <functional>
#include <map>

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/runtime/state/environment.h"
#include "tracefn/runtime/tf1/lower.h"
#include "tracefn/tests/support/fuzz_seeds.h"
#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {

using Names = std::vector<std::string>;
using Feeds = std::map<std::string, std::string>;  // the values are spelt as for Parse

// Tensors are int32 unless an attribute says otherwise.
class Tf1Graph {
 public:
  Tf1Graph() { source.environment = std::make_shared<Environment>(); }

  // Adds a node as it is given.
  std::string Raw(std::string name, std::string op, Names inputs = {}, Attrs attrs = {}) {
    if (attrs.Find("T") == nullptr && op != "Assert") attrs.Set("T", DType::kInt32);
    source.nodes.push_back({name, std::move(op), std::move(inputs), std::move(attrs)});
    owners_[name] = contexts_.size();
    return name;
  }

  // Adds a node to the open conditional or loop, and brings its inputs in.
  std::string Op(const std::string& op, Names inputs = {}, Attrs attrs = {}) {
    for (std::string& input : inputs) {
      if (input[0] != '^') input = BringIn(input, contexts_.size());
    }
    if (!contexts_.empty()) inputs.push_back("^" + contexts_.back().pivot);
    return Raw(NewName(op), op, std::move(inputs), std::move(attrs));
  }

  std::string Const(const std::string& text) {
    const Array value = Parse(text);
    return Op("Const", {}, {{"dtype", value.dtype()}, {"value", value}});
  }
  std::string Int(int value) { return Const(fmt::format("int32 {}", value)); }
  std::string Input(const std::string& name, DType dtype = DType::kInt32) {
    return Raw(name, "Placeholder", {}, {{"dtype", dtype}});
  }
  std::string Variable(const std::string& name, const Shape& shape = {}) {
    return Raw(name, "VariableV2", {}, {{"dtype", DType::kInt32}, {"shape", shape}});
  }

  std::string Cond(const std::string& predicate, const std::function<std::string()>& if_true,
                   const std::function<std::string()>& if_false) {
    const std::string copy = Op("Identity", {predicate}, Bools());
    const std::string fork = Op("Switch", {predicate, predicate}, Bools());
    Names results;
    for (const int side : {0, 1}) {
      const std::string pivot =
          Raw(NewName("pivot"), "Identity", {fmt::format("{}:{}", fork, side)}, Bools());
      contexts_.push_back({pivot, [&](const std::string& outer) {
                             const std::string name = NewName("Switch");
                             Raw(name, "Switch", {outer, copy}, TypeOf(outer));
                             return fmt::format("{}:{}", name, side);
                           }});
      const std::string result = side == 1 ? if_true() : if_false();
      results.push_back(BringIn(result, contexts_.size()));
      contexts_.pop_back();
    }
    return Raw(NewName("Merge"), "Merge", results);
  }

  Names While(const Names& first, const std::function<std::string(const Names&)>& condition,
              const std::function<Names(const Names&)>& body) {
    const std::string frame = NewName("frame");
    Names enters;
    for (const std::string& value : first) {
      enters.push_back(Op("Enter", {value}, {{"frame_name", frame}}));
    }
    contexts_.push_back({"", [&](const std::string& outer) {
                           Attrs attrs = TypeOf(outer);
                           attrs.Set("frame_name", frame);
                           attrs.Set("is_constant", true);
                           return Raw(NewName("Enter"), "Enter", {outer}, attrs);
                         }});
    Names values;
    for (const std::string& enter : enters) {
      values.push_back(Raw(NewName("Merge"), "Merge", {enter, enter + "/next"}));
    }
    contexts_.back().pivot = values[0];
    const std::string goes_on = Op("LoopCond", {condition(values)}, Bools());
    Names exits;
    for (std::string& value : values) {
      exits.push_back(Raw(NewName("Switch"), "Switch", {value, goes_on}));
      value = Raw(NewName("Identity"), "Identity", {exits.back() + ":1"});
    }
    contexts_.back().pivot = values[0];
    const Names next = body(values);
    for (size_t i = 0; i < next.size(); ++i) {
      Raw(enters[i] + "/next", "NextIteration", {Op("Identity", {next[i]})});
    }
    contexts_.pop_back();
    for (std::string& exit : exits) exit = Raw(NewName("Exit"), "Exit", {exit});
    return exits;
  }

  // Whether the fetches, of which "^node" is a target, give `expected` op by op or as a plan.
  testing::AssertionResult Gives(const Feeds& feeds, const Names& fetches, const Names& expected,
                                 bool planned = true) const {
    const absl::StatusOr<std::vector<Array>> results = Run(feeds, fetches, planned);
    if (!results.ok()) return testing::AssertionFailure() << results.status();
    for (size_t i = 0; i < results->size(); ++i) {
      testing::AssertionResult result = Matches((*results)[i], Parse(expected.at(i)));
      if (!result) return result << " (result " << i << ")";
    }
    return testing::AssertionSuccess();
  }

  testing::AssertionResult Fails(const Feeds& feeds, const Names& fetches,
                                 std::string_view text) const {
    return FailsWith(Run(feeds, fetches, true).status(), text);
  }

  static Attrs Bools() { return {{"T", DType::kBool}}; }

  SourceGraph source;

 private:
  struct Context {
    std::string pivot;
    std::function<std::string(const std::string& outer)> bring_in;
  };

  std::string NewName(const std::string& op) { return fmt::format("{}_{}", op, count_++); }

  Attrs TypeOf(const std::string& tensor) const {
    const SourceNode& node =
        *std::ranges::find(source.nodes, tensor.substr(0, tensor.find(':')), &SourceNode::name);
    if (node.op == "Less") return Bools();
    return {{"T", *(node.attrs.Find("dtype") ? node.attrs.Find("dtype") : node.attrs.Find("T"))}};
  }

  std::string BringIn(std::string tensor, size_t depth) {
    for (size_t i = owners_.at(tensor.substr(0, tensor.find(':'))); i < depth; ++i) {
      tensor = contexts_[i].bring_in(tensor);
    }
    return tensor;
  }

  absl::StatusOr<std::vector<Array>> Run(const Feeds& feeds, const Names& fetches,
                                         bool planned) const {
    Endpoints endpoints;
    std::vector<Array> inputs;
    for (const auto& [name, text] : feeds) {
      inputs.push_back(Parse(text));
      endpoints.feeds.push_back({name, inputs.back().dtype()});
    }
    for (const std::string& fetch : fetches) {
      const bool is_target = fetch[0] == '^';
      (is_target ? endpoints.targets : endpoints.fetches).push_back(fetch.substr(is_target));
    }
    OfferFuzzSeed(source, endpoints, inputs);
    ASSIGN_OR_RETURN(const auto lowered, LowerTf1(source, endpoints, AllOps()));
    ASSIGN_OR_RETURN(Graph graph, Import(lowered ? *lowered : source, endpoints, AllOps()));
    if (!planned) return Interpret(graph, inputs, 1);
    return CallProgram(Program(std::move(graph), {.threads = 1}), inputs);
  }

  std::vector<Context> contexts_;
  std::map<std::string, size_t> owners_;  // how many contexts were open around each node
  int count_ = 0;
};

}  // namespace tracefn::internal
