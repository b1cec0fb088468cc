#include <atomic>
#include <thread>

#include "tracefn/tests/support/model_copy.h"
#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/save/modules.h"

namespace tracefn::test {
namespace {

using internal::kSavedModels;
using testing::IsEmpty;
using testing::Key;
using train::Checkpoint;

class Checkpoints : public testing::Test {
 protected:
  const ScratchFolder folder_;
  const std::string prefix_ = folder_ / "ckpt";
  const Mlp trained_{1};
  const Mlp fresh_{0};
};

TEST_F(Checkpoints, CountSavesAndFindTheLatest) {
  const Variable step(3);
  const Checkpoint checkpoint({{"model", trained_}, {"step", step}});
  EXPECT_EQ(train::latest_checkpoint(folder_ / ""), std::nullopt);
  EXPECT_EQ(checkpoint.save(prefix_), prefix_ + "-1");
  step.assign(4);
  EXPECT_EQ(checkpoint.save(prefix_), prefix_ + "-2");
  EXPECT_THAT(folder_.Contents(),
              ElementsAre(Key("checkpoint"), Key("ckpt-1.data-00000-of-00001"), Key("ckpt-1.index"),
                          Key("ckpt-2.data-00000-of-00001"), Key("ckpt-2.index")));

  const auto serve = OfRows(std::cref(fresh_));
  serve(Batch());  // compiles the weights in
  const Variable resumed_step(0);
  const Checkpoint resumed({{"step", resumed_step}, {"model", fresh_}});
  resumed.read(prefix_ + "-1").assert_consumed();
  EXPECT_EQ(resumed_step.read_value().item<int>(), 3);
  EXPECT_EQ(resumed.save_counter().read_value().item<int64_t>(), 0);
  resumed.restore(train::latest_checkpoint(folder_ / "")).assert_consumed();
  EXPECT_EQ(resumed_step.read_value().item<int>(), 4);
  EXPECT_THAT(Floats(serve(Batch())), Near(trained_(Batch())));
  EXPECT_EQ(resumed.save(prefix_), prefix_ + "-3");
}

TEST_F(Checkpoints, TheLatestIsNamedInAnyWay) {
  const Checkpoint checkpoint(trained_);
  const std::string saved = checkpoint.save(folder_ / "new/\"ü\\\n");
  EXPECT_EQ(train::latest_checkpoint(folder_ / "new"), saved);
  folder_.Write("checkpoint", fmt::format("model_checkpoint_path: \"{}\"\r\n", prefix_));
  EXPECT_EQ(train::latest_checkpoint(folder_ / ""), std::nullopt);
  checkpoint.write(prefix_);
  EXPECT_EQ(train::latest_checkpoint(folder_ / ""), prefix_);
  folder_.Write("checkpoint", "model_checkpoint_path: \"ck");
  EXPECT_THAT([&] { train::latest_checkpoint(folder_ / ""); }, Raises<DataLossError>("damaged"));
}

struct Node : Module {
  std::map<std::string, Variable> table;
  Variable alias;
  const Node* next = nullptr;
  TRACEFN_FIELDS(table, alias, next);
};

TEST_F(Checkpoints, MatchThroughSharingCyclesAndOddKeys) {
  Node saved;
  saved.table = {{"a/b", Variable(1)}, {"a.Sb", Variable(2)}, {"", Variable({"x", ""})}};
  saved.alias = saved.table["a/b"];
  saved.next = &saved;
  Checkpoint(saved).write(prefix_);

  Node first;
  Node second;
  first.next = &second;
  second.next = &first;
  second.table = {{"a/b", Variable(0)}, {"a.Sb", Variable(0)}, {"", Variable({"", ""})}};
  first.alias = Variable(0);
  Checkpoint(first).restore(prefix_).assert_consumed();
  EXPECT_EQ(first.alias.read_value().item<int>(), 1);
  EXPECT_EQ(second.table["a/b"].read_value().item<int>(), 1);
  EXPECT_EQ(second.table["a.Sb"].read_value().item<int>(), 2);
  EXPECT_THAT(second.table[""].read_value().to_vector<std::string>(), ElementsAre("x", ""));
}

TEST_F(Checkpoints, TheStatusTellsWhatWasLeft) {
  Checkpoint({{"model", trained_}, {"step", Variable(3)}}).write(prefix_);
  const auto part = Checkpoint({{"model", fresh_}}).restore(prefix_);
  part.assert_existing_objects_matched().assert_nontrivial_match();
  EXPECT_THAT([&] { part.assert_consumed(); }, Raises<AssertionError>("no variable took: step"));
  const auto more = Checkpoint({{"model", fresh_}, {"new", Variable(1)}}).restore(prefix_);
  EXPECT_THAT([&] { more.assert_existing_objects_matched(); },
              Raises<AssertionError>("no value for the variables at new"));
  EXPECT_THAT([&] { Checkpoint({{"net", fresh_}}).restore(prefix_).assert_nontrivial_match(); },
              Raises<AssertionError>("net/layers/0/b"));
  EXPECT_THAT([&] { Checkpoint(fresh_).restore(std::nullopt).assert_consumed(); },
              Raises<AssertionError>("no checkpoint"));

  std::vector<std::string> warnings;
  config::set_log_callback([&](std::string_view message) { warnings.emplace_back(message); });
  Checkpoint({{"model", fresh_}}).restore(prefix_).expect_partial();
  EXPECT_THAT(warnings, IsEmpty());
  Checkpoint({{"model", fresh_}}).restore(prefix_);
  config::set_log_callback(nullptr);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no variable took: step")));
}

struct Lazy : Module {
  Variable early = Variable(0), late;
  std::unique_ptr<Dense> layer;
  std::vector<Variable> list;
  TRACEFN_FIELDS(early, late, layer, list);
};

TEST_F(Checkpoints, ValuesForVariablesThatDoNotExistYetAreNeverLostSilently) {
  Lazy built;
  built.early.assign(1);
  built.late = Variable(2);
  built.layer = std::make_unique<Dense>(1, 1, 1);
  built.list = {Variable(3)};
  Checkpoint(built).write(prefix_);
  const Lazy unbuilt;
  EXPECT_THAT([&] { Checkpoint(unbuilt).restore(prefix_); },
              Raises<FailedPreconditionError>("do not exist yet: late, layer/b, layer/w, list/0."));
  EXPECT_EQ(unbuilt.early.read_value().item<int>(), 0);
  Checkpoint(unbuilt).restore(prefix_, {.skip_unbuilt = true}).assert_existing_objects_matched();
  EXPECT_EQ(unbuilt.early.read_value().item<int>(), 1);
}

TEST_F(Checkpoints, TrainingResumesAsIfItHadNotStopped) {
  const optimizers::Adam adam;
  const auto step = OfRows([&](const Tensor& x) { return TrainStep(trained_, adam, x); });
  for (int i = 0; i < 3; ++i) step(Batch());
  Checkpoint({{"model", trained_}, {"optimizer", adam}}).write(prefix_);
  for (int i = 0; i < 3; ++i) step(Batch());

  for (const bool is_built : {false, true}) {
    const Mlp net(0);
    const optimizers::Adam resumed;
    if (is_built) resumed.build(net.trainable_variables());
    const Checkpoint checkpoint({{"model", net}, {"optimizer", resumed}});
    checkpoint.restore(prefix_).assert_consumed();
    checkpoint.restore(checkpoint.write(folder_ / "again")).assert_consumed();
    const auto go_on = OfRows([&](const Tensor& x) { return TrainStep(net, resumed, x); });
    for (int i = 0; i < 3; ++i) go_on(Batch());
    EXPECT_EQ(ValuesOf(net.variables()), ValuesOf(trained_.variables()));
    EXPECT_EQ(ValuesOf(resumed.variables()), ValuesOf(adam.variables()));
  }

  const optimizers::SGD sgd({.momentum = 0.5});
  EXPECT_THAT([&] { Checkpoint({{"optimizer", sgd}}).restore(prefix_); },
              Raises<ValueError>("it has 2 slots for a variable, and sgd keeps 1"));
  const optimizers::Adam other;
  Checkpoint({{"optimizer", other}}).restore(prefix_).expect_partial();
  EXPECT_THAT([&] { other.build({fresh_.layers[0].w}); }, Raises<ValueError>("in the same order"));
}

TEST_F(Checkpoints, SlotsReturnToTheirVariablesInAnyOrder) {
  const optimizers::SGDOptions options = {.learning_rate = 1, .momentum = 1};
  const std::vector saved = {Variable(0.0F), Variable(0.0F), Variable(0.0F)};
  const optimizers::SGD sgd(options);
  sgd.apply_gradients({constant(10.0F)}, {saved[1]});
  sgd.apply_gradients({constant(1.0F)}, {saved[0]});
  Checkpoint({{"optimizer", sgd}, {"weights", saved}}).write(prefix_);

  for (const bool is_built : {false, true}) {
    const std::vector weights = {Variable(0.0F), Variable(0.0F), Variable(0.0F)};
    const optimizers::SGD resumed(options);
    if (is_built) resumed.build({weights[2], weights[0], weights[1]});
    Checkpoint({{"optimizer", resumed}, {"weights", weights}}).restore(prefix_);
    for (const int i : {2, 0, 1}) resumed.apply_gradients({constant(0.0F)}, {weights[i]});
    EXPECT_THAT(Floats(stack(weights)), ElementsAre(-2, -20, 0));
  }
}

TEST_F(Checkpoints, AFailedRestoreChangesNothing) {
  Checkpoint({{"a", trained_}, {"z", std::vector{std::tuple(std::vector{Variable("marker")})}}})
      .write(prefix_);
  const auto before = ValuesOf(fresh_.variables());
  const auto restore_with = [&](const Variable& last) {
    Checkpoint({{"a", fresh_}, {"z", std::vector{std::tuple(std::vector{last})}}}).restore(prefix_);
  };
  EXPECT_THAT([&] { restore_with(Variable(1)); }, Raises<ValueError>("cannot restore z/0/0/0"));
  EXPECT_THAT([&] { restore_with(Variable({"a", "b"})); }, Raises<ValueError>("are incompatible"));
  std::string data = folder_.Read("ckpt.data-00000-of-00001");
  data[data.find("marker")] ^= 1;
  folder_.Write("ckpt.data-00000-of-00001", data);
  EXPECT_THAT([&] { restore_with(Variable("")); }, Raises<DataLossError>("checksum"));
  EXPECT_THAT([&] { Checkpoint(fresh_).restore(prefix_ + "-9"); },
              Raises<NotFoundError>("ckpt-9.index is missing"));
  EXPECT_EQ(ValuesOf(fresh_.variables()), before);
}

TEST_F(Checkpoints, RefuseBadObjects) {
  const Variable v(1);
  const auto refuses = [](const std::vector<Checkpoint::Entry>& objects, const std::string& why) {
    EXPECT_THAT([&] { Checkpoint{objects}.save_counter(); }, Raises<ValueError>(why));
  };
  refuses({{"a", v}, {"a", v}}, "are named 'a'");
  refuses({{"save_counter", v}}, "are named 'save_counter'");
  refuses({{"", v}}, "need names");
  refuses({{"t", constant(1)}}, "'t' of a Checkpoint is neither");
  refuses({{"v", Variable()}}, "'v' of a Checkpoint is neither");
  EXPECT_THAT([&] { function([&] { Checkpoint(fresh_).write(prefix_); })(); },
              Raises<UnimplementedError>("cannot be part of a traced function"));
}

TEST_F(Checkpoints, ReadSavedModelsOfOursAndOfTensorFlow) {
  saved_model::save(trained_, folder_ / "model");
  Checkpoint(fresh_).restore(folder_ / "model").assert_consumed();
  EXPECT_EQ(ValuesOf(fresh_.variables()), ValuesOf(trained_.variables()));

  const Variable kernel(zeros({2, 2}));
  Checkpoint({{"kernel", kernel}}).restore(kSavedModels + "module").expect_partial();
  EXPECT_THAT(Floats(kernel), ElementsAre(1, 2, 3, 4));
  // TensorFlow 1 knows variables by name.
  const Variable rows(zeros({200, 2}), {.name = "rows"});
  const Variable bias(zeros({2}), {.name = "bias"});
  Checkpoint({{"a", rows}, {"b", bias}}).restore(kSavedModels + "session").assert_consumed();
  EXPECT_THAT(Floats(gather(rows, 199) + bias), ElementsAre(398.5, 399.25));
}

TEST_F(Checkpoints, HoldALoadedModel) {
  const Model model = load(kSavedModels + "module");
  model.signature("count")(5);
  Checkpoint({{"model", model}}).write(prefix_);
  const Model again = load(kSavedModels + "module");
  Checkpoint({{"model", again}}).read(prefix_).assert_consumed();
  EXPECT_EQ(again.signature()(Batch())["calls"].item<int>(), 15);
}

TEST_F(Checkpoints, TakeEachVariableAtOneMoment) {
  const Variable changing(zeros({50000}));
  const Variable copy(zeros({50000}));
  std::atomic<bool> done = false;
  std::thread trainer([&] {
    for (const Tensor one = Ones({50000}); !done;) changing.assign_add(one);
  });
  for (int i = 0; i < 5; ++i) {
    Checkpoint({{"v", copy}}).read(Checkpoint({{"v", changing}}).write(prefix_));
    EXPECT_EQ(reduce_min(copy).item<float>(), reduce_max(copy).item<float>());
  }
  done = true;
  trainer.join();
}

TEST_F(Checkpoints, AFailedOrKilledWriteLeavesTheEarlierOne) {
  Checkpoint(trained_).save(prefix_);
  const auto before = folder_.Contents();
  const Mlp wide(2, 1000);
  const auto save_within_limit = [&](bool kills) {
    LimitFileSize(10000, kills);
    const Checkpoint checkpoint(wide);
    try {
      checkpoint.save(prefix_);
    } catch (const OpError&) {
      return static_cast<int>(checkpoint.save_counter().read_value().item<int64_t>());
    }
    return 2;
  };
  EXPECT_EQ(InChild([&] { return save_within_limit(false); }), 0);
  EXPECT_EQ(folder_.Contents(), before);
  EXPECT_EQ(InChild([&] { return save_within_limit(true); }), -SIGKILL);
  Checkpoint(fresh_).restore(train::latest_checkpoint(folder_ / "")).assert_consumed();
  EXPECT_EQ(ValuesOf(fresh_.variables()), ValuesOf(trained_.variables()));
  Checkpoint(trained_).save(prefix_);
  EXPECT_EQ(folder_.Contents(), before);
}

}  // namespace
}  // namespace tracefn::test
