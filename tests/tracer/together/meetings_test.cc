// Cases in which variables, control flow, tapes and saving meet.
#include "tracefn/tests/support/scratch_folder.h"
#include "tracefn/tests/tracer/control/helpers.h"

namespace tracefn::test {
namespace {

const GradientOptions kZeros = {.unconnected_gradients = UnconnectedGradients::kZero};

TEST(Together, ANativeBranchTellsEqualWatchedTensorsApart) {
  for (const int size : {1, 200}) {
    const Tensor a = ones({size});
    const Tensor b = ones({size});
    const auto f = function([&](const Tensor& p) { return p ? a * 2 : b * 2; });
    GradientTape tape;
    tape.watch({a, b});
    const std::vector<Tensor> gradients = tape.gradient(f(false), {a, b}, kZeros);
    EXPECT_THAT(Floats(gradients[0]), testing::Each(0));
    EXPECT_THAT(Floats(gradients[1]), testing::Each(2));
  }
}

TEST(Together, WhatIsCapturedAfterANativeBranchIsRecordedOnce) {
  const std::vector<float> memory(200, 1);
  for (const Tensor& weights : {ones({1}), ones({200}), borrow(memory, {200})}) {
    const auto f = function([&](const Tensor& x) { return (x > 0 ? x : -x) * weights; });
    const ConcreteFunction traced = f.get_concrete_function(1.0F);
    EXPECT_EQ(CountOps(traced, "Mul"), 1);
    EXPECT_LE(CountOps(traced, "Placeholder"), 2);
  }
}

TEST(Together, AnInitialValueNeverMissesAnAssignmentAroundItsTrace) {
  const Variable source(1.0F);
  const Variable other(1.0F);
  Variable made;
  const auto make = [&] {
    if (!made.has_value()) made = Variable(source * 2);
    return made.read_value();
  };
  const auto in_branch = [&](const Variable& assigned) {
    return function([&](const Tensor& x) {
      assigned.assign(x);
      return cond(x > 0, make, make);
    })(5.0F);
  };
  const auto in_call = function([&] {
    function([&] { source.assign(5); })();
    return function(make)();
  });
  EXPECT_THAT([&] { in_branch(source); }, Raises<ValueError>("depend on an assignment"));
  EXPECT_THAT([&] { in_call(); }, Raises<ValueError>("depend on an assignment"));
  EXPECT_EQ(in_branch(other).item<float>(), 2);
}

TEST(Together, ATapeCannotBePausedInsideABranch) {
  const auto f = function([](const Tensor& x) {
    GradientTape tape;
    const auto paused = [&] {
      const auto pause = tape.stop_recording();
      return x * x;
    };
    return cond(x > 0, paused, paused);
  });
  EXPECT_THAT([&] { f(1.0F); }, Raises<ValueError>("use tf::stop_gradient"));
}

TEST(Together, ATapeIsOfNoUseAfterItsTrace) {
  const Variable v(2.0F);
  std::optional<GradientTape> tape;
  const Tensor y = function([&] {
    tape.emplace();
    return v * v;
  })();
  EXPECT_THAT([&] { tape->gradient(y, v); }, Raises<ValueError>("take its gradient there"));
}

TEST(Together, ATapeGivesItsGradientInsideABranch) {
  const Variable v(2.0F);
  const auto f = [&](const Tensor& x) {
    GradientTape tape;
    const Tensor y = x * v * v;
    return cond(x > 0, [&] { return tape.gradient(y, v); }, [&] { return x; });
  };
  EXPECT_EQ(BothWays(f, 3.0F).item<float>(), 12);
}

TEST(Together, AGradientIsNotSplitBetweenAnArgumentAndACapture) {
  const Variable captured(2.0F);
  const auto slope = [&](const Variable& passed, bool for_passed) {
    GradientTape tape;
    return tape.gradient(captured * passed, for_passed ? passed : captured);
  };
  for (const bool for_passed : {false, true}) {
    const auto inner = function(slope);
    const auto outer = function([&](const Variable& v) { return inner(v, for_passed); });
    const auto refuses = Raises<ValueError>("both an argument of the traced function and captured");
    EXPECT_THAT([&] { function(slope)(captured, for_passed); }, refuses);
    // A trace for another variable is no different.
    const Variable other(3.0F);
    EXPECT_EQ(outer(other).item<float>(), for_passed ? 2 : 3);
    EXPECT_THAT([&] { inner(captured, for_passed); }, refuses);
    EXPECT_THAT([&] { outer(captured); }, refuses);
    EXPECT_THAT([&] { outer.get_concrete_function(other)(captured); }, refuses);
    EXPECT_THAT([&] { function([&] { return outer(captured); })(); }, refuses);
    EXPECT_EQ(outer.trace_count(), 1);
  }
  EXPECT_EQ(function(slope)(Variable(3.0F), false).item<float>(), 3);
}

TEST(Together, ABranchOrALoopThatIsReadOnlyForItsShapeStillFails) {
  const auto pick = [](const Tensor& i) { return gather(constant({1.0F, 2.0F}), i); };
  const auto branch = function([&](const Tensor& i) {
    return cond(
        i > 0, [&] { return std::pair(pick(i), i); }, [&] { return std::pair(Ones({}), i); });
  });
  const auto loop = function([&](const Tensor& i) {
    return while_loop(
        [&](const Tensor&, const Tensor& turn) { return turn <= i; },
        [&](const Tensor&, const Tensor& turn) { return std::pair(pick(turn), turn + 1); },
        std::pair(Ones({}), constant(0)));
  });
  for (const auto& producer : {branch, loop}) {
    for (const bool reads_other : {false, true}) {
      // tf::shape would record a constant.
      const auto f = function([&](const Tensor& i) {
        const auto [picked, other] = producer(i);
        return std::pair(raw_op("Shape", {picked})[0], reads_other ? other : i);
      });
      EXPECT_EQ(f(1).first.shape(), TensorShape({0}));
      EXPECT_THAT([&] { f(2); }, Raises<InvalidArgumentError>("2 is not in [0, 2)"));
    }
  }
}

TEST(Together, ALoopInABranchKeepsItsShapesUnderATape) {
  const auto f = function([](const Tensor& x) {
    const auto doubled = [&] {
      return while_loop([](auto y) { return y[0] < 4; }, [](auto y) { return y * 2; }, x);
    };
    GradientTape tape;
    tape.watch(x);
    return cond(x[0] > 0, doubled, [&] { return x; });
  });
  EXPECT_EQ(f.get_concrete_function(ones({2})).outputs()[0].shape(), TensorShape({2}));
}

TEST(Together, AGradientThatReachesATensorArrayNamesTheOp) {
  const auto slope_of = [](const std::function<Tensor(Tensor, TensorArray)>& f) {
    return [f] {
      const Tensor x = constant(3.0F);
      GradientTape tape;
      tape.watch(x);
      tape.gradient(f(x, TensorArray(float32, {.size = 1})), x);
    };
  };
  const auto stacked = [](auto x, auto array) { return array.write(0, x).stack(); };
  const auto written_in_a_branch = [](auto x, auto array) {
    return cond(x > 0, [&] { return array.write(0, x); }, [&] { return array; }).read(0);
  };
  const auto read_in_a_branch = [](auto x, auto array) {
    array = array.write(0, x);
    return cond(x > 0, [&] { return array.read(0); }, [&] { return x; });
  };
  ExpectBothRaise<LookupError>(slope_of(stacked), "no entry for: TensorListStack");
  ExpectBothRaise<LookupError>(slope_of(written_in_a_branch), "no entry for: TensorListGetItem");
  ExpectBothRaise<LookupError>(slope_of(read_in_a_branch), "no entry for: TensorListGetItem");
}

TEST(Together, NoRowsKeepTheOpenDimensionsThatPassThrough) {
  const std::function<Tensor(Tensor)> passes[] = {
      [](const Tensor& x) { return map_fn([](auto row) { return transpose(row * 2); }, x); },
      [](const Tensor& x) {
        return scan([](auto, auto row) { return row; }, x, reduce_sum(x, {.axis = 0}));
      }};
  for (const auto& pass : passes) {
    const auto open = function(pass, {.input_signature = {TensorSpec({none, none, none})}});
    for (const int rows : {0, 1}) {
      EXPECT_EQ(to_string(open(ones({rows, 2, 3}))), to_string(pass(ones({rows, 2, 3}))));
    }
  }
}

struct Lazy : Module {
  mutable Variable w;
  TRACEFN_FIELDS(w);

