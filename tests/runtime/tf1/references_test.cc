#include "tracefn/tests/runtime/tf1/tf1_graph.h"

namespace tracefn::internal {
namespace {

// The variable "v", its "v/read", and "set", which assigns "x" to it.
Tf1Graph WithVariable(const Shape& shape = {}) {
  Tf1Graph g;
  g.Raw("v/read", "Identity", {g.Variable("v", shape)});
  g.Raw("set", "Assign", {"v", g.Input("x")});
  return g;
}

TEST(Tf1References, AllPruningsShareAVariable) {
  Tf1Graph g = WithVariable();
  g.Raw("is_set", "IsVariableInitialized", {"v"});
  EXPECT_TRUE(g.Gives({}, {"is_set"}, {"bool false"}));
  EXPECT_TRUE(g.Fails({}, {"v/read"}, "initialized"));
  EXPECT_TRUE(g.Gives({{"x", "int32 5"}}, {"^set"}, {}));
  EXPECT_TRUE(g.Gives({}, {"v", "v/read", "is_set"}, {"int32 5", "int32 5", "bool true"}));
  g.Raw("twin", "VariableV2", {}, {{"dtype", DType::kInt32}, {"shared_name", "v"}});
  EXPECT_TRUE(g.Gives({}, {"twin"}, {"int32 5"}));
}

TEST(Tf1References, WritersReturnTheReference) {
  Tf1Graph g = WithVariable({3});
  g.Raw("add", "AssignAdd", {"set", "x"});
  g.Raw("sub", "AssignSub", {"add", g.Const("int32 [1, 1, 1]")});
  g.Raw("put", "ScatterUpdate", {"sub", g.Const("int32 [0]"), g.Const("int32 [9]")});
  g.Raw("more", "ScatterAdd", {"put", g.Const("int32 [2]"), g.Const("int32 [10]")});
  EXPECT_TRUE(g.Gives({{"x", "int32 [1, 2, 3]"}}, {"more"}, {"int32 [9, 3, 15]"}));

  const Attrs floats = {{"T", DType::kFloat32}, {"dtype", DType::kFloat32}};
  g.Raw("init", "Assign", {g.Raw("w", "Variable", {}, floats), g.Const("float32 [1]")}, floats);
  g.Raw("step", "ApplyGradientDescent", {"init", g.Const("float32 0.5"), "w"}, floats);
  EXPECT_TRUE(g.Gives({}, {"step"}, {"float32 [0.5]"}));
}

TEST(Tf1References, AReaderSeesWhatItWaitsFor) {
  Tf1Graph g = WithVariable();
  ASSERT_TRUE(g.Gives({{"x", "int32 5"}}, {"set"}, {"int32 5"}));
  g.Raw("double", "Assign", {"v", g.Op("AddV2", {"v/read", "v/read"})});
  EXPECT_TRUE(g.Gives({}, {g.Op("Neg", {"v/read", "^double"})}, {"int32 -10"}));
  EXPECT_TRUE(g.Gives({}, {g.Op("AddV2", {"v", "double"})}, {"int32 40"}));
}

TEST(Tf1References, AFedVariableIsAValue) {
  const Tf1Graph g = WithVariable();
  EXPECT_TRUE(g.Gives({{"v", "int32 7"}}, {"v/read", "v"}, {"int32 7", "int32 7"}));
  EXPECT_TRUE(g.Fails({{"v", "int32 7"}, {"x", "int32 1"}}, {"set"}, "not fed [node set"));
}

TEST(Tf1References, ShapesAreCheckedUnlessTheGraphSaysOtherwise) {
  const Feeds pair = {{"x", "int32 [1, 2]"}};
  EXPECT_TRUE(WithVariable().Fails(pair, {"set"}, "shape"));

  Tf1Graph legacy = WithVariable();
  legacy.source.nodes[0].op = "Variable";
  EXPECT_TRUE(legacy.Gives(pair, {"set"}, {"int32 [1, 2]"}));

  Tf1Graph g = WithVariable();
  g.Raw("reshape", "Assign", {"v", "x"}, {{"validate_shape", false}});
  EXPECT_TRUE(g.Gives({{"x", "int32 1"}}, {"set"}, {"int32 1"}));
  EXPECT_TRUE(g.Gives(pair, {"reshape"}, {"int32 [1, 2]"}));
}

TEST(Tf1References, PassThroughConditionalsAndLoops) {
  for (const bool by_reference_ops : {false, true}) {
    Tf1Graph g = WithVariable();
    ASSERT_TRUE(g.Gives({{"x", "int32 0"}}, {"^set"}, {}));
    const Names exits = g.While(
        {g.Int(0)}, [&](const Names& v) { return g.Op("Less", {v[0], g.Int(5)}); },
        [&](const Names& v) {
          const std::string added = g.Cond(
              g.Op("Less", {g.Int(2), v[0]}), [&] { return g.Op("AssignAdd", {"v", v[0]}); },
              [&] { return v[0]; });
          return Names{g.Op("AddV2", {v[0], g.Int(1), "^" + added})};
        });
    std::string reference = "v";
    for (SourceNode& node : g.source.nodes) {
      if (by_reference_ops && (node.op == "Enter" || node.op == "Switch") &&
          node.inputs[0] == reference) {
        node.op = "Ref" + node.op;
        reference = node.name;
      }
    }
    const std::string read = g.Op("Identity", {g.Op("RefIdentity", {"v"}), "^" + exits[0]});
    EXPECT_TRUE(g.Gives({}, {read}, {"int32 7"}));
  }
}

TEST(Tf1References, OldTablesWork) {
  Tf1Graph g;
  g.Raw("table", "HashTable", {}, {{"key_dtype", DType::kString}, {"value_dtype", DType::kInt64}});
  g.Raw("fill", "InitializeTable", {"table", g.Const("string ['a']"), g.Const("int64 [4]")});
  g.Raw("find", "LookupTableFind", {"table", g.Const("string ['b', 'a']"), g.Const("int64 -1")});
  ASSERT_TRUE(g.Gives({}, {"^fill"}, {}));
  EXPECT_TRUE(g.Gives({}, {"find"}, {"int64 [-1, 4]"}));
}

TEST(Tf1References, AnOldTableExportsItsValuesInAFunctionToo) {
  const Attrs types = {{"key_dtype", DType::kInt64}, {"value_dtype", DType::kInt64}};
  const auto list = [](const char* text) -> Attrs {
    return {{"dtype", DType::kInt64}, {"value", Parse(text)}};
  };
  Tf1Graph g;
  g.source.library["f"] = std::make_shared<const SourceFunction>(SourceFunction{
      "f",
      {},
      {{"keys", DType::kInt64, "all:keys:0"}, {"values", DType::kInt64, "all:values:0"}},
      {{"table", "MutableHashTable", {}, types},
       {"k", "Const", {}, list("int64 [7]")},
       {"v", "Const", {}, list("int64 [42]")},
       {"add", "LookupTableInsert", {"table:table_handle:0", "k:output:0", "v:output:0"}},
       {"all",
        "LookupTableExport",
        {"table:table_handle:0", "^add"},
        {{"Tkeys", DType::kInt64}, {"Tvalues", DType::kInt64}}}},
      {}});
  g.Raw("call", "f");
  EXPECT_TRUE(g.Gives({}, {"call:0", "call:1"}, {"int64 [7]", "int64 [42]"}));
}

TEST(Tf1References, FunctionsWithTheSameNodesKeepTheirOwnBranches) {
  Tf1Graph g;
  std::string value = g.Input("x");
  g.Input("p", DType::kBool);
  for (const std::string op : {"Neg", "Square", "Invert"}) {
    const Attrs ints = {{"T", DType::kInt32}};
    g.source.library["Maybe" + op] = std::make_shared<const SourceFunction>(
        SourceFunction{"Maybe" + op,
                       {{"x", DType::kInt32}, {"p", DType::kBool}},
                       {{"y", DType::kInt32, "merge:output:0"}},
                       {{"fork", "Switch", {"x", "p"}, ints},
                        {"op", op, {"fork:output_true:0"}, ints},
                        {"merge", "Merge", {"fork:output_false:0", "op:y:0"}, ints}},
                       {}});
    value = g.Raw("call" + op, "Maybe" + op, {value, "p"});
  }
  EXPECT_TRUE(g.Gives({{"x", "int32 3"}, {"p", "bool true"}}, {value}, {"int32 -10"}));
}

}  // namespace
}  // namespace tracefn::internal
