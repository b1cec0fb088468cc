// TensorFlow opens what we save.
#include "tracefn/runtime/formats/npy.h"
#include "tracefn/tests/interop/tensorflow.h"
#include "tracefn/tests/support/arrays.h"
#include "tracefn/tests/support/model_copy.h"
#include "tracefn/tests/tracer/save/modules.h"
#include "tracefn/tracer/internal/bridge.h"

namespace tracefn::test {
namespace {

using internal::kSavedModels;
using internal::TensorAccess;
using internal::ValueOrThrow;
using Named = std::map<std::string, Tensor>;

constexpr char kPeer[] = "interop/saving_peer.py";

class TensorFlowLoads : public TensorFlow {
 protected:
  // Saves the function as a case of the job `serve`, and notes what it gives here.
  void AddCase(const std::string& name, const Module& module, const ConcreteFunction& function,
               const Named& feeds) {
    saved_model::save(module, PathOf(name + "/model"), function);
    for (const auto& [key, tensor] : feeds) {
      Write(fmt::format("{}/feeds/{}.npy", name, key),
            ValueOrThrow(internal::NpyBytes(TensorAccess::array(tensor))));
    }
    const Outputs outputs = function(feeds);
    for (const TensorSpec& output : function.outputs()) {
      for (const char* loader : {"python", "c_api"}) {
        expected_[fmt::format("{}/{}/{}", name, loader, output.name())] = outputs[output.name()];
      }
    }
  }

  void ExpectOurResults() const {
    for (const auto& [name, ours] : expected_) {
      const internal::Array theirs = ValueOrThrow(internal::ParseNpy(Read(name + ".npy")));
      EXPECT_TRUE(internal::Matches(theirs, TensorAccess::array(ours), {1e-4, 1e-5})) << name;
    }
  }

  Named expected_;  // by the file that TensorFlow writes
};

struct Refiner : Module {
  Mlp net;
  std::map<std::string, Variable> settings = {{"gain", Variable(1.5F, {.trainable = false})}};
  TRACEFN_FIELDS(net, settings);