  Tensor operator()(const Tensor& x) const {
    if (!w.has_value()) w = Variable(constant({1.0F, 2.0F}));
    return x * w;
  }
};

TEST(Together, TrainingInABranchOfALoopResumesFromACheckpoint) {
  struct Run {
    Lazy model;
    optimizers::Adam adam{{.learning_rate = 0.1}};
    train::Checkpoint checkpoint{{{"model", model}, {"adam", adam}}};

    Tensor Train(const Tensor& turns) const {
      const auto step = [&](const Tensor& i) {
        GradientTape tape;
        const Tensor loss = reduce_sum(square(model(ones({2}))));
        if (i % 2 == 0) adam.apply_gradients({tape.gradient(loss, model.w)}, {model.w});
        return i + 1;
      };
      while_loop([&](const Tensor& i) { return i < turns; }, step, 0);
      return model.w.read_value();
    }
    Tensor TrainTraced(int turns) const {
      return function([this](const Tensor& n) { return Train(n); })(turns);
    }
  };
  const ScratchFolder folder;
  const Run first;
  first.TrainTraced(4);
  first.checkpoint.write(folder / "half");
  Run second;
  second.model(ones({2}));
  second.checkpoint.read(folder / "half").assert_consumed();
  EXPECT_THAT(Floats(second.TrainTraced(4)),
              testing::Pointwise(testing::FloatEq(), Floats(Run().Train(constant(8)))));
}

TEST(Together, ATapeOutlivesTheModuleAndTheFunctionThatItSaw) {
  const Tensor x = constant(3.0F);
  GradientTape tape;
  tape.watch(x);
  Tensor y;
  {
    const Lazy model;
    y = function([&](const Tensor& z) { return z > 0 ? reduce_sum(model(z * z)) : z; })(x);
  }
  const auto [of_x, of_w] = tape.gradient(y, std::pair(x, tape.watched_variables().at(0)));
  EXPECT_EQ(of_x.item<float>(), 18);
  EXPECT_THAT(Floats(of_w), ElementsAre(9, 9));
}

TEST(Together, ASavedDrawKeepsItsOwnSeedBesideTensorFlowsDefault) {
  const auto f = function([] { return random::uniform({2}, {.seed = 2}); });
  EXPECT_THAT(fmt::format("{}", f.get_concrete_function().graph().as_graph_def()),
              HasSubstr("i: 87654321"));
  const ScratchFolder folder;
  saved_model::save(folder / "draw", f);
  random::set_seed(std::nullopt);
  EXPECT_EQ(Floats(load(folder / "draw").signature()()[0]), Floats(f()));
}

}  // namespace
}  // namespace tracefn::test
