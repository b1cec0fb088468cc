#include <random>

#include "tracefn/tests/runtime/tf1/tf1_graph.h"

namespace tracefn::internal {
namespace {

Feeds With(bool p, int x) {
  return {{"p", fmt::format("bool {}", p)}, {"x", fmt::format("int32 {}", x)}};
}

// p, x, and "fork", which switches x on p to "doubled" or "negated".
Tf1Graph Forked() {
  Tf1Graph g;
  g.Raw("fork", "Switch", {g.Input("x"), g.Input("p", DType::kBool)});
  g.Raw("doubled", "AddV2", {"fork:1", "fork:1"});
  g.Raw("negated", "Neg", {"fork"});
  g.Raw("merge", "Merge", {"doubled", "negated"});
  return g;
}

// A random nest of sums, conditionals and loops: its nodes, and its value from those of the
// tensors.
class RandomProgram {
 public:
  using Values = std::map<std::string, int>;
  struct Term {
    std::string tensor;
    std::function<int(Values)> evaluate;
  };

  RandomProgram(Tf1Graph& graph, uint32_t seed) : g_(graph), random_(seed) {}

  Term Make(const Names& visible, int depth) {
    switch (depth == 0 ? 0 : random_() % 5) {
      case 0:
        return MakeLeaf(visible);
      case 1:
        return MakeLoop(visible, depth - 1);
      case 2:
        return MakeSum(visible, depth - 1);
      default:
        return MakeCond(visible, depth - 1);
    }
  }

 private:
  static Names Plus(Names names, const std::string& name) {
    names.push_back(name);
    return names;
  }

  Term MakeLeaf(const Names& visible) {
    const int number = static_cast<int>(random_() % 7) - 2;
    if (random_() % 4 == 0) return {g_.Int(number), [=](const Values&) { return number; }};
    const std::string& name = visible[random_() % visible.size()];
    return {name, [=](const Values& values) { return values.at(name); }};
  }

  Term MakeSum(const Names& visible, int depth) {
    const Term a = Make(visible, depth);
    const Term b = Make(Plus(visible, a.tensor), depth);
    return {g_.Op("AddV2", {a.tensor, b.tensor}), [=](Values values) {
              const int first = values[a.tensor] = a.evaluate(values);
              return first + b.evaluate(values);
            }};
  }

  Term MakeCond(const Names& visible, int depth) {
    // Many conditionals share the predicate "p".
    const bool shared = random_() % 2 == 0;
    const Term test = Make(visible, shared ? 0 : depth);
    Term yes;
    Term no;
    const std::string merge = g_.Cond(
        shared ? "p" : g_.Op("Less", {test.tensor, g_.Int(2)}),
        [&] { return (yes = Make(visible, depth)).tensor; },
        [&] { return (no = Make(visible, depth)).tensor; });
    return {merge, [=](const Values& values) {
              const bool holds = shared ? values.at("p") != 0 : test.evaluate(values) < 2;
              return (holds ? yes : no).evaluate(values);
            }};
  }

  Term MakeLoop(const Names& visible, int depth) {
    const int turns = static_cast<int>(random_() % 3);
    const Term first = Make(visible, depth);
    Term step;
    Names carried;
    const Names exits = g_.While(
        {g_.Int(0), first.tensor},
        [&](const Names& v) { return g_.Op("Less", {v[0], g_.Int(turns)}); },
        [&](const Names& v) {
          carried = v;
          step = Make(Plus(Plus(visible, v[0]), v[1]), depth);
          return Names{g_.Op("AddV2", {v[0], g_.Int(1)}), step.tensor};
        });
    return {exits[1], [=](Values values) {
              values[carried[1]] = first.evaluate(values);
              for (int& i = values[carried[0]]; i < turns; ++i) {
                values[carried[1]] = step.evaluate(values);
              }
              return values[carried[1]];
            }};
  }

  Tf1Graph& g_;
  std::mt19937 random_;
};

TEST(Tf1ControlFlow, RandomNestsGiveWhatTheyMean) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Tf1Graph g;
    g.Input("p", DType::kBool);
    const RandomProgram::Term term = RandomProgram(g, seed).Make({g.Input("x")}, 4);
    // This makes a conditional read across its own Merge, so that all of them are cut.
    g.Raw("early", "Neg", {g.Raw("fork", "Switch", {"x", "p"}) + ":1"});
    g.Raw("again", "Switch", {g.Raw("first", "Merge", {"fork", "early"}), "p"});
    g.Raw("second", "Merge", {"again", g.Raw("late", "AddV2", {"early", "again:1"})});
    std::ranges::shuffle(g.source.nodes, std::mt19937(seed));
    for (const bool p : {false, true}) {
      const int x = p ? 1 : 3;
      const std::string value = fmt::format("int32 {}", term.evaluate({{"p", p}, {"x", x}}));
      EXPECT_TRUE(g.Gives(With(p, x), {term.tensor}, {value}, seed % 2 == 0));
      EXPECT_TRUE(
          g.Gives(With(p, x), {term.tensor, "second"}, {value, p ? "int32 -2" : "int32 3"}));
    }
  }
}

