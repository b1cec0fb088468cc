#include <atomic>
#include <thread>

#include "tracefn/tests/tracer/helpers.h"

namespace tracefn::test {
namespace {

using Specs = std::vector<TensorSpec>;
using Tensors = std::vector<Tensor>;

Specs SameSpecs(const Specs& inputs, const OpAttributes&) { return inputs; }
Tensors SameTensors(const Tensors& inputs, const OpAttributes&) { return inputs; }

// The op is inside a function, which names its outputs.
constexpr char kGraph[] = R"(
  node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
  node { name: 'y' op: 'f' input: 'x' }
  library { function {
    signature { name: 'f' input_arg { name: 'x' type: DT_FLOAT }
                output_arg { name: 'a' type: DT_INT64 } output_arg { name: 'b' type: DT_FLOAT } }
    node_def { name: 'scale' op: 'AcmeScale' input: 'x' attr { key: 'factor' value { f: 3 } } }
    ret { key: 'a' value: 'scale:count:0' } ret { key: 'b' value: 'scale:scaled:0' } } })";

TEST(RegisterOp, ServesLoadedGraphsAndRawOp) {
  const Model model = load_from_buffer(kGraph);
  EXPECT_THAT([&] { model.prune({"x"}, {"y"}); }, Raises<UnimplementedError>("AcmeScale"));
  register_op(
      "AcmeScale",
      [](const Specs& inputs, const OpAttributes&) {
        return Specs{inputs.at(0), TensorSpec(TensorShape(), int64)};
      },
      [](const Tensors& inputs, const OpAttributes& attributes) {
        return Tensors{inputs[0] * attributes.get<float>("factor", 2),
                       constant(inputs[0].shape().num_elements())};
      },
      {.outputs = {"scaled", "count"}});

  const ConcreteFunction loaded = model.prune({"x"}, {"y", "y:1"});
  const Tensor x = constant({1.0F, 2.0F});
  EXPECT_EQ(loaded(x)["y"].item<int64_t>(), 2);
  EXPECT_THAT(Floats(loaded(x)["y:1"]), ElementsAre(3, 6));
  const auto both = [&](Tensor v) {
    return raw_op("AcmeScale", {loaded(v)[1]})["scaled"] +
           raw_op("AcmeScale", {1.0F}, {{"factor", 0.5}})[0];
  };
  EXPECT_THAT(Floats(both(x)), ElementsAre(6.5, 12.5));
  const auto inner = function(both);
  EXPECT_THAT(Floats(function([&](Tensor v) { return inner(v); })(x)), ElementsAre(6.5, 12.5));
}

TEST(RegisterOp, TakesListsAndEveryKindOfAttribute) {
  register_op("AcmeList", SameSpecs,
              [](const Tensors& inputs, const OpAttributes& attributes) {
                EXPECT_EQ(attributes.get<int64_t>("i"), 1);
                EXPECT_TRUE(attributes.get<bool>("b"));
                EXPECT_EQ(attributes.get<std::string>("s"), "a");
                EXPECT_EQ(attributes.get<DType>("t"), int8);
                EXPECT_EQ(attributes.get<TensorShape>("shape"), TensorShape{none});
                EXPECT_EQ(attributes.get<Tensor>("tensor").item<int>(), 7);
                EXPECT_THAT(attributes.get<std::vector<float>>("fs"), ElementsAre(0.5, 1));
                EXPECT_THAT(attributes.get<std::vector<std::string>>("empty"), ElementsAre());
                EXPECT_THAT([&] { attributes.get<float>("i"); }, Raises<TypeError>("'i'"));
                EXPECT_THAT([&] { attributes.get<float>("absent"); }, Raises<KeyError>("'absent'"));
                return inputs;
              },
              {.outputs = {"items"}});
  const Outputs outputs = raw_op("AcmeList", {1, "two", {3.0F}},
                                 {{"i", 1},
                                  {"b", true},
                                  {"s", "a"},
                                  {"t", int8},
                                  {"shape", TensorShape{none}},
                                  {"tensor", constant(7)},
                                  {"fs", {0.5, 1.0}},
                                  {"empty", std::vector<int>()}});
  EXPECT_EQ(outputs["items:1"].item<std::string>(), "two");
  EXPECT_EQ(outputs.size(), 3);
}

TEST(RegisterOp, AnOutputMaySizeItself) {
  register_op(
      "AcmeRange",
      [](const Specs&, const OpAttributes&) { return Specs{TensorSpec({none}, int32)}; },
      [](const Tensors& inputs, const OpAttributes&) { return Tensors{range(inputs[0])}; });
  const auto sum = function([](Tensor n) { return reduce_sum(raw_op("AcmeRange", {n})[0]); });
  for (const int n : {4, 0, 100}) EXPECT_EQ(sum(n).item<int>(), n * (n - 1) / 2);
}

TEST(RegisterOp, AStatefulOneRunsInEveryCall) {
  static std::atomic<int> calls = 0;
  register_op("AcmeTick", SameSpecs,
              [](const Tensors&, const OpAttributes&) {
                ++calls;
                return Tensors();
              },
              {.stateful = true});
  const auto tick = function([] { raw_op("AcmeTick", Tensors()); });
  for (int i = 0; i < 3; ++i) tick();
  EXPECT_EQ(calls, 3);
}

TEST(RegisterOp, AFaultNamesTheNode) {
  register_op("AcmeFaulty", SameSpecs, [](const Tensors& inputs, const OpAttributes&) -> Tensors {
    const int fault = inputs[0].item<int>();
    if (fault == 0) throw std::runtime_error("no luck");
    if (fault == 1) throw OutOfRangeError("too far");
    if (fault == 2) throw fault;
    return fault == 3 ? Tensors() : Tensors{constant({1, 2})};
  });
  const auto faulty =
      function([](Tensor x) -> Tensor { return raw_op("AcmeFaulty", {x}, {}, "mine"); });
  EXPECT_THAT([&] { faulty(0); }, Raises<UnknownError>("no luck [node mine, op AcmeFaulty"));
  EXPECT_THAT([&] { faulty(1); }, Raises<OutOfRangeError>("too far [node mine"));
  EXPECT_THAT([&] { faulty(2); }, Raises<UnknownError>("[node mine"));
  EXPECT_THAT([&] { faulty(3); }, Raises<InvalidArgumentError>("gave 0 outputs"));
  EXPECT_THAT([&] { faulty(4); }, Raises<InvalidArgumentError>("int32 [2] for output 0"));
  EXPECT_THAT([] { raw_op("AcmeFaulty", {1, 2}); },
              Raises<InvalidArgumentError>("option `outputs`"));
}

TEST(RegisterOp, ANameIsTakenOnce) {
  const auto add = [](int first) {
    for (int i = first; i < 40; i += 2) {
      const std::string name = fmt::format("Acme{}", i);
      register_op(name, SameSpecs, SameTensors);
      EXPECT_EQ(raw_op(name, {i})[0].item<int>(), i);
    }
  };
  std::thread other(add, 0);
  add(1);
  other.join();
  for (const char* name : {"Acme0", "Acme39", "Const"}) {
    EXPECT_THAT([&] { register_op(name, SameSpecs, SameTensors); },
                Raises<AlreadyExistsError>(name));
  }
  EXPECT_THAT([] { register_op("AcmeNull", nullptr, SameTensors); }, Raises<ValueError>("infer"));
  register_op("Asinh", SameSpecs, SameTensors);
  EXPECT_EQ(raw_op("Asinh", {3.0F})[0].item<float>(), 3);
}

}  // namespace
}  // namespace tracefn::test
