// Nests random conditionals and loops over scalars, growing vectors and lists.
#include <array>
#include <random>

#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {
namespace {

// Every body takes and gives these int32 values, in this order. The vectors and the lists are never
// empty, and the lists hold scalars.
enum Kind { kScalar, kVector, kList };
constexpr std::array kKinds = {kScalar, kScalar, kVector, kVector, kList, kList};

using Names = std::vector<std::string>;

// Writes the nodes of the top graph or of one body.
class RandomBlock {
 public:
  RandomBlock(std::mt19937& random, FunctionLibrary& library, std::vector<SourceNode>& nodes)
      : random_(random), library_(library), nodes_(nodes) {}

  std::string Op(std::string op, Names inputs, Attrs attrs = {}) {
    nodes_.push_back(
        {fmt::format("n{}", nodes_.size()), std::move(op), std::move(inputs), std::move(attrs)});
    return nodes_.back().name;
  }

  std::string Const(std::string_view text) {
    return Op("Const", {},
              {{"dtype", DType::kInt32}, {"value", Parse(fmt::format("int32 {}", text))}});
  }

  std::string ListOf(const std::string& vector) {
    return Op("TensorListFromTensor", {vector, Const("-1")});
  }

  std::string Stack(const std::string& list) {
    return Op("TensorListStack", {list, ItemShape()}, {{"element_dtype", DType::kInt32}});
  }

  // Gives one value for each of kKinds.
  Names Write(const Names& arguments, int depth) {
    Offer(arguments);
    for (int i = 0; i < 8; ++i) depth > 0 && random_() % 4 == 0 ? AddControl(depth - 1) : AddOp();
    return PickAll();
  }

 private:
  void Offer(const Names& values) {
    for (size_t i = 0; i < kKinds.size(); ++i) values_[kKinds[i]].push_back(values[i]);
  }

  std::string Pick(Kind kind) {
    const Names& values = values_[kind];
    return values[values.size() - 1 - random_() % std::min<size_t>(values.size(), 3)];
  }

  Names PickAll() {
    Names values;
    for (const Kind kind : kKinds) values.push_back(Pick(kind));
    return values;
  }

  std::string ItemShape() { return Const(random_() % 2 == 0 ? "-1" : "[]"); }

  // In [0, bound). It follows from the data, or from a shape, or is a constant.
  std::string Below(const std::string& bound) {
    const uint32_t source = random_() % 6;
    return Op("FloorMod", {source == 0   ? Const(std::to_string(random_() % 9))
                           : source == 1 ? Op("Size", {Pick(kVector)})
                                         : Pick(kScalar),
                           bound});
  }

  void AddOp() {
    const std::string s = Pick(kScalar);
    const std::string v = Pick(kVector);
    const std::string list = Pick(kList);
    const auto index = [&] { return Below(Op("TensorListLength", {list})); };
    const auto first_few = [&](const std::string& vector) {
      return Op("StridedSlice", {vector, Const("[0]"), Const("[9]"), Const("[1]")});
    };
    switch (random_() % 12) {
      case 0:
        return values_[kScalar].push_back(
            Op("FloorMod", {Op("Sum", {v, Const("0")}), Const("101")}));
      case 1:
        return values_[kScalar].push_back(Op("Sub", {Op("Size", {v}), s}));
      case 2:
        return values_[kScalar].push_back(Op("TensorListGetItem", {list, index(), ItemShape()},
                                             {{"element_dtype", DType::kInt32}}));
      case 3:
        return values_[kVector].push_back(Op("FloorMod", {Op("Sub", {v, s}), Const("7")}));
      case 4:
        return values_[kVector].push_back(
            first_few(Op("ConcatV2", {v, Pick(kVector), Const("0")})));
      case 5:
        return values_[kVector].push_back(Op("Unique", {v}));
      case 6:
        return values_[kVector].push_back(Op("Fill", {Op("Shape", {v}), s}));
      case 7:
        return values_[kVector].push_back(first_few(Stack(list)));
      case 8:  // fails for some shapes
        return values_[kVector].push_back(random_() % 4 == 0 ? Op("Maximum", {v, Pick(kVector)})
                                                             : Op("Neg", {v}));
      case 9:
        return values_[kList].push_back(Op("TensorListSetItem", {list, index(), s}));
      case 10:
        return values_[kList].push_back(Op("TensorListPushBack", {list, s}));
      default:
        return values_[kList].push_back(ListOf(v));
    }
  }

