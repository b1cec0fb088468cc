#include <array>
#include <map>
#include <thread>

#include "tracefn/ops/registry.h"
#include "tracefn/tests/tracer/helpers.h"
#include "tracefn/tracer/internal/from_graph.h"

namespace tracefn::test {
namespace {

struct SumAndProduct {
  Tensor sum, product;
  TRACEFN_STRUCT(sum, product);
};

ConcreteFunction Arithmetic(const TensorShape& shape) {
  return function([](const Tensor& a, const Tensor& b) { return SumAndProduct{a + b, a * b}; },
                  {.args = {"a", "b"}})
      .get_concrete_function(TensorSpec(shape), TensorSpec(shape));
}

auto Fails(ErrorCode code, const std::string& text) {
  return testing::AllOf(testing::Property(&Status::code, code),
                        testing::Property(&Status::message, HasSubstr(text)));
}

template <typename T>
concept BindsOutput = requires(Runner runner, T elements) { runner.bind_output(elements); };
static_assert(BindsOutput<std::span<float>> && BindsOutput<std::span<int, 3>>);
static_assert(!BindsOutput<std::span<const float>>);
static_assert(noexcept(std::declval<Runner&>().run()));

TEST(Runner, ReadsAndWritesBoundMemoryInEachRun) {
  std::array<float, 2> a = {1, 2}, sum = {};
  Runner runner(Arithmetic({2}));
  runner.bind_input("a", borrow(a));
  runner.bind_input("b", constant({10.0F, 20.0F}));
  runner.bind_output("sum", std::span(sum));
  ASSERT_TRUE(runner.run().ok());
  EXPECT_THAT(sum, ElementsAre(11, 22));
  const Tensor first_product = runner.output("product");

  a[0] = 5;
  Runner moved = std::move(runner);
  ASSERT_TRUE(moved.run().ok());
  EXPECT_THAT(a, ElementsAre(5, 2));
  EXPECT_THAT(Floats(moved.output("sum")), ElementsAre(15, 22));
  EXPECT_THAT(Floats(moved.output("product")), ElementsAre(50, 40));
  EXPECT_THAT(Floats(first_product), ElementsAre(10, 40));
}

TEST(Runner, FollowsOpenDimensions) {
  std::array<float, 3> sum = {};
  Runner runner(Arithmetic({none}));
  runner.bind_output("sum", std::span(sum));
  runner.bind_input("b", Ones({1}));
  for (int size : {2, 0, 4, 3}) {
    runner.bind_input("a", constant(static_cast<float>(size), {size}));
    if (size > 3) {
      EXPECT_THAT(runner.run(),
                  Fails(ErrorCode::kInvalidArgument, "(4,) has 4 elements, but its memory has 3"));
      continue;
    }
    ASSERT_TRUE(runner.run().ok());
    EXPECT_EQ(runner.output_shape("sum"), TensorShape({size}));
    EXPECT_EQ(Floats(runner.output("product")), std::vector<float>(size, size));
  }
  EXPECT_THAT(sum, ElementsAre(4, 4, 4));
}

TEST(Runner, GivesOutputsWhoseShapeDependsOnTheData) {
  std::array<bool, 3> mask = {true, false, true};
  Runner runner(function([](const Tensor& x) {
                  return raw_op("Where", {x});
                }).get_concrete_function(borrow(mask)));
  runner.bind_input(borrow(mask));
  ASSERT_TRUE(runner.run().ok());
  const Tensor first = runner.output();

  std::array<int64_t, 2> positions = {-1, -1};
  runner.bind_output(std::span(positions));
  mask[0] = false;
  ASSERT_TRUE(runner.run().ok());
  EXPECT_EQ(runner.output_shape(), TensorShape({1, 1}));
  EXPECT_THAT(positions, ElementsAre(2, -1));
  EXPECT_THAT(first.to_vector<int64_t>(), ElementsAre(0, 2));
  mask.fill(true);
  EXPECT_THAT(runner.run(), Fails(ErrorCode::kInvalidArgument, "its memory has 2"));
}

TEST(Runner, GivesStringsConstantsAndItsOwnInputs) {
  const auto f = function([](const Tensor& x) { return std::tuple(x + "!", x, x, 7); });
  Runner runner(f.get_concrete_function("a"));
  std::array<std::string, 1> text;
  runner.bind_input(constant("hi"));
  runner.bind_output("output_0", std::span(text));
  ASSERT_TRUE(runner.run().ok());
  EXPECT_EQ(text[0], "hi!");
  EXPECT_EQ(runner.output("output_1").item<std::string>(), "hi");
  EXPECT_EQ(runner.output("output_2").item<std::string>(), "hi");
  EXPECT_EQ(runner.output("output_3").item<int>(), 7);
}

TEST(Runner, RefusesWrongBindings) {
  Runner runner(Arithmetic({2}));
  std::array<float, 3> floats = {};
  std::array<int, 2> ints = {};
  EXPECT_THAT([&] { runner.bind_input("c", Ones({2})); }, Raises<KeyError>("'a', 'b'"));
  EXPECT_THAT([&] { runner.bind_input(Ones({2})); }, Raises<ValueError>("sole input"));
  EXPECT_THAT([&] { runner.bind_input("a", Ones({3})); }, Raises<TypeError>("shape=(3,)"));
  EXPECT_THAT([&] { runner.bind_input("a", borrow(ints)); }, Raises<TypeError>("tf.int32"));
  EXPECT_THAT([&] { runner.bind_input("a", {}); }, Raises<ValueError>("no value"));
  EXPECT_THAT([&] { runner.bind_output("sum", std::span(ints)); }, Raises<TypeError>("int32"));
  EXPECT_THAT([&] { runner.bind_output("sum", std::span(floats)); },
              Raises<ValueError>("memory has 3"));
  runner.bind_input("a", Ones({2}));
  EXPECT_THAT(runner.run(), Fails(ErrorCode::kFailedPrecondition, "input 'b' is not bound"));
  EXPECT_THAT([&] { runner.output("sum"); }, Raises<FailedPreconditionError>("run()"));
}

TEST(Runner, RefusesOutputsThatOverlap) {
  std::array<float, 6> memory = {1, 2};
  const auto at = [&](int start) { return std::span(memory).subspan(start, 2); };
  Runner runner(Arithmetic({2}));
  runner.bind_input("a", borrow(at(0)));
  runner.bind_input("b", borrow(at(0)));
  runner.bind_output("sum", at(1));
  EXPECT_THAT(runner.run(),
              Fails(ErrorCode::kInvalidArgument, "output 'sum' overlaps that of input 'a'"));
  runner.bind_output("sum", at(2));
  runner.bind_output("product", at(3));
  EXPECT_THAT(runner.run(), Fails(ErrorCode::kInvalidArgument, "overlaps that of output 'sum'"));
  runner.bind_output("product", at(4));
  ASSERT_TRUE(runner.run().ok());
  EXPECT_THAT(memory, ElementsAre(1, 2, 2, 4, 1, 4));
}

TEST(Runner, ReportsAFailedOpAndRunsAgain) {
  int index[] = {3};
  const int line = __LINE__ + 1;
  const auto f = function([](const Tensor& i) { return gather({5, 6}, i); });
  Runner runner(f.get_concrete_function(borrow(index)));
  runner.bind_input(borrow(index));
  EXPECT_THAT(runner.run(), Fails(ErrorCode::kInvalidArgument, LineText(line)));
  index[0] = 1;
  ASSERT_TRUE(runner.run().ok());
  EXPECT_EQ(runner.output().item<int>(), 6);
}

TEST(Runner, TurnsAnExceptionIntoAStatus) {
  struct Refusing : std::streambuf {
  } buffer;
  std::ostream stream(&buffer);
  stream.exceptions(std::ios::badbit);
  Runner runner(function([] { print("a"); }).get_concrete_function());
  std::ostream* former = internal::SetPrintStream(&stream);
  EXPECT_EQ(runner.run().code(), ErrorCode::kUnknown);
  internal::SetPrintStream(former);
}

TEST(FunctionFromGraph, IsAConcreteFunctionLikeAnyOther) {
  const internal::SourceGraph source = {
      .nodes = {{"x", "Placeholder", {}, {{"dtype", int32}}}, {"y", "Neg", {"x"}}}, .library = {}};
  const internal::Feed feed = {"x", int32, {internal::kUnknown}};
  const ConcreteFunction f =
      internal::FunctionFromGraph(source, {{feed}, {"y:0"}}, internal::AllOps(), {});
  EXPECT_THAT(f({{"x", {1, 2}}})["y:0"].to_vector<int>(), ElementsAre(-1, -2));
  EXPECT_THAT(f.pretty_printed_signature(), HasSubstr("x: int32 Tensor, shape=(None,)"));
  Runner runner(f);
  runner.bind_input(constant({3}));
  ASSERT_TRUE(runner.run().ok());
  EXPECT_EQ(runner.output().item<int>(), -3);
  EXPECT_THROW(internal::FunctionFromGraph(source, {{feed}, {"z"}}, internal::AllOps(), {}),
               OpError);
}

TEST(SharedVariable, RunnersOnManyThreadsLoseNoUpdateAndSeeNoHalfOfOne) {
  const Variable total(zeros({1000}));
  const ConcreteFunction add =
      function([&] { return total.assign_add(Ones({1000})).read_value(); }).get_concrete_function();
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      Runner runner(add);
      std::vector<float> seen(1000);
      runner.bind_output(std::span(seen));
      runner.prepare();
      for (int i = 0; i < 2000; ++i) {
        ASSERT_TRUE(runner.run().ok());
        ASSERT_EQ(seen.front(), seen.back());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(Floats(total), testing::Each(8000));
}

TEST(Prepare, RunsNoEffectAndLeavesTheBoundMemoryAlone) {
  const Variable count(0);
  const auto f = function([&](const Tensor& x) {
    print("called");
    assert_equal(x, 3.0F);
    // In a rehearsal, which assigns nothing, this would never end.
    while_loop([&] { return count < 5; }, [&] { count.assign_add(1); });
    return x + random::uniform({});
  });
  const Printed printed;
  Runner runner(f.get_concrete_function(3.0F));
  std::array<float, 1> output = {-1};
  runner.bind_input(constant(3.0F));
  runner.bind_output(std::span(output));
  random::set_seed(1);
  const float first_draw = random::uniform({}).item<float>();
  random::set_seed(1);

  runner.prepare();
  EXPECT_EQ(printed.text(), "");
  EXPECT_EQ(count.read_value().item<int>(), 0);
  EXPECT_EQ(output[0], -1);
  ASSERT_TRUE(runner.run().ok());
  EXPECT_EQ(printed.text(), "called\n");
  EXPECT_EQ(count.read_value().item<int>(), 5);
  EXPECT_EQ(output[0], 3 + first_draw);
  random::set_seed(std::nullopt);
}

TEST(Prepare, ThrowsForBindingsButNotForWhatZerosWouldDo) {
  const auto f = function([](const Tensor& n) {
    const Tensor few = range(12 / cast(n, float32));
    const Tensor many = zeros(reshape(2'000'000'000 - n * 499'999'999, {1}));
    return concat({few, gather(many, range(n))}, 0);
  });
  Runner runner(f.get_concrete_function(constant(4)));
  EXPECT_THAT([&] { runner.prepare(); }, Raises<FailedPreconditionError>("is not bound"));
  runner.bind_input(constant(4));
  for (int round = 0; round < 2; ++round) {
    runner.prepare();
    EXPECT_THROW(runner.output(), FailedPreconditionError);
    ASSERT_TRUE(runner.run().ok());
    EXPECT_THAT(Floats(runner.output()), ElementsAre(0, 1, 2, 0, 0, 0, 0));
  }
}

}  // namespace
}  // namespace tracefn::test
