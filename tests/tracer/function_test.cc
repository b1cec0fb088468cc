#include <array>
#include <map>

#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

struct Batch {
  Tensor images, labels;
  int scale = 1;
  TRACEFN_STRUCT(images, labels, scale);
};

TEST(Structures, PassInAndOut) {
  using Nest = std::tuple<std::pair<Tensor, Tensor>, std::array<Tensor, 2>,
                          std::map<std::string, std::vector<Tensor>>, std::optional<Tensor>>;
  const auto f = function([](Nest nest) {
    auto& [pair, array, map, optional] = nest;
    std::swap(pair.first, array[1]);
    map["sum"] = {map["a"][0] + map["a"][1]};
    if (optional) optional = -*optional;
    return nest;
  });
  for (int i : {0, 10}) {
    const auto t = [&](int n) { return constant(i + n); };
    const auto [pair, array, map, optional] =
        f({{t(1), t(2)}, {t(3), t(4)}, {{"a", {t(5), t(6)}}}, t(7)});
    std::vector<int> got;
    for (const Tensor& x :
         {pair.first, pair.second, array[0], array[1], map.at("sum")[0], *optional}) {
      got.push_back(x.item<int>());
    }
    EXPECT_THAT(got, ElementsAre(i + 4, i + 2, i + 3, i + 1, 2 * i + 11, -i - 7));
  }
  EXPECT_EQ(f.trace_count(), 1);
}

TEST(Structures, AStructKeysOnItsMembers) {
  const auto f = function(
      [](const Batch& batch) {
        return Batch{batch.images * batch.scale, batch.labels, -batch.scale};
      },
      {.name = "f", .args = {"batch"}});
  EXPECT_EQ(f({constant(2), {}, 3}).images.item<int>(), 6);
  const Batch result = f({constant(5), {}, 3});
  EXPECT_EQ(result.images.item<int>(), 15);
  EXPECT_FALSE(result.labels.has_value());
  EXPECT_EQ(result.scale, -3);
  EXPECT_EQ(f.pretty_printed_concrete_signatures(), R"(f(batch)
  Args:
    batch: {images=<1>, labels=None, scale=3}
      <1>: int32 Tensor, shape=()
  Returns:
    {images=<1>, labels=None, scale=-3}
      <1>: int32 Tensor, shape=())");
  EXPECT_EQ(f({constant(5), {}, 4}).images.item<int>(), 20);
}

TEST(Structures, MayHaveManyLeaves) {
  const auto f = function([](std::vector<Tensor> x) { return std::vector(x.rbegin(), x.rend()); });
  std::vector<Tensor> inputs;
  for (int i = 0; i < 300; ++i) inputs.push_back(constant(i));
  f(inputs);
  const std::vector<Tensor> reversed = f(inputs);
  for (int i = 0; i < 300; ++i) EXPECT_EQ(reversed[i].item<int>(), 299 - i);
}

TEST(Results, NumbersAndStringsBecomeTensorsAndNoneStaysNone) {
  const auto [number, text, nothing] =
      function([] { return std::tuple(1.5F, "a", std::optional<int>()); })();
  EXPECT_EQ(number.item<float>(), 1.5);
  EXPECT_EQ(text.item<std::string>(), "a");
  EXPECT_FALSE(nothing.has_value());
}

TEST(Results, NeverBorrow) {
  std::vector<float> memory = {1};
  const auto f = function([](Tensor x) { return x; });
  const Tensor traced = f(borrow(memory));
  const RunEagerly eagerly;
  const Tensor eager = f(borrow(memory));
  memory[0] = 2;
  EXPECT_EQ(traced.item<float>(), 1);
  EXPECT_EQ(eager.item<float>(), 1);
}

TEST(Function, IsAValueWhoseCopiesShareTraces) {
  Function<Tensor(Tensor, bool)> member;
  EXPECT_FALSE(member.has_value());
  EXPECT_THAT([&] { member(1, true); }, Raises<ValueError>("no value"));
  const auto f = function(
      [step = std::make_unique<int>(2)](const Tensor& x, bool up) { return up ? x + *step : x; });
  member = f;
  EXPECT_EQ(member(1, true).item<int>(), 3);
  EXPECT_EQ(f.trace_count(), 1);
  EXPECT_EQ(function(f)(1, false).item<int>(), 1);
}

TEST(Function, TakesTheSoleOutputOfAConcreteFunctionForATensor) {
  const auto f = function([](const Tensor& x) { return x + 1; });
  EXPECT_EQ(f(f.get_concrete_function(0)(1)).item<int>(), 3);
}