  // Applies the network `turns` times, and then takes a branch by that count.
  Named operator()(const Tensor& x, const Tensor& turns) const {
    const auto [count, y] =
        while_loop([&](const Tensor& i, const Tensor&) { return i < turns; },
                   [&](const Tensor& i, const Tensor& h) { return std::tuple(i + 1, net(h)); },
                   std::tuple(0, x));
    return {{"y", cond(
                      count > 1, [&, &y = y] { return y * settings.at("gain"); },
                      [&, &y = y] { return y - net.layers[1].b; })},
            {"count", count}};
  }
};

void Train(const Mlp& net) {
  const optimizers::Adam adam({.learning_rate = 0.05});
  const auto step = OfRows([&](const Tensor& x) { return TrainStep(net, adam, x); });
  const auto first = step(Batch()).item<float>();
  for (int i = 0; i < 50; ++i) step(Batch());
  EXPECT_LT(step(Batch()).item<float>(), first / 10);
}

TEST_F(TensorFlowLoads, AModelTrainedHereInPythonInCAndOnTwoWorkers) {
  const Refiner model;
  Train(model.net);
  const ConcreteFunction serve =
      function([&](const Tensor& x, const Tensor& turns) { return model(x, turns); },
               {.name = "serve", .args = {"x", "turns"}})
          .get_concrete_function(TensorSpec({none, 2}), TensorSpec({}, int32));
  for (const int turns : {1, 3}) {
    const std::string name = fmt::format("trained{}", turns);
    AddCase(name, model, serve, {{"x", Batch()}, {"turns", constant(turns)}});
    GradientTape tape;
    const Tensor y = model(Batch(), constant(turns)).at("y");
    expected_[name + "/workers/y"] = y;
    expected_[name + "/objects/gradient"] = tape.gradient(y, model.net.layers[1].w);
    expected_[name + "/objects/w"] = model.net.layers[1].w;
    expected_[name + "/objects/gain"] = constant(1.5F);
  }
  ASSERT_TRUE(Start("serve", kPeer));
  ExpectOurResults();
  const Model again = load(PathOf("trained3/saved_again"));
  EXPECT_THAT(Floats(again.signature()({{"x", Batch()}, {"turns", 3}})["y"]),
              Near(expected_["trained3/workers/y"]));
  for (const Variable& variable : again.variables()) {
    EXPECT_EQ(variable.trainable(), variable.name().starts_with("mlp/")) << variable.name();
  }
}

TEST_F(TensorFlowLoads, CapturesEffectsOddNamesAndLoadedModels) {
  const Module nothing;
  const Mlp mlp;
  const Tensor large = reshape(cos(cast(range(400), float32)), {2, 200});
  const Variable calls(0);
  const auto inner = OfRows([&](const Tensor& x) { return matmul(mlp(x), large); });
  const auto captures = OfRows([&](const Tensor& x) {
    calls.assign_add(1);
    return std::tuple(inner(x), inner(-x) + large[0], calls.read_value());
  });
  AddCase("captures", mlp.layers[0], captures.get_concrete_function(), {{"x", Batch()}});

  const auto subtract = [](const Tensor& a, const Tensor& b) {
    return Named{{"z", a - b}, {"A", a}};
  };
  for (const auto& [a, b] : {std::pair("in", "b"), {"a.z", "a_b"}, {"1-x", "y"}}) {
    AddCase(fmt::format("names_{}", a), nothing,
            function(subtract, {.args = {a, b}}).get_concrete_function(1, 1),
            {{a, constant(7)}, {b, constant(2)}});
  }

  const Model module = load(kSavedModels + "module");
  const Model vocabulary = load(kSavedModels + "vocabulary");
  const auto within_control_flow = function(
      [&](const Tensor& x, const Tensor& words) {
        const auto turn = [&](const Tensor& i, const Tensor& h) {
          const auto call = [&] { return ensure_shape(module.signature()(h)["y"], {none, 2}); };
          return std::tuple(i + 1, cond(i == 1, [&] { return mlp(h); }, call));
        };
        const auto goes_on = [&](const Tensor& i, const Tensor&) {
          return cast(i, int64) <= reduce_max(vocabulary.signature()(words)["ids"]);
        };
        return std::get<1>(while_loop(goes_on, turn, std::tuple(0, x)));
      },
      {.args = {"x", "words"},
       .input_signature = {TensorSpec({none, 2}), TensorSpec({2}, string)}});
  AddCase("loaded", mlp, within_control_flow.get_concrete_function(),
          {{"x", Batch()}, {"words", constant({"two", "six"})}});
  AddCase("session", nothing, load(kSavedModels + "session").signature("lookup"),
          {{"ids", constant({0, 199})}, {"scale", constant(2.0F)}});
  AddCase("table", nothing, FilledTable().prune({"keys"}, {"find"}),
          {{"keys", cast(constant({4, 5}), int64)}});
  AddCase("constant", nothing, function([] { return constant(7); }).get_concrete_function(), {});

  ASSERT_TRUE(Start("serve", kPeer));
  ExpectOurResults();
}

TEST_F(TensorFlowLoads, ACheckpointAndWritesOneBack) {
  const auto variables = [](const Tensor& numbers, const Tensor& texts) {
    std::map<std::string, Variable> all = {{"a/text.1", Variable(texts)}};
    for (const DType dtype : {DType::kBool, int8, uint16, int64, uint64, float16, bfloat16, float64,
                              complex64, complex128}) {
      all[fmt::format("{}", dtype)] = Variable(cast(numbers, dtype));
    }
    return all;
  };
  const Mlp ours;
  const auto others = variables(constant({0, 1, 100}), constant({"", "ü", "text"}));
  train::Checkpoint({{"model", ours}, {"others", others}}).save(PathOf("ckpt"));
  std::vector<Variable> many;
  for (int i = 0; i < 10000; ++i) many.emplace_back(i);
  train::Checkpoint({{"list", many}}).write(PathOf("many"));

  ASSERT_TRUE(Start("checkpoint", kPeer));

  const Mlp theirs(0);
  const auto their_others = variables(constant({9, 0, 9}), constant({"?", "?", "?"}));
  const train::Checkpoint checkpoint({{"model", theirs}, {"others", their_others}});
  checkpoint.restore(train::latest_checkpoint(PathOf(""))).assert_consumed();
  EXPECT_EQ(checkpoint.save_counter().read_value().item<int64_t>(), 2);
  EXPECT_EQ(ValuesOf(theirs.variables()), ValuesOf(Mlp(2).variables()));
  for (const auto& [key, variable] : others) {
    EXPECT_TRUE(internal::Identical(TensorAccess::array(their_others.at(key).read_value()),
                                    TensorAccess::array(variable.read_value())))
        << key;
  }
}

}  // namespace
}  // namespace tracefn::test