TEST(Tf1ControlFlow, AGraphThatNeedsNoneIsLeftAlone) {
  const Tf1Graph g = Forked();
  for (const char* fetch : {"x", "no_such_node"}) {
    EXPECT_FALSE(LowerTf1(g.source, {.fetches = {fetch}}, AllOps()).value().has_value());
  }
}

TEST(Tf1ControlFlow, MergeTellsWhichInputWasLive) {
  Tf1Graph g = Forked();
  EXPECT_TRUE(g.Gives(With(true, 4), {"merge", "merge:1"}, {"int32 8", "int32 0"}));
  EXPECT_TRUE(g.Gives(With(false, 4), {"merge:1"}, {"int32 1"}));
  g.Raw("inner", "Switch", {"negated", g.Raw("small", "Less", {"x", g.Int(5)})});
  g.Raw("tree", "Merge", {"inner:1", "doubled", "inner"});
  EXPECT_TRUE(g.Gives(With(false, 4), {"tree", "tree:1"}, {"int32 -4", "int32 0"}));
  EXPECT_TRUE(g.Gives(With(true, 4), {"tree", "tree:1"}, {"int32 8", "int32 1"}));
  EXPECT_TRUE(g.Gives(With(false, 6), {"tree", "tree:1"}, {"int32 -6", "int32 2"}));
}

TEST(Tf1ControlFlow, ATensorInABranchCanBeFetchedWhileItIsLive) {
  Tf1Graph g = Forked();
  EXPECT_TRUE(g.Fails(With(true, 4), {g.Op("NoSuchOp", {"doubled"})}, "not supported"));
  EXPECT_TRUE(
      g.Gives(With(true, 4), {"doubled", "fork:1", "merge"}, {"int32 8", "int32 4", "int32 8"}));
  EXPECT_TRUE(g.Fails(With(false, 4), {"doubled"}, "doubled does not have a value"));
  EXPECT_TRUE(g.Gives(With(false, 4), {"^doubled"}, {}));
}

TEST(Tf1ControlFlow, AFeedCutsOffAConditional) {
  Tf1Graph g = Forked();
  g.Raw("sum", "AddV2", {"merge", "merge:1"});
  EXPECT_TRUE(g.Gives({{"merge", "int32 7"}, {"merge:1", "int32 1"}}, {"sum"}, {"int32 8"}));
  Feeds feeds = With(false, 4);
  feeds["merge"] = "int32 7";
  EXPECT_TRUE(g.Gives(feeds, {"sum", "merge", "merge:1"}, {"int32 8", "int32 7", "int32 1"}));
}

TEST(Tf1ControlFlow, AssertionsRunWhereTheyAreLive) {
  Tf1Graph g = Forked();
  g.Raw("check", "Assert", {g.Raw("small", "Less", {"doubled", g.Int(5)}), "x"});
  g.Raw("waits", "Merge", {"fork", "fork:1", "^check"});
  EXPECT_TRUE(g.Gives(With(true, 2), {"waits"}, {"int32 2"}));
  EXPECT_TRUE(g.Gives(With(false, 9), {"waits"}, {"int32 9"}));
  EXPECT_TRUE(g.Fails(With(true, 9), {"waits"}, "assertion failed: [9]"));
  EXPECT_TRUE(g.Fails(With(true, 9), {"^check"}, "check, op Assert"));

  // Behind the second copy of a predicate.
  g.Raw("never", "Assert", {g.Const("bool false"), "x"});
  g.Raw("copy", "Identity", {"p", "^never"}, Tf1Graph::Bools());
  g.Raw("guarded", "Merge", {"negated", g.Raw("second", "Switch", {"x", "copy"}) + ":1"});
  EXPECT_TRUE(g.Fails(With(false, 1), {"guarded"}, "assertion failed"));
}

TEST(Tf1ControlFlow, TheBodySeesTheConditionsValuesAndEffectsRunOnce) {
  for (const bool stateful : {false, true}) {
    Tf1Graph g;
    ASSERT_TRUE(g.Gives({}, {"^" + g.Op("Assign", {g.Variable("v"), g.Int(0)})}, {}));
    std::string count;
    const Names exits = g.While(
        {g.Int(0), g.Int(0)},
        [&](const Names& v) {
          count = g.Op(stateful ? "AssignAdd" : "AddV2", {stateful ? "v" : v[0], g.Int(1)});
          return g.Op("Less", {count, g.Int(4)});
        },
        [&](const Names& v) { return Names{count, g.Op("AddV2", {v[1], count})}; });
    EXPECT_TRUE(g.Gives({}, exits, {"int32 3", "int32 6"}));
    EXPECT_TRUE(g.Gives({}, {"v"}, {stateful ? "int32 4" : "int32 0"}));
  }
}

