// What a function holds does not grow with its calls, its shapes or its assignments.
#include <thread>

#include "tracefn/tests/tracer/helpers.h"

#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
#include <malloc.h>
#define TRACEFN_HAS_MALLINFO2
#endif

namespace tracefn::test {
namespace {

int64_t LiveBytes() {
#ifdef TRACEFN_HAS_MALLINFO2
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
#else
  return 0;
#endif
}

class FlatMemory : public testing::Test {
 protected:
  void SetUp() override {
    const int64_t before = LiveBytes();
    const Tensor megabyte = zeros({1 << 18});
    if (LiveBytes() - before < 1 << 20) GTEST_SKIP() << "this allocator does not report its bytes";
  }

  // By a fifth of the turns every cache is full. The bound is under one small block a turn.
  static void ExpectFlat(int turns, const std::function<void(int)>& turn) {
    for (int i = 0; i < turns / 5; ++i) turn(i);
    const int64_t early = LiveBytes();
    for (int i = turns / 5; i < turns; ++i) turn(i);
    EXPECT_LT(LiveBytes() - early, 100'000);
  }
};

Tensor Scores(const Tensor& x) { return reduce_sum(tanh(x) + 1.0F); }

// All have no elements, so that it does not matter which of them the caches hold.
Tensor OfShapeNumber(int turn) { return zeros({0, 1 + turn}); }

TEST_F(FlatMemory, OverManyCalls) {
  const auto f = function(Scores);
  const Tensor x = Ones({4, 4});
  ExpectFlat(1'000'000, [&](int) { f(x); });
}

TEST_F(FlatMemory, OverManyShapes) {
  const auto open = function(Scores, {.args = {"x"}, .input_signature = {TensorSpec({-1, -1})}});
  ExpectFlat(10'000, [&](int turn) { open(OfShapeNumber(turn)); });
  const GraphDef graph_def = open.get_concrete_function(Ones({1, 1})).graph().as_graph_def();
  const ConcreteFunction loaded = Model(graph_def).prune({"x"}, {"Identity"});
  ExpectFlat(10'000, [&](int turn) { loaded(OfShapeNumber(turn)); });
  const auto retraced = function(Scores, {.max_traces = 100});
  ExpectFlat(10'000, [&](int turn) { retraced(OfShapeNumber(turn)); });
}

TEST_F(FlatMemory, AThreadThatNoLongerCallsKeepsNoOldWeights) {
  constexpr int64_t kElements = 1 << 20;
  Variable weights(Ones({kElements}));
  const auto f = function([&](const Tensor& at) { return gather(weights, at); }, {.threads = 1});
  const Tensor at = constant(7);
  f(at);
  std::thread([&] { f(at); }).join();
  const int64_t before = LiveBytes();
  weights.assign(zeros({kElements}));
  EXPECT_EQ(f(at).item<float>(), 0);
  EXPECT_LT(LiveBytes() - before, kElements);
}

}  // namespace
}  // namespace tracefn::test
