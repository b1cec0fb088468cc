#include "tracefn/runtime/exec/program.h"

#include <random>
#include <thread>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/exec/placement.h"
#include "tracefn/runtime/exec/plan.h"
#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {
namespace {

class Planning : public testing::Test, protected GraphBuilder {
 protected:
  using GraphBuilder::Run;
  std::string Const(std::string_view text) { return Constant(Parse(text)); }

  Program Compile(const std::vector<std::string>& fetches, int threads = 1) {
    return {Import(fetches).value(), {.threads = threads}};
  }

  static std::unique_ptr<Workspace> WorkspaceFor(const Program& program, const Shape& shape) {
    return program.NewWorkspace({&shape, 1}).value();
  }

  static Array CallWith(const Program& program, std::string_view input) {
    return CallProgram(program, {Parse(input)}).value()[0];
  }
};

TEST_F(Planning, ReshapesAndShapeArithmeticAreNoSteps) {
  const std::string x = Input(Parse("int32 [[1, 2], [3, 4]]"), Shape::OfRank(2));
  const std::string size = Op("Pack", {Op("Size", {x})});
  const Program program =
      Compile({Op("Reshape", {Op("Neg", {Op("Reshape", {x, size})}), Op("Shape", {x})})});
  const auto workspace = WorkspaceFor(program, {3, 5});
  EXPECT_EQ(workspace->plan().steps.size(), 1);
  EXPECT_EQ(workspace->plan().arena_bytes, 0);
  EXPECT_EQ(workspace->result_shape(0), Shape({3, 5}));
  EXPECT_TRUE(Matches(CallWith(program, "int32 [[1, 2, 3]]"), Parse("int32 [[-1, -2, -3]]")));
}

TEST_F(Planning, AChainWorksInPlace) {
  std::string last = Input(RandomArray(DType::kInt32, {1024}, 1, -9, 9));
  for (int i = 0; i < 10; ++i) last = Op("Neg", {last});
  EXPECT_EQ(WorkspaceFor(Compile({last}), {1024})->plan().arena_bytes, 4096);
  EXPECT_TRUE(PlanAgrees({last}));
}

TEST_F(Planning, AResultMayTakeTheMemoryOfAnInputOnItsLastUse) {
  const std::string x = Input(Parse("int32 [1 2]"));
  const auto in_place = [&](const std::vector<std::string>& fetches) -> bool {
    return ResultsInPlace(WorkspaceFor(Compile(fetches), {2})->plan())[0];
  };
  EXPECT_TRUE(in_place({Op("Neg", {x})}));
  EXPECT_FALSE(in_place({Op("Neg", {x}), Op("Square", {x})}));
  EXPECT_FALSE(in_place({Op("ReverseV2", {x, Const("int32 [0]")})}));
}

TEST_F(Planning, ProductsAndGathersWriteIntoAConcatenation) {
  const std::string x = Input(RandomArray(DType::kFloat32, {13, 8}, 1, -1, 1));
  const std::string product =
      Op("MatMul", {x, Constant(RandomArray(DType::kFloat32, {8, 21}, 2, -1, 1))});
  const std::string picked =
      Op("GatherV2", {x, Constant(RandomArray(DType::kInt32, {13}, 3, 0, 12)), Const("int32 0")});
  const std::string joined = Op("ConcatV2", {picked, x, product, Const("int32 1")});
  EXPECT_EQ(WorkspaceFor(Compile({joined}), {13, 8})->plan().arena_bytes, 0);
  EXPECT_TRUE(PlanAgrees({joined}, {.absolute = 1e-5}));
}

TEST_F(Planning, AnyStepWritesIntoARunOfAConcatenation) {
  const std::string x = Input(Parse("int32 [1 2 3]"));
  const std::string inner = Op("ConcatV2", {Op("Neg", {x}), Op("Square", {x}), Const("int32 0")});
  const std::string outer = Op("ConcatV2", {x, inner, Op("Abs", {x}), Const("int32 0")});
  const Program program = Compile({outer});
  EXPECT_EQ(WorkspaceFor(program, {3})->plan().arena_bytes, 0);
  EXPECT_TRUE(
      Matches(CallWith(program, "int32 [1 -2 3]"), Parse("int32 [1 -2 3 -1 2 -3 1 4 9 1 2 3]")));
}

TEST_F(Planning, RandomConcatenationsGiveWhatTheirOpsDo) {
  std::minstd_rand random(5);
  for (uint32_t round = 0; round < 40; ++round) {
    GraphBuilder graph;
    // Large ones are worth lanes of their own.
    const int64_t size = std::array{1, 3, 16, 130}[round % 4];
    const auto square = [&] {
      return RandomArray(DType::kFloat32, {size, size}, random(), -0.1, 0.1);
    };
    std::vector<std::string> values = {graph.Input(square())};
    const auto any = [&] {
      return values[values.size() - 1 - random() % std::min<size_t>(values.size(), 4)];
    };
    const auto piece = [&] {
      switch (random() % 5) {
        case 0:
          return graph.Op("MatMul", {any(), graph.Constant(square())});
        case 1:
          return graph.Op("GatherV2",
                          {any(),
                           graph.Constant(RandomArray(DType::kInt32, {size}, random(), 0,
                                                      static_cast<double>(size - 1))),
                           graph.Constant(MakeScalar(static_cast<int32_t>(random() % 2)))});
        case 2:
          return graph.Op("Tanh", {any()});
        case 3:
          return values.emplace_back(graph.Op("Softmax", {any()}));
        default:
          return any();
      }
    };
    std::string joined;
    for (int level = 0; level < 5; ++level) {
      const std::string axis = graph.Constant(MakeScalar(static_cast<int32_t>(random() % 2)));
      joined = graph.Op("ConcatV2", {piece(), piece(), piece(), axis});
      const std::string parts =
          graph.Op("Split", {axis, random() % 2 == 0 ? joined : graph.Op("Neg", {joined})},
                   {{"num_split", 3}});
      for (const char* part : {":0", ":1", ":2"}) values.push_back(parts + part);
    }
    EXPECT_TRUE(graph.PlanAgrees({joined, any()}, {.absolute = 1e-5})) << round;
  }
}

TEST_F(Planning, ResultsMayBeInputsConstantsPartsOrRepeats) {
  const std::string x = Input(Parse("string ['a', 'b']"));
  const std::string twice = Op("AddV2", {x, x});
  const std::string part = Op("Unpack", {twice}, {{"num", 2}}) + ":1";
  EXPECT_TRUE(PlanAgrees({x, Const("int32 [7]"), part, twice, twice}));
  EXPECT_NE(Run({x}).value()[0].data(), inputs()[0].data());
}

TEST_F(Planning, StepsAfterADataDependentShapeFollowIt) {
  const std::string x = Input(Parse("int32 [0, 0, 0]"));
  const std::string unique = Op("Unique", {x});
  const std::string column = Op("Reshape", {Op("Neg", {unique}), Const("int32 [-1, 1]")});
  const Program program = Compile({column, Op("Neg", {Op("Sum", {unique, Const("int32 0")})})});

  const auto first = CallProgram(program, {Parse("int32 [4, 5, 4]")}).value();
  const auto second = CallProgram(program, {Parse("int32 [1, 2, 3]")}).value();
  const auto third = CallProgram(program, {Parse("int32 [7, 8, 9]")}).value();
  EXPECT_TRUE(Matches(first[0], Parse("int32 [[-4], [-5]]")));
  EXPECT_TRUE(Matches(first[1], Parse("int32 -9")));
  EXPECT_TRUE(Matches(second[0], Parse("int32 [[-1], [-2], [-3]]")));
  EXPECT_TRUE(Matches(third[1], Parse("int32 -24")));
}

TEST_F(Planning, AShapeGivenAsInputIsReadOnEveryCallAndAfterAnError) {
  const Program program =
      Compile({Op("Reshape", {Const("int32 [1, 2, 3, 4]"), Input(Parse("int32 [1, 4]"))})});
  EXPECT_EQ(CallWith(program, "int32 [1, 4]").shape(), Shape({1, 4}));
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_TRUE(FailsWith(CallProgram(program, {Parse("int32 [3, 3]")}).status(), "node Reshape"));
  }
  EXPECT_TRUE(Matches(CallWith(program, "int32 [2, 2]"), Parse("int32 [[1, 2], [3, 4]]")));
}

