#include "tracefn/tests/support/op_cases.h"

#include <algorithm>

#include "tracefn/ops/registry.h"
#include "tracefn/ops/simd/target.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/support/graph_builder.h"

namespace tracefn::internal {
namespace {

using Results = absl::StatusOr<std::vector<Array>>;

// How a plan learns of the op's inputs.
struct Way {
  enum class Shapes { kStatic, kOpen, kUnknownRank };

  std::string name;
  Shapes shapes = Shapes::kStatic;
  int constant = -1;             // the input that is one
  bool others_constant = false;  // or the only one that is not
  int threads = 1;
};

std::vector<Way> WaysFor(int inputs) {
  std::vector<Way> ways = {{"static shapes"},
                           {"open dimensions", Way::Shapes::kOpen},
                           {"unknown ranks", Way::Shapes::kUnknownRank},
                           {.name = "two threads", .threads = 2}};
  for (int i = 0; i < std::min(inputs, 4); ++i) {
    ways.push_back({fmt::format("input {} constant", i), Way::Shapes::kStatic, i});
  }
  if (inputs > 1) {
    ways.push_back({"all but the first constant", Way::Shapes::kStatic, 0, true});
    ways.push_back({"open, and all but the first constant", Way::Shapes::kOpen, 0, true});
    ways.push_back(
        {"unknown rank, and all but the first constant", Way::Shapes::kUnknownRank, 0, true});
  }
  return ways;
}

Results RunPlanned(std::string_view op, const Attrs& attrs, const std::vector<Array>& inputs,
                   const Way& way, size_t outputs) {
  GraphBuilder builder;
  std::vector<std::string> names;
  for (const Array& input : inputs) {
    const Shape declared = way.shapes == Way::Shapes::kStatic ? input.shape()
                           : way.shapes == Way::Shapes::kOpen ? Shape::OfRank(input.shape().rank())
                                                              : Shape::UnknownRank();
    const bool is_constant = (std::ssize(names) == way.constant) != way.others_constant;
    names.push_back(is_constant ? builder.Constant(input) : builder.Input(input, declared));
  }
  const std::string node = builder.Op(op, names, attrs);
  std::vector<std::string> fetches;
  fetches.reserve(outputs);
  for (size_t i = 0; i < outputs; ++i) fetches.push_back(fmt::format("{}:{}", node, i));
  if (outputs == 0) fetches.push_back("^" + node);

  ASSIGN_OR_RETURN(Graph graph, builder.Import(fetches));
  std::vector<Shape> inferred;
  for (Value result : graph.results()) inferred.push_back(result.shape());
  const bool doomed = std::ranges::any_of(graph.nodes(), &Node::is_doomed);
  const Program program(std::move(graph), {.threads = way.threads});
  ASSIGN_OR_RETURN(std::vector<Array> results, CallProgram(program, builder.inputs()));
  EXPECT_FALSE(doomed) << "inference refuses a call that works";
  for (size_t i = 0; i < outputs; ++i) {
    EXPECT_TRUE(Compatible(inferred[i], results[i].shape()))
        << fmt::format("inferred {} for a result of shape {}", inferred[i], results[i].shape());
  }
  return results;
}

void ForEachWay(std::string_view op, const Attrs& attrs, const std::vector<Array>& inputs,
                size_t outputs, const std::function<void(const Results&)>& check) {
  const OpDef* definition = AllOps().Find(op);
  ASSERT_NE(definition, nullptr) << op << " is not registered";
  {
    SCOPED_TRACE(fmt::format("{}, eager", op));
    const absl::StatusOr<Arrays> results = RunEager(*definition, attrs, inputs);
    check(results.ok() ? Results(std::vector(results->begin(), results->end())) : results.status());
  }
  for (const Way& way : WaysFor(static_cast<int>(inputs.size()))) {
    SCOPED_TRACE(fmt::format("{}, a plan with {}", op, way.name));
    check(RunPlanned(op, attrs, inputs, way, outputs));
  }
}

std::vector<Array> ParseAll(const std::vector<std::string>& texts) {
  std::vector<Array> arrays(texts.size());
  std::ranges::transform(texts, arrays.begin(), Parse);
  return arrays;
}

}  // namespace

void ExpectOp(std::string_view op, const Attrs& attrs, const std::vector<Array>& inputs,
              const std::vector<Array>& expected, Tolerance tolerance) {
  bool failed = false;  // one report is enough
  ForEachWay(op, attrs, inputs, expected.size(), [&](const Results& results) {
    if (failed) return;
    failed = !results.ok() || results->size() != expected.size();
    EXPECT_FALSE(failed) << "expected " << expected.size() << " outputs; " << results.status();
    for (size_t i = 0; !failed && i < expected.size(); ++i) {
      const testing::AssertionResult match = Matches((*results)[i], expected[i], tolerance);
      EXPECT_TRUE(match) << "output " << i;
      failed = !match;
    }
  });
}

void ExpectOpFails(std::string_view op, const Attrs& attrs, const std::vector<Array>& inputs,
                   std::string_view text) {
  ForEachWay(op, attrs, inputs, 0,
             [&](const Results& results) { EXPECT_TRUE(FailsWith(results.status(), text)); });
}

Outcome Gives(std::vector<std::string> outputs, Tolerance tolerance) {
  return {std::move(outputs), tolerance, {}};
}

Outcome Fails(std::string text) { return {{}, {}, std::move(text)}; }

void ExpectCases(const std::vector<OpCase>& cases) {
  for (const OpCase& row : cases) {
    SCOPED_TRACE(
        fmt::format("row {}: {}", &row - cases.data(), testing::PrintToString(row.inputs)));
    if (row.outcome.error.empty()) {
      ExpectOp(row.op, row.attrs, ParseAll(row.inputs), ParseAll(row.outcome.outputs),
               row.outcome.tolerance);
    } else {
      ExpectOpFails(row.op, row.attrs, ParseAll(row.inputs), row.outcome.error);
    }
  }
}

void ForEachSimdTarget(const std::function<void()>& test) {
  const SimdTarget before = ActiveSimdTarget();
  for (SimdTarget target : SupportedSimdTargets()) {
    SCOPED_TRACE(std::string(NameOf(target)));
    SetSimdTargetForTest(target);
    test();
  }
  SetSimdTargetForTest(before);
}

}  // namespace tracefn::internal
