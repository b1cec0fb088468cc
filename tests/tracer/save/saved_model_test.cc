#include "tracefn/tests/support/model_copy.h"
#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/save/modules.h"

namespace tracefn::test {
namespace {

using internal::kSavedModels;
using testing::IsEmpty;
using testing::Key;

class SavedModel : public testing::Test {
 protected:
  const ScratchFolder folder_;
  const std::string out_ = folder_ / "out";
  const Mlp mlp_;
  const Function<Tensor(Tensor)> serve_ = OfRows(std::cref(mlp_));
};

std::vector<std::string> NamesOf(const Model& model) {
  std::vector<std::string> names;
  for (const Variable& variable : model.variables()) names.push_back(variable.name());
  return names;
}

TEST_F(SavedModel, LoadsAgainWithItsSignatureAndVariables) {
  const ConcreteFunction concrete = serve_.get_concrete_function();
  saved_model::save(mlp_, out_, {{"serving_default", concrete}});
  EXPECT_THAT(folder_.Contents("out"),
              ElementsAre(Key("saved_model.pb"), Key("variables/variables.data-00000-of-00001"),
                          Key("variables/variables.index")));
  const Model model = load(out_);
  EXPECT_THAT(model.tags(), ElementsAre("serve"));
  EXPECT_EQ(model.signature().inputs(), concrete.inputs());
  EXPECT_EQ(model.signature().outputs(), concrete.outputs());
  EXPECT_THAT(Floats(model.signature()({{"x", Batch()}})["output_0"]), Near(mlp_(Batch())));
  EXPECT_THAT(NamesOf(model),
              ElementsAre("mlp/dense/b:0", "mlp/dense/b_1:0", "mlp/dense/w:0", "mlp/dense/w_1:0"));
}

TEST_F(SavedModel, TakesFunctionsInEveryForm) {
  const auto keys = [&] { return load(out_).signature_keys(); };
  const auto seven = function([] { return constant(7); });
  saved_model::save(mlp_, out_, serve_);
  EXPECT_THAT(keys(), ElementsAre("serving_default"));
  saved_model::save(out_, {{"b", serve_}, {"a", seven.get_concrete_function()}});
  EXPECT_THAT(keys(), ElementsAre("a", "b"));
  EXPECT_THAT(Floats(load(out_).signature("b")(Batch())[0]), Near(mlp_(Batch())));
  saved_model::save(out_,
                    std::map<std::string, ConcreteFunction>{{"c", serve_.get_concrete_function()}});
  EXPECT_THAT(keys(), ElementsAre("c"));
  saved_model::save(out_, seven);
  EXPECT_EQ(load(out_).signature()()[0].item<int>(), 7);
  saved_model::save(mlp_, out_);
  EXPECT_THAT(keys(), IsEmpty());
  EXPECT_EQ(load(out_).variables().size(), 4);
}

struct Answer {
  Tensor text, difference;
  TRACEFN_STRUCT(text, difference);
};

TEST_F(SavedModel, NamesInputsAndOutputsAsTheFunctionDoes) {
  const Variable prefix("id-", {.name = "a name: with ünusual characters"});
  const auto f =
      function([&](const Tensor& z, int scale, const Tensor& a,
                   const Tensor& word) { return Answer{prefix + word, (z - a) * scale}; },
               {.args = {"z", "scale", "a", "word"}});
  saved_model::save(out_, f.get_concrete_function(1, 10, 1, "w"));
  const Outputs outputs = load(out_).signature()({{"a", 2}, {"z", 5}, {"word", "x"}});
  EXPECT_EQ(outputs["difference"].item<int>(), 30);
  EXPECT_EQ(outputs["text"].item<std::string>(), "id-x");
}

TEST_F(SavedModel, SignaturesShareStateThatNoModuleHolds) {
  const Variable total(10, {.name = "total"});
  const Variable history(zeros({0}, int32), {.shape = TensorShape({none})});
  const auto add = function([&](const Tensor& x) {
    total.assign_add(x);
    history.assign(concat({history, reshape(x, {1})}, 0));
    return x;
  });
  const auto report =
      function([&] { return std::tuple(total.read_value(), history.read_value()); });
  saved_model::save(mlp_, out_, {{"add", add.get_concrete_function(1)}, {"report", report}});
  const Model model = load(out_);
  for (const int x : {5, 6}) model.signature("add")(x);
  EXPECT_EQ(model.signature("report")()[0].item<int>(), 21);
  EXPECT_THAT(model.signature("report")()[1].to_vector<int>(), ElementsAre(5, 6));
  EXPECT_EQ(total.read_value().item<int>(), 10);
}

TEST_F(SavedModel, ASavedTrainingStepGoesOnTraining) {
  const optimizers::Adam adam({.learning_rate = 0.05});
  const auto step = OfRows([&](const Tensor& x) { return TrainStep(mlp_, adam, x); });
  step(Batch());
  saved_model::save(mlp_, out_, {{"serving_default", serve_}, {"train", step}});
  const Model model = load(out_);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(Floats(model.signature("train")(Batch())[0]), Near(step(Batch())));
  }
  EXPECT_THAT(Floats(model.signature()(Batch())[0]), Near(mlp_(Batch())));
  for (const Variable& variable : model.variables()) {
    EXPECT_EQ(variable.trainable(), variable.name().starts_with("mlp/")) << variable.name();
  }
}

TEST_F(SavedModel, ALoadedOneIsTunedUnderATapeAndSavedAgain) {
  saved_model::save(mlp_, out_, serve_);
  const Model model = load(out_);
  const auto tune = [](const auto& net, const std::vector<Variable>& variables) {
    GradientTape tape;
    const Tensor loss = reduce_sum(square(net(Batch())));
    optimizers::SGD({.learning_rate = 0.1})
        .apply_gradients(tape.gradient(loss, variables), variables);
  };
  tune([&](const Tensor& x) { return model.signature()(x)[0]; }, model.variables());
  tune(mlp_, mlp_.variables());
  saved_model::save(model, out_);
  EXPECT_THAT(Floats(load(out_).signature()(Batch())[0]), Near(mlp_(Batch())));
}

TEST_F(SavedModel, StoresALargeCaptureOnceThroughNestedFunctions) {
  const Tensor large = reshape(cos(cast(range(20000), float32)), {2, 10000});
  const auto inner = OfRows([&](const Tensor& x) { return reduce_max(matmul(serve_(x), large)); });
  const auto outer =
      OfRows([&](const Tensor& x) { return inner(x) + inner(-x) + reduce_max(large); });
  saved_model::save(mlp_, out_, {{"inner", inner}, {"outer", outer}});
  EXPECT_LT(folder_.Read("out/saved_model.pb").size(), 100000);
  EXPECT_THAT(Floats(load(out_).signature("outer")(Batch())[0]), Near(outer(Batch())));
}

TEST_F(SavedModel, TheSameModelGivesTheSameBytes) {
  for (const char* name : {"a", "b"}) {
    const Mlp mlp;
    const Model model = load(kSavedModels + "module");
    const auto inner = OfRows(std::cref(mlp));
    const auto f = OfRows([&](const Tensor& x) { return model.signature()(inner(x))["y"]; });
    saved_model::save(mlp, folder_ / name, f);
  }
  EXPECT_EQ(folder_.Contents("a"), folder_.Contents("b"));
}

TEST_F(SavedModel, KeepsApartTheVariablesOfLoadedModelsThatItCalls) {
  const auto pipeline = [&] {
    const Model first = load(kSavedModels + "module");
    const Model second = load(kSavedModels + "module");
    second.variable("kernel").assign({{1.0F, 0.0F}, {0.0F, 2.0F}});
    return OfRows([=, this](const Tensor& x) {
      return first.signature()(second.signature()(mlp_(x))["y"] +
                               gather(first.variable("kernel"), 0))["y"];
    });
  }();
  saved_model::save(mlp_, out_, pipeline);
  EXPECT_THAT(Floats(load(out_).signature()(Batch())[0]), Near(pipeline(Batch())));
  EXPECT_EQ(load(out_).variables().size(), 8);  // of each model, `kernel` and `calls`
}

TEST_F(SavedModel, SavesALoadedModelOverItselfWithItsPresentValues) {
  const internal::ModelCopy copy("module");
  copy.Write("fingerprint.pb", "of the earlier model");
  copy.Write("README", "mine");
  const Model model = load(copy.path());
  model.signature("count")(5);
  saved_model::save(model, copy.path());
  EXPECT_EQ(copy.Read("fingerprint.pb"), "none");
  EXPECT_EQ(copy.Read("README"), "mine");

  const Model again = load(copy.path());
  EXPECT_EQ(again.signature_keys(), model.signature_keys());
  EXPECT_EQ(NamesOf(again), NamesOf(model));
  EXPECT_THAT(again.signature("count")(1)["labels"].to_vector<std::string>(),
              ElementsAre("no", "", "yes"));
  EXPECT_EQ(again.signature()(Batch())["calls"].item<int>(), 16);
  EXPECT_THAT(Floats(again.signature()(Batch())["y"]), Near(model.signature()(Batch())["y"]));
}

TEST_F(SavedModel, SavesTablesWithoutTheirAssets) {
  saved_model::save(load(kSavedModels + "vocabulary"), folder_ / "once");
  saved_model::save(load(folder_ / "once"), out_);
  EXPECT_THAT(
      load(out_).signature()({{"words", {"two", "six", "zero"}}})["ids"].to_vector<int64_t>(),
      ElementsAre(2, -1, 0));
}

TEST_F(SavedModel, SavesAMutableTableAsItIsNow) {
  const Model model = FilledTable();
  saved_model::save(out_, {{"find", model.prune({"keys"}, {"find"})},
                           {"insert", model.prune({"keys", "values"}, {"keys"}, {"insert"})}});
  const Model again = load(out_);
  again.signature("insert")({{"keys", {5}}, {"values", {{7, 8}}}});
  EXPECT_THAT(Floats(again.signature("find")({{"keys", {4, 5, 6}}})[0]),
              ElementsAre(1, 2, 7, 8, -1, -1));

  EXPECT_THAT([&] { saved_model::save(out_, model.prune({"keys"}, {"keys"}, {"read"})); },
              Raises<UnimplementedError>("reads a model's asset when it is called [node read"));
}

TEST_F(SavedModel, SavesAModelOfTensorFlow1AndAPlainGraph) {
  const Model session = load(kSavedModels + "session");
  saved_model::save(session, out_);
  EXPECT_THAT(Floats(load(out_).signature("lookup")({{"ids", {0, 199}}, {"scale", 2}})["y"]),
              ElementsAre(0.5, 2.25, 796.5, 798.25));

  const auto square = OfRows([](const Tensor& x) { return x * x; });
  const Model graph(square.get_concrete_function().graph().as_graph_def());
  EXPECT_THAT([&] { saved_model::save(graph, out_); }, Raises<ValueError>("has no signatures"));
  saved_model::save(graph, out_, graph.prune({"x"}, {"mul:0"}));
  EXPECT_THAT(Floats(load(out_).signature()(Batch())["mul:0"]), Near(square(Batch())));
}

TEST_F(SavedModel, RefusesWhatCannotBeServedAndWritesNothing) {
  struct Clashing : Module {
    Variable signatures = Variable(1);
    TRACEFN_FIELDS(signatures);
  };
  const auto refuses = [&](const saved_model::Signatures& signatures, const std::string& why) {
    EXPECT_THAT([&] { saved_model::save(mlp_, out_, signatures); }, Raises<ValueError>(why));
  };
  const Variable v(1.0F);
  refuses(function([&] { v.assign_add(1); }), "it returns no tensor");
  refuses(function([](const Variable& p) { return p * 2; }).get_concrete_function(v),
          "'args_0' is a variable");
  refuses({{"a", serve_}, {"a", serve_}}, "two signatures have the key 'a'");
  refuses({{"", serve_}}, "'' cannot be the key");
  refuses({{"__saved_model_init_op", serve_}}, "cannot be the key");
  refuses({{"\xff", serve_}}, "must be UTF-8");
  refuses(ConcreteFunction(), "has no value");
  EXPECT_THAT([&] { saved_model::save(Clashing(), out_); }, Raises<ValueError>("'signatures'"));
  EXPECT_THAT([&] { saved_model::save(out_, function([](const Tensor& x) { return x; })); },
              Raises<TypeError>("input_signature"));
  EXPECT_THAT([&] { function([&] { saved_model::save(mlp_, out_); })(); },
              Raises<UnimplementedError>("cannot be part of a traced function"));
  EXPECT_THAT(folder_.Contents(), IsEmpty());
}

TEST_F(SavedModel, AFailedOrKilledWriteLeavesTheEarlierSave) {
  saved_model::save(mlp_, out_, serve_);
  const auto before = folder_.Contents();
  const Mlp wide(2, 1000);
  const ConcreteFunction serve_wide = OfRows(std::cref(wide)).get_concrete_function();
  const auto save_within_limit = [&](bool kills) {
    LimitFileSize(10000, kills);
    try {
      saved_model::save(wide, out_, serve_wide);
    } catch (const OpError& error) {
      return std::string_view(error.what()).ends_with("of-00001: File too large") ? 0 : 1;
    }
    return 2;
  };
  EXPECT_EQ(InChild([&] { return save_within_limit(false); }), 0);
  EXPECT_EQ(folder_.Contents(), before);
  EXPECT_EQ(InChild([&] { return save_within_limit(true); }), -SIGKILL);
  EXPECT_THAT(Floats(load(out_).signature()(Batch())[0]), Near(mlp_(Batch())));
  saved_model::save(mlp_, out_, serve_);
  EXPECT_EQ(folder_.Contents(), before);
}

// Version 0.1 wrote these files, and they must never be written again. Both hold Mlp(1) after one
// TrainStep with Adam. The model's signatures have a loop, a branch, a table and a large constant.
TEST(SavedByVersion01, OpensWhole) {
  const std::string folder = "fixtures/saved_by_0.1/";
  const Mlp mlp;
  const optimizers::Adam adam;
  TrainStep(mlp, adam, Batch());

  const Mlp restored(0);
  const optimizers::Adam restored_adam;
  const Variable label("");
  const train::Checkpoint checkpoint(
      {{"model", restored}, {"optimizer", restored_adam}, {"label", label}});
  checkpoint.restore(train::latest_checkpoint(folder + "run")).assert_consumed();
  EXPECT_EQ(label.read_value().item<std::string>(), "twice");
  EXPECT_EQ(checkpoint.save_counter().read_value().item<int64_t>(), 1);

  const Model model = load(folder + "model");
  EXPECT_EQ(model.variables().size(), 15);
  EXPECT_THAT(Floats(model.signature("lookup")({{"words", {"two", "six"}}})[0]),
              ElementsAre(102, 99));
  EXPECT_EQ(model.signature()(Batch())["label"].item<std::string>(), "twice");

  // One more step shows the optimizer's state too.
  TrainStep(mlp, adam, -Batch());
  TrainStep(restored, restored_adam, -Batch());
  model.signature("train")(-Batch());
  EXPECT_THAT(Floats(restored(Batch())), Near(mlp(Batch())));
  EXPECT_THAT(Floats(model.signature()(Batch())["y"]), Near(mlp(mlp(Batch()))));
}

}  // namespace
}  // namespace tracefn::test
