#include <cmath>
#include <map>
#include <unordered_map>

#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

Tensor Twice(const Tensor& x) { return x + x; }

TensorShape TracedShape(const ConcreteFunction& function) { return function.inputs()[0].shape(); }

TEST(CacheKey, TheReferenceExample) {
  const auto outer = function(
      [](auto x) {
        Tensor input;
        if constexpr (std::is_same_v<decltype(x), Tensor>) {
          input = x;
        } else {
          input = constant(x);
        }
        return matmul(input, constant({{2.0F}, {3.0F}})) + 4.0F;
      },
      {.name = "outer_function", .args = {"x"}});
  EXPECT_THAT(Floats(outer(constant({{1.0F, 2.0F}}))), ElementsAre(12));
  EXPECT_THAT(Floats(outer(constant({{1.0F, 2.0F}, {3.0F, 4.0F}, {5.0F, 6.0F}}))),
              ElementsAre(12, 22, 32));
  const std::vector<std::vector<float>> list = {{11, 22}, {3, 4}, {5, 6}};
  EXPECT_THAT(Floats(outer(constant(list))), ElementsAre(92, 22, 32));
  EXPECT_EQ(outer.trace_count(), 2);
  EXPECT_THAT(Floats(outer(list)), ElementsAre(92, 22, 32));
  EXPECT_EQ(outer.pretty_printed_concrete_signatures(), R"(outer_function(x)
  Args:
    x: float32 Tensor, shape=(1, 2)
  Returns:
    float32 Tensor, shape=(1, 1)

outer_function(x)
  Args:
    x: float32 Tensor, shape=(3, 2)
  Returns:
    float32 Tensor, shape=(3, 1)

outer_function(x=[[11.0, 22.0], [3.0, 4.0], [5.0, 6.0]])
  Returns:
    float32 Tensor, shape=(3, 1))");
}

TEST(CacheKey, PlainDataForATensorParameterCausesNoRetrace) {
  const auto f = function(Twice);
  EXPECT_EQ(f(1.0F).item<float>(), 2);
  EXPECT_EQ(f(2.0F).item<float>(), 4);
  EXPECT_EQ(f(constant(3.0F)).item<float>(), 6);
  EXPECT_EQ(f.trace_count(), 1);
  EXPECT_EQ(f(1).item<int>(), 2);
  EXPECT_THAT(Floats(f({1.0F, 2.0F})), ElementsAre(2, 4));
  EXPECT_THAT(Floats(f(std::vector{3.0F, 4.0F})), ElementsAre(6, 8));
  EXPECT_EQ(f.trace_count(), 3);
}

TEST(CacheKey, ValuesKeyOnTypeAndBits) {
  const auto f = function([](auto value) { return value; });
  EXPECT_EQ(f(1).dtype(), int32);
  EXPECT_EQ(f(1.0F).dtype(), float32);
  EXPECT_EQ(f(true).dtype(), bool_);
  EXPECT_FALSE(std::signbit(f(0.0).item<double>()));
  EXPECT_TRUE(std::signbit(f(-0.0).item<double>()));
  EXPECT_EQ(f.trace_count(), 5);
  for (int i = 0; i < 2; ++i) {
    f(NAN);
    f(std::nullopt);
  }
  EXPECT_EQ(f.trace_count(), 7);
}

TEST(CacheKey, StringsKeyOnContent) {
  const auto f = function([](auto text) { return text; });
  char buffer[] = "one";
  EXPECT_EQ(f(buffer).item<std::string>(), "one");
  buffer[0] = 'O';
  EXPECT_EQ(f(buffer).item<std::string>(), "One");
  f(std::string("one"));
  f(std::string_view("One!", 3));
  EXPECT_EQ(f.trace_count(), 2);
  const auto declared = function([](const char* text) { return constant(text); });
  EXPECT_EQ(declared(buffer).item<std::string>(), "One");
  EXPECT_THAT([&] { declared(nullptr); }, Raises<ValueError>("null"));
}

struct Point {
  int x = 0;
  bool operator==(const Point&) const = default;
};
struct Opaque {};
enum class Mode { kFast, kSlow };

}  // namespace
}  // namespace tracefn::test

template <>
struct std::hash<tracefn::test::Point> {
  size_t operator()(const tracefn::test::Point& point) const { return point.x; }
};