  // Its last argument counts a loop's turns down. At a negative depth it gives only that.
  FunctionName Define(int depth) {
    SourceFunction function;
    Names arguments;
    for (size_t i = 0; i <= kKinds.size(); ++i) {
      arguments.push_back(fmt::format("a{}", i));
      function.arguments.push_back({arguments.back()});
    }
    Names results = {arguments.back()};
    if (depth >= 0) {
      RandomBlock body(random_, library_, function.nodes);
      results = body.Write(arguments, depth);
      results.push_back(body.Op("Sub", {arguments.back(), body.Const("1")}));
    }
    for (const std::string& result : results)
      function.results.push_back({.name = "out", .tensor = result});
    const std::string name = function.name = fmt::format("f{}", library_.size());
    library_[name] = std::make_shared<SourceFunction>(std::move(function));
    return {name};
  }

  void AddControl(int depth) {
    Names inputs = PickAll();
    inputs.push_back(Below(Const("4")));
    std::string node;
    if (random_() % 2 == 0) {
      node = Op("While", inputs, {{"cond", Define(-1)}, {"body", Define(depth)}});
    } else {
      inputs.insert(inputs.begin(), Below(Const("2")));
      node = Op("If", inputs, {{"then_branch", Define(depth)}, {"else_branch", Define(depth)}});
    }
    Names outputs;
    for (size_t i = 0; i < kKinds.size(); ++i) outputs.push_back(fmt::format("{}:{}", node, i));
    Offer(outputs);
  }

  std::mt19937& random_;
  FunctionLibrary& library_;
  std::vector<SourceNode>& nodes_;
  std::array<Names, 3> values_;  // by kind
};

// A rehearsal meets failing steps and missing values, and must leave nothing of them behind.
void ExpectAfterRehearsal(const Program& program, const std::vector<Array>& inputs,
                          std::span<const Array> expected) {
  const auto workspace = program.NewWorkspace({{inputs[0].shape(), inputs[1].shape()}}).value();
  for (const auto what : {Workspace::Rehearsal::kBodies, Workspace::Rehearsal::kEverything}) {
    ASSERT_TRUE(workspace->Rehearse(what).ok());
    for (int i = 0; i < std::ssize(inputs); ++i) workspace->BindInput(i, inputs[i].data());
    std::vector<Array> results(expected.size());
    for (int i = 0; i < std::ssize(results); ++i) {
      if (!workspace->result_shape(i).is_static()) continue;
      results[i] = Array(workspace->result_dtype(i), workspace->result_shape(i));
      workspace->BindResult(i, results[i].mutable_data());
    }
    ASSERT_TRUE(workspace->Run().ok());
    for (int i = 0; i < std::ssize(results); ++i) {
      ASSERT_TRUE(Matches(results[i] ? results[i] : workspace->SizedResult(i), expected[i]));
    }
  }
}

TEST(RandomControlFlow, PlansAgreeWithEagerCallsAsTheInputsChange) {
  constexpr uint32_t kGraphs = 50;
  constexpr uint32_t kCalls = 4;
  uint32_t compared = 0;
  for (uint32_t seed = 0; seed < kGraphs; ++seed) {
    std::mt19937 random(seed);
    const bool is_open = seed % 3 != 0;
    const auto make_inputs = [&](int64_t length) {
      return std::vector{RandomArray(DType::kInt32, {}, random(), 0, 20),
                         RandomArray(DType::kInt32, {length}, random(), 0, 5)};
    };
    GraphBuilder builder;
    const std::string s = builder.Input(Parse("int32 0"));
    const std::string v = builder.Input(Parse("int32 [0, 0]"), {is_open ? kUnknown : 2});
    RandomBlock top(random, builder.source().library, builder.source().nodes);
    Names fetches =
        top.Write({s, top.Const("3"), v, top.Const("[1]"), top.ListOf(v), top.ListOf(v)}, 3);
    for (size_t i = 0; i < kKinds.size(); ++i) {
      if (kKinds[i] == kList) fetches[i] = top.Stack(fetches[i]);
    }
    const Graph graph = builder.Import(fetches).value();
    const Program program(graph, {.threads = 1 + static_cast<int>(seed % 2)});
    for (uint32_t call = 0; call < kCalls; ++call) {
      SCOPED_TRACE(fmt::format("seed {}, call {}", seed, call));
      const std::vector<Array> inputs = make_inputs(is_open ? 1 + call / 2 * 2 : 2);
      const auto expected = Interpret(graph, inputs, 1);
      const auto actual = CallProgram(program, inputs);
      // A plan may find that it does not need the node that fails.
      if (!expected.ok()) continue;
      ASSERT_TRUE(actual.ok()) << actual.status();
      for (size_t i = 0; i < fetches.size(); ++i)
        ASSERT_TRUE(Matches((*actual)[i], (*expected)[i]));
      ExpectAfterRehearsal(program, inputs, *expected);
      ++compared;
    }
  }
  EXPECT_GT(compared, kGraphs * kCalls * 3 / 4);
}

}  // namespace
}  // namespace tracefn::internal