TEST(Function, RefusesWrongOptions) {
  EXPECT_THAT([] { function([] {}, {.threads = -1}); }, Raises<ValueError>(".threads"));
  EXPECT_THAT(function([] {}, {.args = {"x"}}),
              Raises<ValueError>("0 parameters, but .args names 1"));
}

TEST(Function, ExactEqualsEagerBitForBitOnAnyThreads) {
  const Tensor x = random::normal({70, 300});
  const Tensor w = random::normal({300, 200});
  const auto body = [&](const Tensor& input) { return nn::relu(matmul(input, w) * 0.3 + 1); };
  const std::vector<float> expected = Floats(body(x));
  for (int threads : {1, 3}) {
    EXPECT_EQ(Floats(function(body, {.threads = threads, .exact = true})(x)), expected);
  }
}

TEST(Captures, FreezeAtTraceTime) {
  for (int size : {1, 200}) {
    int number = 1;
    Tensor tensor = constant(10, {size});
    std::vector<int> memory(size, 100);
    const Tensor borrowed = borrow(memory);
    const auto f = function([&] { return reduce_max(tensor + borrowed) + number; });
    f.get_concrete_function();
    number = 2;
    tensor = constant(20, {size});
    memory[0] = 200;
    EXPECT_EQ(f().item<int>(), 111);
  }
}

TEST(Captures, BorrowedMemoryMayChangeWithinATrace) {
  std::vector<int> memory = {0};
  const Tensor borrowed = borrow(memory);
  const auto f = function([&](Tensor sum) {
    for (memory[0] = 1; memory[0] <= 3; ++memory[0]) sum = sum + borrowed;
    return sum;
  });
  EXPECT_EQ(f(0).item<int>(), 6);
}

TEST(Nested, TracesOnceAndMayCaptureLargeTensors) {
  const Tensor weights = constant(2.0F, {200});
  const auto inner = function([&](const Tensor& x) { return std::pair(x * weights, -x); });
  const auto outer =
      function([&](const Tensor& x) { return inner(inner(x).second).first + weights; });
  EXPECT_EQ(Floats(outer(3.0F)), std::vector<float>(200, -4));
  EXPECT_EQ(Floats(inner(1.0F).first), std::vector<float>(200, 2));
  EXPECT_EQ(inner.trace_count(), 1);
}

TEST(Nested, TakesOpenDimensionsPlainDataAndConcreteFunctions) {
  const auto inner = function([](const Tensor& x, const Tensor& y) { return x * y; });
  const ConcreteFunction concrete = inner.get_concrete_function(TensorSpec({none}), 1.0F);
  const auto outer = function([&](const Tensor& x) { return concrete(inner(x, 2.0F), 3); },
                              {.input_signature = {TensorSpec({none})}});
  EXPECT_THAT(Floats(outer({1, 2})), ElementsAre(6, 12));
  EXPECT_THAT(Floats(outer({5})), ElementsAre(30));
  EXPECT_EQ(inner.trace_count(), 1);
}

TEST(Nested, CapturesSymbolsOfAnyEnclosingTrace) {
  const auto outer = function([](const Tensor& x) {
    const Tensor doubled = x * 2;
    const auto middle =
        function([&](const Tensor& y) { return function([&] { return doubled + y; })() + x; });
    return middle(1) * middle(x);
  });
  EXPECT_EQ(outer(2).item<int>(), 7 * 8);
  EXPECT_EQ(outer(3).item<int>(), 10 * 12);
}

TEST(Nested, ACapturedSymbolEndsWithItsTrace) {
  Tensor symbol;
  const auto inner = function([&] { return symbol + 1; });
  const auto outer = function([&](const Tensor& x) { return symbol = x, inner(); });
  EXPECT_EQ(outer(1).item<int>(), 2);
  EXPECT_THAT([&] { outer({1, 2}); }, Raises<TypeError>("out of scope"));
  EXPECT_THAT(inner, Raises<TypeError>("out of scope"));
}

TEST(Recursion, MustEndOnAValue) {
  Function<Tensor(Tensor, int)> power;
  power = function(
      [&](const Tensor& x, int n) { return n == 1 ? x : x * power(x, n == 0 ? 0 : n - 1); });
  EXPECT_EQ(power(2, 5).item<int>(), 32);
  EXPECT_THAT([&] { power(2, 0); }, Raises<RecursionError>("calls itself"));
  EXPECT_THAT([&] { power(2, -1); }, Raises<RecursionError>("100 unfinished traces"));
  EXPECT_EQ(power(2, 100).item<int>(), 0) << "it wraps";
}