TEST_F(Planning, KeepsNoFoldedValueThatNoStepReads) {
  const std::string x = Input(Parse("int32 [1]"), {kUnknown});
  std::string ramp = Op("Range", {Const("int32 0"), Op("Size", {x}), Const("int32 1")});
  for (int i = 0; i < 10; ++i) ramp = Op("Cumsum", {ramp, Const("int32 0")});
  const Program program = Compile({Op("Mul", {x, ramp})});
  size_t bytes = 0;
  const auto workspace = WorkspaceFor(program, {100});
  for (const Buffer& buffer : workspace->plan().buffers) {
    if (buffer.constant) bytes += buffer.constant.bytes();
  }
  EXPECT_EQ(bytes, 400);
  EXPECT_TRUE(Matches(CallWith(program, "int32 [1, 1, 2]"), Parse("int32 [0, 1, 24]")));
}

TEST_F(Planning, SwappingTwoItemsCopiesNoList) {
  const Attrs ints = {{"element_dtype", DType::kInt32}};
  const std::string any = Const("int32 -1");
  const std::string list = Op("TensorListFromTensor", {Input(Parse("int32 [1, 2, 3]")), any});
  const auto get = [&](std::string_view at) {
    return Op("TensorListGetItem", {list, Const(at), any}, ints);
  };
  const std::string half = Op("TensorListSetItem", {list, Const("int32 0"), get("int32 2")});
  const std::string swapped = Op("TensorListSetItem", {half, Const("int32 2"), get("int32 0")});
  const Program program = Compile({Op("TensorListStack", {swapped, any}, ints), get("int32 1")});
  const auto workspace = WorkspaceFor(program, {3});
  const auto changes_in_place = [](const Step& step) {
    return step.node != nullptr && step.node->op().name == "TensorListSetItem" &&
           step.last_uses == 1;
  };
  EXPECT_EQ(std::ranges::count_if(workspace->plan().steps, changes_in_place), 2);
  EXPECT_TRUE(Matches(CallWith(program, "int32 [1, 2, 3]"), Parse("int32 [3, 2, 1]")));
}