TEST(Tf1ControlFlow, LoopVariablesThatNothingNeedsAreDropped) {
  Tf1Graph g;
  std::string inner;
  const Names exits = g.While(
      {g.Int(0), g.Input("unfed")}, [&](const Names& v) { return g.Op("Less", {v[0], g.Int(3)}); },
      [&](const Names& v) {
        inner = g.Op("AddV2", {v[0], g.Int(1)});
        return Names{inner, g.Op("NoSuchOp", {v[1]})};
      });
  EXPECT_TRUE(g.Gives({}, {exits[0]}, {"int32 3"}));
  EXPECT_TRUE(g.Fails({{"unfed", "int32 1"}}, {exits[1]}, "NoSuchOp"));
  EXPECT_TRUE(g.Fails({}, {inner}, "inside a while loop"));
}

TEST(Tf1ControlFlow, WhatCannotBeRaisedNamesItsNode) {
  const Attrs frame = {{"frame_name", "f"}};
  const std::vector<std::pair<std::vector<SourceNode>, std::string>> cases = {
      {{{"bad", "Merge", {"x", "doubled"}}}, "'doubled' has no counterpart"},
      {{{"bad", "Merge", {"doubled", "fork:1"}}}, "no counterpart"},
      {{{"bad", "Merge"}}, "at least 1 input"},
      {{{"bad", "AddV2", {"doubled", "negated"}}}, "lie in different branches"},
      {{{"bad", "Neg", {"fork:2"}}}, "no output 2"},
      {{{"bad", "Switch", {"x"}}}, "takes 2 inputs"},
      {{{"bad", "Enter", {"x"}}}, "frame_name"},
      {{{"bad", "Exit", {"x"}}}, "an Exit must read a loop variable"},
      {{{"bad", "LoopCond", {"p"}}}, "every turn of a loop"},
      {{{"enter", "Enter", {"x"}, frame}, {"bad", "Neg", {"enter"}}}, "must go to a Merge"},
      {{{"next", "NextIteration", {"bad"}}, {"bad", "Merge", {"x", "next"}}}, "must join an Enter"},
      {{{"bad", "Merge", {"doubled", "bad"}}}, "cycle"}};
  for (const auto& [nodes, message] : cases) {
    Tf1Graph g = Forked();
    g.source.nodes.insert(g.source.nodes.end(), nodes.begin(), nodes.end());
    EXPECT_TRUE(g.Fails(With(true, 1), {"bad"}, message));
    EXPECT_TRUE(g.Fails(With(true, 1), {"bad"}, "[node bad"));
  }
}

TEST(Tf1ControlFlow, RewiredGraphsFailOrRunButNeverCrash) {
  int refused = 0;
  for (uint32_t seed = 0; seed < 600; ++seed) {
    Tf1Graph g;
    g.Input("p", DType::kBool);
    const std::string result = RandomProgram(g, seed).Make({g.Input("x")}, 3).tensor;
    std::mt19937 random(seed);
    std::vector<SourceNode>& nodes = g.source.nodes;
    for (int edit = 0; edit < 3; ++edit) {
      Names& inputs = nodes[random() % nodes.size()].inputs;
      if (inputs.empty()) continue;
      std::string& input = inputs[random() % inputs.size()];
      const std::string& other = nodes[random() % nodes.size()].name;
      input = input[0] == '^' ? "^" + other : other + (random() % 4 == 0 ? ":1" : "");
    }
    const Endpoints endpoints = {.feeds = {{"p"}, {"x"}}, .fetches = {result}};
    const auto lowered = LowerTf1(g.source, endpoints, AllOps());
    refused += lowered.ok() ? 0 : 1;
    if (!lowered.ok() || !*lowered) continue;
    const absl::Status status = Import(**lowered, endpoints, AllOps()).status();
    EXPECT_FALSE(FailsWith(status, "names no node")) << "seed " << seed;
  }
  EXPECT_GT(refused, 100);
}

TEST(Tf1ControlFlow, ALongChainOfConditionalsNeedsNoStack) {
  Tf1Graph g = Forked();
  std::string last = "x";
  for (int i = 0; i < 5001; ++i) {
    const std::string fork = g.Op("Switch", {last, "p"});
    last = g.Op("Merge", {fork, g.Op("Neg", {fork + ":1"})});
  }
  EXPECT_TRUE(g.Gives(With(true, 4), {last}, {"int32 -4"}, false));
}

TEST(Tf1ControlFlow, FunctionsAreLoweredAndCallsCanBeEntered) {
  Tf1Graph g = Forked();
  g.source.library["f"] = std::make_shared<SourceFunction>(
      SourceFunction{"f",
                     {{"a", DType::kInt32}, {"q", DType::kBool}},
                     {{"r", DType::kInt32, "merge:output:0"}},
                     {{"fork", "Switch", {"a", "q"}},
                      {"square", "Square", {"fork:output_true:0"}},
                      {"merge", "Merge", {"fork:output_false:0", "square:y:0"}}},
                     {}});
  g.Raw("call", "f", {"x", "p"});
  g.Raw("later_call", "f", {"merge", "p"});
  EXPECT_TRUE(g.Gives(With(true, 3), {"call"}, {"int32 9"}));
  EXPECT_TRUE(g.Gives(With(false, 3), {"call"}, {"int32 3"}));
  EXPECT_TRUE(g.Gives(With(true, 3), {"later_call/merge"}, {"int32 36"}));
}

}  // namespace
}  // namespace tracefn::internal
