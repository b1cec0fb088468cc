// Random graphs give one answer, however they run. TRACEFN_SEEDS=FIRST:COUNT tries other graphs.
#include <cstdio>
#include <cstdlib>

#include "tracefn/tests/support/op_cases.h"
#include "tracefn/tests/tracer/differential/moves.h"
#include "tracefn/tracer/compare/difference.h"

namespace tracefn::test {
namespace {

using internal::TensorAccess;
using Verdict = Comparison::Verdict;

struct Answer {
  Tensors results = {};
  Status status = {};
};

Answer AnswerOf(const std::function<Tensors()>& run) {
  try {
    return {.results = run()};
  } catch (const Error& error) {
    return {.status = {error.code(), error.what()}};
  }
}

// With no `values`, bit for bit. Else those that have a scale get compare's tolerance.
void ExpectSame(const Answer& actual, const Answer& expected, const std::string& way,
                const std::vector<Value>& values = {}) {
  ASSERT_EQ(actual.status.code(), expected.status.code())
      << way << " gives " << actual.status << "\ninstead of " << expected.status;
  for (size_t i = 0; i < expected.results.size(); ++i) {
    const Comparison::Output output = internal::Difference(
        TensorAccess::array(expected.results[i]), TensorAccess::array(actual.results[i]),
        {.rtol = values.empty() || values[i].scale == 0 ? 0 : CompareOptions().rtol,
         .atol = values.empty() ? 0 : 1e-5 * values[i].scale});
    EXPECT_LE(output.verdict, values.empty() ? Verdict::kIdentical : Verdict::kRounding)
        << way << ", result " << i << ": " << output.detail;
  }
}

Answer Eagerly(RandomGraph& graph, const Tensors& inputs, int threads) {
  config::set_num_threads(threads);
  return AnswerOf([&] { return graph.Run(inputs); });
}

// Of each input it leaves open the first dimension, some others, or the rank.
std::vector<TensorSpec> OpenSpecs(RandomGraph& graph) {
  std::vector<TensorSpec> specs;
  for (const Tensor& sample : graph.samples()) {
    Dims dims = sample.shape().as_list();
    for (int64_t& side : dims) {
      if (&side == dims.data() || graph.OneIn(4)) side = -1;
    }
    specs.emplace_back(graph.OneIn(12) ? TensorShape(none) : TensorShape(dims), sample.dtype());
  }
  return specs;
}

// New values, and another size for the first dimensions that are like the first input's.
Tensors OtherInputs(RandomGraph& graph) {
  const Dims first = graph.samples()[0].shape().as_list();
  const int64_t rows = graph.Pick({0, 1, 2, 7});
  Tensors inputs;
  for (const Tensor& sample : graph.samples()) {
    Dims dims = sample.shape().as_list();
    if (!dims.empty() && dims.size() == first.size() && dims[0] == first[0]) dims[0] = rows;
    inputs.push_back(graph.RandomTensor(sample.dtype(), dims));
  }
  return inputs;
}

class Compiled {
 public:
  Compiled(RandomGraph& graph, const FunctionOptions& options)
      : function_([&graph](const Tensors& inputs) { return graph.Run(inputs); }, options) {}

  // False if an op's function needs a rank or a size that the specs leave open.
  bool TraceFor(const std::vector<TensorSpec>& specs) const {
    return AnswerOf([&] { return function_.get_concrete_function(specs), Tensors(); }).status.ok();
  }
  Answer operator()(const Tensors& inputs) const {
    return AnswerOf([&] { return function_(inputs); });
  }

 private:
  Function<Tensors(Tensors)> function_;
};

class RandomGraphs : public testing::Test {
 protected:
  ~RandomGraphs() override { config::set_num_threads(threads_); }

  void ForEachGraph(bool stable, const std::function<void(RandomGraph&)>& check) {
    unsigned first = 0;
    unsigned count = 400;
    if (const char* seeds = std::getenv("TRACEFN_SEEDS")) {
      ASSERT_EQ(std::sscanf(seeds, "%u:%u", &first, &count), 2);
    }
    for (unsigned seed = first; seed < first + count; ++seed) {
      RandomGraph graph(seed, stable);
      Moves(graph).Build();
      SCOPED_TRACE(fmt::format("seed {}\n{}", seed, graph.text()));
      check(graph);
    }
    EXPECT_GE(open_traces_, count * 3 / 4);
  }

  const int threads_ = config::num_threads();
  unsigned open_traces_ = 0;
};

TEST_F(RandomGraphs, ExactFunctionsGiveTheBitsOrTheErrorOfEagerOps) {
  ForEachGraph(/*stable=*/false, [&](RandomGraph& graph) {
    const Tensors& inputs = graph.samples();
    const std::vector<TensorSpec> specs = OpenSpecs(graph);
    const Tensors others = OtherInputs(graph);
    bool is_open = false;
    internal::ForEachSimdTarget([&] {
      const Answer expected = Eagerly(graph, inputs, 1);
      ExpectSame(Eagerly(graph, inputs, 3), expected, "eager on three threads");
      const int threads = graph.Pick({1, 3});
      const Compiled fixed(graph, {.threads = threads, .exact = true});
      ExpectSame(fixed(inputs), expected, "static shapes");
      const Compiled open(graph, {.threads = 4 - threads, .exact = true});
      is_open = open.TraceFor(specs);
      if (!is_open) return;
      ExpectSame(open(inputs), expected, "open shapes");
      ExpectSame(open(others), Eagerly(graph, others, 1), "other inputs");
      ExpectSame(open(inputs), expected, "the first inputs again");
    });
    open_traces_ += is_open;
  });
}

TEST_F(RandomGraphs, RewritesAndSimdTargetsOnlyRoundAndThreadsChangeNothing) {
  ForEachGraph(/*stable=*/true, [&](RandomGraph& graph) {
    const Tensors& inputs = graph.samples();
    const std::vector<TensorSpec> specs = OpenSpecs(graph);
    const Answer expected = Eagerly(graph, inputs, 1);
    bool is_open = false;
    internal::ForEachSimdTarget([&] {
      const Answer alone = Compiled(graph, {.threads = 1})(inputs);
      ExpectSame(alone, expected, "static shapes", graph.results());
      ExpectSame(Compiled(graph, {.threads = 3})(inputs), alone, "three threads");
      const Compiled open(graph, {.threads = 2});
      is_open = open.TraceFor(specs);
      if (is_open) ExpectSame(open(inputs), expected, "open shapes", graph.results());
    });
    open_traces_ += is_open;
  });
}

}  // namespace
}  // namespace tracefn::test