TEST_F(Planning, ChecksItsInputs) {
  const Program program = Compile({Input(Parse("int32 [[1, 2]]"), {kUnknown, 2})});
  EXPECT_TRUE(FailsWith(CallProgram(program, {}).status(), "takes 1 inputs"));
  EXPECT_TRUE(FailsWith(CallProgram(program, {Parse("int64 [[1, 2]]")}).status(), "is int64"));
  EXPECT_TRUE(
      FailsWith(CallProgram(program, {Parse("int32 [1]")}).status(), "[?,2], but has shape [1]"));
}

TEST_F(Planning, KeepsABoundedNumberOfPlans) {
  const Program program = Compile({Op("Neg", {Input(Parse("int32 [1]"), {kUnknown})})});
  const auto first = WorkspaceFor(program, {1});
  EXPECT_EQ(&WorkspaceFor(program, {1})->plan(), &first->plan());
  for (size_t i = 0; i < kMaxCachedPlans; ++i) WorkspaceFor(program, {static_cast<int64_t>(i) + 2});
  EXPECT_NE(&WorkspaceFor(program, {1})->plan(), &first->plan());
}

TEST_F(Planning, ManyThreadsShareOneProgram) {
  const std::string x = Input(Parse("int32 [1]"), {kUnknown});
  const Program program = Compile({Op("Sum", {Op("Mul", {x, x}), Const("int32 0")})}, 2);
  std::vector<std::jthread> callers(20);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int32_t call = 0; call < 200; ++call) {
        const std::vector<int32_t> threes(call % 50, 3);
        const auto results = CallProgram(program, {MakeArray<int32_t>({call % 50}, threes)});
        ASSERT_TRUE(Matches(results.value()[0], MakeScalar(call % 50 * 9)));
      }
    });
  }
}

// Large enough for lanes, and full of views, shared values and chances to work in place.
TEST(RandomGraphs, PlansAgreeWithEagerCalls) {
  size_t stages = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    GraphBuilder builder;
    const auto constant = [&](std::string_view text) { return builder.Constant(Parse(text)); };
    const Shape shape = {96, 96};
    std::vector<std::string> values = {builder.Input(RandomArray(DType::kFloat32, shape, seed),
                                                     seed % 2 == 0 ? shape : Shape::OfRank(2))};
    const auto pick = [&] {
      return values[values.size() - 1 - random() % std::min<size_t>(values.size(), 6)];
    };
    for (int i = 0; i < 40; ++i) {
      const std::string a = pick();
      const std::string b = pick();
      switch (random() % 8) {
        case 0:
          values.push_back(builder.Op("Sub", {a, b}));
          break;
        case 1:
          values.push_back(builder.Op("Tanh", {builder.Op("MatMul", {a, b})}));
          break;
        case 2:
          values.push_back(builder.Op("Transpose", {a, constant("int32 [1, 0]")}));
          break;
        case 3:
          values.push_back(builder.Op("Softmax", {a}));
          break;
        case 4:
          values.push_back(builder.Op("Sin", {a}));
          break;
        case 5: {
          const std::string halves =
              builder.Op("Split", {constant("int32 0"), a}, {{"num_split", 2}});
          values.push_back(
              builder.Op("ConcatV2", {builder.Op("Neg", {halves + ":1"}),
                                      builder.Op("Abs", {halves}), constant("int32 0")}));
          break;
        }
        case 6:
          values.push_back(builder.Op("Mul", {a, builder.Op("Unpack", {b}, {{"num", 96}})}));
          break;
        default:
          values.push_back(builder.Op("Reshape", {a, builder.Op("Shape", {b})}));
      }
    }
    const std::vector<std::string> fetches = {values.back(), pick(),
                                              values[random() % values.size()]};
    const std::vector<Array> expected = builder.Interpret(fetches).value();
    for (const int threads : {1, 2, 3}) {
      const Program program(builder.Import(fetches).value(), {threads, {.exact = true}});
      stages += program.NewWorkspace({&shape, 1}).value()->plan().stages.size();
      const std::vector<Array> actual = CallProgram(program, builder.inputs()).value();
      for (size_t i = 0; i < fetches.size(); ++i) {
        ASSERT_TRUE(Matches(actual[i], expected[i])) << "seed " << seed << ", threads " << threads;
      }
    }
  }
  EXPECT_GT(stages, 10);
}

}  // namespace
}  // namespace tracefn::internal