TEST(Symbols, HaveNoValue) {
  function([](const Tensor& x, const Tensor& any) {
    const Tensor sum = x + 1;
    EXPECT_EQ(to_string(sum), "Tensor(\"add:0\", shape=(), dtype=int32)");
    EXPECT_EQ(to_string(any), "Tensor(\"args_1:0\", dtype=float32)");
    EXPECT_THAT([&] { sum.item<int>(); }, Raises<OperatorNotAllowedInGraphError>("'add:0'"));
    EXPECT_THAT([&] { constant(sum); }, Raises<TypeError>("symbolic"));
  }).get_concrete_function(1, TensorSpec(none));
}

TEST(Symbols, FailAtTheNextUseOnceLeaked) {
  Tensor leaked;
  const int line = __LINE__ + 1;
  function([&](const Tensor& x) { leaked = x + 1; })(1);
  const auto out_of_scope =
      Raises<TypeError>(fmt::format("<tf.Tensor 'add:0' shape=() dtype=int32> is out of scope and "
                                    "cannot be used here. It was made at {}:{}.",
                                    __FILE__, line));
  EXPECT_THAT([&] { leaked * 2; }, out_of_scope);
  EXPECT_THAT(function([&] { return leaked * 2; }), out_of_scope);
  EXPECT_THAT(function([&] { return leaked; }), out_of_scope);
  EXPECT_THAT([&] { function([](const Tensor&) {})(leaked); }, out_of_scope);
}

TEST(ConcreteFunction, BindsArgumentsWithoutTensors) {
  const ConcreteFunction f =
      function([](int64_t n, const Tensor& x) { return x * n; }, {.name = "f", .args = {"n", "x"}})
          .get_concrete_function(2, TensorSpec({2}));
  EXPECT_THAT(Floats(f(Ones({2}))), ElementsAre(2, 2));
  EXPECT_THAT(Floats(f(2, std::vector{1, 2})), ElementsAre(2, 4));
  EXPECT_THAT([&] { f(3, Ones({2})); },
              Raises<TypeError>("f was traced with n = 2, but was called with 3"));
  EXPECT_THAT([&] { f(Ones({3})); }, Raises<TypeError>("shape=(3,)"));
  EXPECT_THAT([&] { f(constant({1, 2})); }, Raises<TypeError>("input 'x' of f"));
  EXPECT_THAT(f, Raises<TypeError>("takes 1 tensors ('x'), but got 0"));
  EXPECT_THAT(ConcreteFunction(), Raises<ValueError>("no value"));
}

TEST(ConcreteFunction, TakesTensorsByPositionNameOrStructure) {
  const auto body = [](const std::vector<Tensor>& x, const std::optional<Tensor>& y) {
    return std::map<std::string, Tensor>{{"sum", x[0] + x[1]}, {"difference", x[0] - *y}};
  };
  const TensorSpec spec({}, int32);
  const ConcreteFunction f =
      function(body, {.args = {"x", "y"}})
          .get_concrete_function(std::vector{spec, spec}, std::optional(spec));
  EXPECT_THAT(f.outputs(),
              ElementsAre(TensorSpec({}, int32, "difference"), TensorSpec({}, int32, "sum")));
  const Tensor a = constant(5), b = constant(3), c = constant(1);
  for (const Outputs& outputs :
       {f(a, b, c), f(std::vector{a, b}, c), f.call_flat({a, b, c}),
        f({{"y", 1}, {"x", a}, {"x_1", b}}),
        f(std::map<std::string, Tensor>{{"x", a}, {"x_1", b}, {"y", c}})}) {
    EXPECT_EQ(outputs["sum"].item<int>(), 8);
    EXPECT_EQ(outputs[0].item<int>(), 4);
  }
  EXPECT_THAT([&] { f({{"z", a}}); },
              Raises<TypeError>("no input 'z'; its inputs are 'x', 'x_1', 'y'"));
  EXPECT_THAT([&] { f({{"x", a}}); }, Raises<TypeError>("missing its inputs 'x_1', 'y'"));
  EXPECT_THAT([&] { f({{"x", a}, {"x", a}}); }, Raises<TypeError>("twice"));
  EXPECT_THAT([&] { f(std::vector{a}, c); }, Raises<TypeError>("was traced with x = ["));
  EXPECT_THAT([&] { f.call_flat({a}); }, Raises<TypeError>("takes 3 tensors"));
}

TEST(ConcreteFunction, TakesAMapThatIsItsArgument) {
  const std::map<std::string, Tensor> features = {{"a", constant(2)}};
  const auto f = function([](auto map) { return -map.at("a"); }).get_concrete_function(features);
  EXPECT_EQ(f(features)["output_0"].item<int>(), -2);
}

}  // namespace
}  // namespace tracefn::test
