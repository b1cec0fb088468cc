// After a failed allocation or a cancellation, a function and its variables give the right answer.
#include "tracefn/tests/tracer/faults/faults.h"
#include "tracefn/tests/tracer/save/modules.h"

namespace tracefn::test {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;

MATCHER_P(IsAbout, expected, to_string(expected)) {
  *result_listener << to_string(arg);
  if (arg.dtype() != float32) return to_string(arg) == to_string(expected);
  return arg.shape() == expected.shape() && testing::Value(Floats(arg), Near(expected));
}

// With `is_warm`, the fault meets a call for shapes that the function has been called with.
void ExpectCallsRecover(const Unary& body, const Tensor& x, bool is_warm,
                        const FunctionOptions& options = {.threads = 1}) {
  const Tensor expected = body(x);
  WithEachFault([&](const Attempt& attempt) {
    const auto f = function(body, options);
    if (is_warm) f(x);
    Tensor result;
    if (attempt([&] { result = f(x); })) {
      EXPECT_THAT(result, IsAbout(expected));
    }
    EXPECT_THAT(f(x), IsAbout(expected));
  });
}

Tensor Weights(const TensorShape& shape) {
  return reshape(sin(cast(range(size(Ones(shape))), float32)), shape) / 4;
}

Tensor Branches(const Tensor& x) {
  const auto twice = function([](const Tensor& y) { return y + y; });
  if (reduce_sum(x) > 0) return twice(x);
  return cond(x[0][0] > 0, [&] { return -x; }, [&] { return x; });
}

Tensor Loop(const Tensor& x) {
  return scan([](const Tensor& sum, const Tensor& row) { return tanh(sum + row); }, x);
}

Tensor Strings(const Tensor& x) {
  const Tensor texts = strings::as_string(boolean_mask(x, x > 0));
  return strings::split(texts + " and more than fits in place").flat_values();
}

Tensor Gradient(const Tensor& x) {
  GradientTape tape;
  tape.watch(x);
  return tape.gradient(cond(x[0][0] > 0, [&] { return sin(x); }, [&] { return x; }), x);
}

constexpr const char* kBodies[] = {"Dense", "Convolution", "Branches",
                                   "Loop",  "Strings",     "Gradient"};

class Calls : public testing::TestWithParam<int> {
 protected:
  static Unary Body() {
    const Unary dense = [w = Variable(Weights({2, 20})), b = Weights({20})](const Tensor& x) {
      return nn::softmax(nn::relu(matmul(x, w) + b) * 2 + 1);
    };
    const Unary conv = [w = Weights({3, 3, 1, 4})](const Tensor& x) {
      return nn::max_pool2d(nn::relu(nn::conv2d(reshape(x, {1, 3, 2, 1}), w, 1, "SAME")), 2, 1,
                            "VALID");
    };
    return std::vector<Unary>{dense, conv, Branches, Loop, Strings, Gradient}[GetParam()];
  }
};

TEST_P(Calls, ATraceAndItsFirstCall) { ExpectCallsRecover(Body(), Batch(), false); }

TEST_P(Calls, ALaterCall) { ExpectCallsRecover(Body(), Batch(), true); }

TEST_P(Calls, ARunner) {
  const Unary body = Body();
  const Tensor x = Batch();
  const Tensor expected = body(x);
  for (const bool prepares : {false, true}) {
    WithEachFault([&](const Attempt& attempt) {
      const auto f = function(body, {.threads = 1}).get_concrete_function(TensorSpec({3, 2}));
      std::optional<Runner> runner;
      Status status;
      const bool ran = attempt([&] {
        runner.emplace(f).bind_input(x);
        if (prepares) runner->prepare();
        status = runner->run();
      });
      if (ran && status.ok()) {
        EXPECT_THAT(runner->output(), IsAbout(expected));
      }
      EXPECT_THAT(status.code(), testing::AnyOf(ErrorCode::kOk, ErrorCode::kResourceExhausted,
                                                ErrorCode::kCancelled));
      if (!runner) return;
      runner->bind_input(x);
      ASSERT_EQ(to_string(runner->run()), "OK");
      EXPECT_THAT(runner->output(), IsAbout(expected));
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Faults, Calls, testing::Range(0, 6),
                         [](const auto& info) { return kBodies[info.param]; });

TEST(Faults, ACallOnSeveralThreads) {
  const Unary body = [w = Weights({96, 96})](const Tensor& x) {
    return reduce_max(tanh(matmul(x, w)) + exp(x), {.axis = 0});
  };
  ExpectCallsRecover(body, Weights({400, 96}), true, {.threads = 3});
}

TEST(Faults, APlanForNewShapesOrNewWeights) {
  const Tensor x = Batch();
  const Tensor row = x[Slice{.stop = 1}];
  for (const bool has_new_weights : {false, true}) {
    WithEachFault([&](const Attempt& attempt) {
      const Dense layer(2, 3, 1);
      const ConcreteFunction f = OfRows(std::cref(layer)).get_concrete_function();
      f(x);
      if (has_new_weights) layer.w.assign_add(Ones({2, 3}));
      attempt([&] { f(row); });
      EXPECT_THAT(f(row)[0], IsAbout(layer(row)));
      EXPECT_THAT(f(x)[0], IsAbout(layer(x)));
    });
  }
}

TEST(Faults, AStatefulCallLeavesEachVariableWhole) {
  const std::string old_text(40, 'o');
  const std::string new_text(80, 'n');
  const Tensor texts = constant({new_text, new_text});
  const Tensor ones = Ones({100});
  WithEachFault([&](const Attempt& attempt) {
    const Variable sums(ones);
    const Variable labels(constant({old_text, old_text}) + "");
    const auto step = function([&](const Tensor& x, const Tensor& names) {
      labels.assign(names);
      return reduce_sum(sums.assign_add(x));
    });
    const auto read = function([&] { return reduce_sum(sums); });
    read();
    attempt([&] { step(ones, texts); });
    const float total = reduce_sum(sums).item<float>();
    EXPECT_THAT(total, testing::AnyOf(100, 200));
    EXPECT_THAT(labels.read_value().to_vector<std::string>(),
                testing::AnyOf(testing::Each(old_text), testing::Each(new_text)));
    EXPECT_EQ(read().item<float>(), total);
    EXPECT_EQ(step(ones, texts).item<float>(), total + 100);
    EXPECT_EQ(read().item<float>(), total + 100);
  });
}

TEST(Faults, ATableKeepsItsEntries) {
  const Tensor keys = cast(range(5, 25), int64);
  const std::vector<Tensor> entries = {keys, Ones({20, 2})};
  WithEachFault([&](const Attempt& attempt) {
    const Model model = FilledTable();
    const ConcreteFunction insert = model.prune({"keys", "values"}, {}, {"insert"});
    attempt([&] { insert.call_flat(entries); });
    insert.call_flat(entries);
    EXPECT_THAT(Floats(model.prune({"keys"}, {"find"})({{"keys", {4, 24, 25}}})[0]),
                ElementsAre(1, 2, 1, 1, -1, -1));
  });
}

void ExpectTrainingRecovers(bool traces_step, bool traces_forward) {
  const Tensor x = Batch();
  const Tensor start = Weights({2, 2});
  Tensor expected;
  const auto scenario = [&](const Attempt& attempt) {
    const Variable w(start);
    const optimizers::SGD sgd({.learning_rate = 0.5, .momentum = 0.5});
    Unary forward = [&](const Tensor& rows) { return tanh(matmul(rows, w)); };
    if (traces_forward) forward = function(forward);
    Unary step = [&](const Tensor& rows) {
      GradientTape tape;
      const Tensor y = forward(rows);
      sgd.apply_gradients({tape.gradient(y, w)}, {w});
      return y;
    };
    if (traces_step) step = function(step);
    attempt([&] { step(x); });
    // A step that fails may have changed some of these.
    w.assign(start);
    for (const Variable& v : sgd.variables()) {
      if (v.shape() == w.shape()) v.assign(zeros_like(v));
    }
    step(x);
    EXPECT_EQ(sgd.variables().size(), 3);
    if (!expected.has_value()) expected = w.read_value();
    EXPECT_THAT(w.read_value(), IsAbout(expected));
  };
  scenario([](const auto&) { return false; });
  WithEachFault(scenario, {.bad_alloc = !traces_step});
}

TEST(Faults, ATracedTrainingStep) { ExpectTrainingRecovers(true, false); }

TEST(Faults, AnEagerTrainingStep) { ExpectTrainingRecovers(false, false); }

TEST(Faults, ACallUnderATape) { ExpectTrainingRecovers(false, true); }

}  // namespace
}  // namespace tracefn::test