namespace tracefn::test {
namespace {

TEST(CacheKey, OtherHashableTypesKeyOnAnOwnedCopy) {
  const auto f = function([](const Point& point, Mode, DType dtype,
                             const TensorShape& shape) { return constant(point.x, shape, dtype); },
                          {.name = "f", .args = {"p", "m", "d", "s"}});
  Point point = {1};
  f(point, Mode::kSlow, int8, {2});
  EXPECT_THAT(f.pretty_printed_concrete_signatures(),
              HasSubstr("f(p=<object>, m=1, d=int8, s=(2,))"));
  point.x = 2;
  EXPECT_EQ(f(point, Mode::kSlow, int8, {2}).to_vector<int8_t>()[0], 2);
  f({1}, Mode::kSlow, int8, {2});
  EXPECT_EQ(f.trace_count(), 2);
  f({1}, Mode::kFast, int8, {2});
  EXPECT_EQ(f.trace_count(), 3);
}

template <typename T>
concept IsParameter = requires(void (*f)(T)) { function(f); };
template <typename T>
concept IsArgument = requires(GenericFunction<std::identity> f, T value) { f(value); };
static_assert(IsParameter<const std::vector<Tensor>&> && IsArgument<std::vector<Tensor>>);
static_assert(!IsParameter<float*> && !IsArgument<float*> && !IsParameter<std::vector<int*>>);
static_assert(!IsParameter<std::span<const float>> && !IsArgument<std::span<const float>>);
static_assert(!IsParameter<std::shared_ptr<int>> && !IsParameter<std::wstring_view>);
static_assert(!IsParameter<Opaque> && !IsArgument<Opaque>);
static_assert(!IsParameter<Tensor&>, "a change to it would not reach the caller");

TEST(CacheKey, StructuresKeyOnKindLengthAndLeaves) {
  const auto f = function([](auto) {});
  const Tensor x = Ones({2});
  for (int i = 0; i < 2; ++i) {
    f(std::vector{x, x});
    f(std::tuple(x, x));
    f(std::vector{x, x, x});
    f(std::vector{x, Ones({3})});
    f(std::map<std::string, Tensor>{{"a", x}});
    f(std::map<std::string, Tensor>{{"b", x}});
    f(std::vector<std::vector<int>>{{1}, {}});
    f(std::vector<std::vector<int>>{{}, {1}});
    f(std::optional<Tensor>());
    f(std::optional(x));
    f(x);
  }
  EXPECT_EQ(f.trace_count(), 11);
}

TEST(CacheKey, TheOrderOfAMapDoesNotCount) {
  using Map = std::unordered_map<std::string, Tensor>;
  const auto f = function([](const Map& map) { return map.at("a") - map.at("b"); });
  EXPECT_EQ(f({{"a", constant(5)}, {"b", constant(3)}}).item<int>(), 2);
  EXPECT_EQ(f({{"b", constant(1)}, {"a", constant(7)}}).item<int>(), 6);
  EXPECT_EQ(f.trace_count(), 1);
}

TEST(CacheKey, AGivenSignatureOverridesTheParameters) {
  const Function<Tensor(Tensor, Tensor)> live =
      function<Tensor(Tensor, Tensor)>([](auto x, auto n) { return x * n; });
  const auto by_value = function([](Tensor x, auto n) { return x * n; });
  for (int n : {2, 3}) {
    EXPECT_EQ(live(5, n).item<int>(), 5 * n);
    EXPECT_EQ(by_value(constant(5), n).item<int>(), 5 * n);
  }
  EXPECT_EQ(live.trace_count(), 1);
  EXPECT_EQ(by_value.trace_count(), 2);
}

TEST(CacheKey, LooksUpBySubtype) {
  const auto f = function([](const Tensor& x) { return to_string(x.shape()); });
  const auto traced_for = [&](const TensorShape& shape) {
    return f(Ones(shape)).item<std::string>();
  };
  f(Ones({1, 2}));
  f.get_concrete_function(TensorSpec({none, 2}));
  f.get_concrete_function(TensorSpec({4, none}));
  EXPECT_EQ(traced_for({4, 3}), "(4, None)");
  EXPECT_EQ(traced_for({4, 2}), "(None, 2)") << "the older of two unrelated matches";
  EXPECT_EQ(traced_for({1, 2}), "(1, 2)") << "the earlier exact trace";
  EXPECT_EQ(TracedShape(f.get_concrete_function(TensorSpec({3, 2}))), TensorShape({none, 2}));
  EXPECT_EQ(f.trace_count(), 3);
}

TEST(InputSignature, MakesOneTraceAndConvertsPlainData) {
  const auto f = function(Twice, {.input_signature = {TensorSpec({none, 2})}});
  EXPECT_EQ(f(Ones({3, 2})).shape(), TensorShape({3, 2}));
  EXPECT_EQ(f(Ones({0, 2})).shape(), TensorShape({0, 2}));
  EXPECT_THAT(Floats(f({{1, 2}})), ElementsAre(2, 4));
  EXPECT_EQ(TracedShape(f.get_concrete_function()), TensorShape({none, 2}));
  EXPECT_EQ(f.trace_count(), 1);
  const auto wrong_shape = Raises<TypeError>(
      "Can not cast TensorSpec(shape=(1, 3), dtype=tf.float32, name=None) to "
      "TensorSpec(shape=(None, 2), dtype=tf.float32, name=None)");
  EXPECT_THAT([&] { f(Ones({1, 3})); }, wrong_shape);
  EXPECT_THAT([&] { f(constant({{1, 2}})); }, Raises<TypeError>("dtype=tf.int32"));
  const RunEagerly eagerly;
  EXPECT_THAT([&] { f(Ones({1, 3})); }, wrong_shape);
}

TEST(InputSignature, NeedsASpecForEachTensor) {
  const auto f = function([](const std::vector<Tensor>& x, int n) { return x[0] * n; },
                          {.input_signature = {TensorSpec(none), TensorSpec(none)}});
  EXPECT_EQ(f({Ones({}), Ones({2})}, 3).item<float>(), 3);
  EXPECT_THAT([&] { f({Ones({})}, 3); }, Raises<TypeError>("2 specs, but the arguments have 1"));
  EXPECT_THAT([] { function(Twice).get_concrete_function(); },
              Raises<TypeError>("needs arguments"));
}

TEST(ReduceRetracing, TracesTheCommonSupertype) {
  std::vector<std::string> traced;
  const auto f =
      function([&](const Tensor& x,
                   int n) { traced.push_back(fmt::format("{} {} {}", x.dtype(), x.shape(), n)); },
               {.reduce_retracing = true});
  for (const auto& shape : std::vector<TensorShape>{{1, 2}, {3, 2}, {5, 2}, {5, 3}, {4}})
    f(Ones(shape), 0);
  f(Ones({4}), 1);
  f(constant({1}), 0);
  EXPECT_THAT(traced,
              ElementsAre("float32 (1, 2) 0", "float32 (None, 2) 0", "float32 (None, None) 0",
                          "float32 <unknown> 0", "float32 (4,) 1", "int32 (1,) 0"));
}

TEST(Cache, KeepsHundredsOfTracesByDefault) {
  const auto f = function(Twice);
  for (int i = 0; i < 2 * 301; ++i) f(Ones({i % 301}));
  EXPECT_EQ(f.trace_count(), 301);
}

TEST(Cache, DropsTheTraceUnusedForLongest) {
  const auto f = function([](int n) { return n; }, {.max_traces = 2});
  const ConcreteFunction second = (f(1), f.get_concrete_function(2));
  for (int n : {1, 3, 1}) EXPECT_EQ(f(n).item<int>(), n);
  EXPECT_EQ(f.trace_count(), 3);
  EXPECT_EQ(second()[0].item<int>(), 2) << "a dropped trace lives on in its handles";
  f(2);
  EXPECT_EQ(f.trace_count(), 4);
  EXPECT_THAT([] { function(Twice, {.max_traces = 0}); }, Raises<ValueError>(".max_traces"));
}

TEST(Cache, AFailedTraceIsNotKept) {
  int runs = 0;
  const auto f = function(
      [&](const Tensor& x) { return ++runs == 1 ? throw std::domain_error("first") : x + 1; });
  EXPECT_THROW(f(1), std::domain_error);
  EXPECT_EQ(f.trace_count(), 0);
  EXPECT_FALSE((constant(1) + 1).is_symbolic());
  EXPECT_EQ(f(1).item<int>(), 2);
  EXPECT_EQ(runs, 2);
}

// The warnings of 40 calls, of which every `period`th traces.
std::vector<std::string> WarningsFor(int period) {
  std::vector<std::string> warnings;
  config::set_log_callback([&](std::string_view message) { warnings.emplace_back(message); });
  const auto f = function([](int) {}, {.name = "f"});
  for (int call = 0; call < 40; ++call) f(call / period);
  config::set_log_callback(nullptr);
  return warnings;
}

TEST(Retracing, WarnsTwiceAtMostIfItIsFrequent) {
  using testing::StartsWith;
  EXPECT_THAT(WarningsFor(1), ElementsAre(StartsWith("5 out of the last 5 calls to <function f "),
                                          HasSubstr("> triggered tf.function retracing.")));
  EXPECT_THAT(WarningsFor(2), ElementsAre(StartsWith("5 out of the last 9 "), testing::_));
  EXPECT_THAT(WarningsFor(3), ElementsAre(StartsWith("5 out of the last 13 "), testing::_));
  EXPECT_THAT(WarningsFor(4), ElementsAre());
}

TEST(Retracing, ReasonsNameTheArgumentWithItsOldAndNewKey) {
  const auto f = function([](auto, auto) {}, {.args = {"x", "n"}});
  f(Ones({1, 2}), 1);
  EXPECT_THAT(f.retrace_reasons(), ElementsAre());
  f(Ones({3, 2}), 1);
  f(Ones({1, 2}), int64_t{1});
  f(std::tuple(Ones({})), "a");
  EXPECT_THAT(
      f.retrace_reasons(),
      ElementsAre(
          RetraceReason{2, "x", "float32 Tensor, shape=(1, 2)", "float32 Tensor, shape=(3, 2)"},
          RetraceReason{3, "n", "int32(1)", "int64(1)"},
          RetraceReason{4, "x", "float32 Tensor, shape=(1, 2)", "(<float32 Tensor, shape=()>,)"},
          RetraceReason{4, "n", "1", "'a'"}));
  EXPECT_EQ(fmt::format("{}", f.retrace_reasons()[3]), "trace 4: n was 1 and is 'a'");
}

}  // namespace
}  // namespace tracefn::test
