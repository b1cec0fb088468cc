// What cases.h declares, and a test that it notices what it should.
#include "tracefn/tests/tracer/ops/cases.h"

#include "tracefn/proto.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::test {
namespace {

using internal::TensorAccess;

enum class Mode { kEager, kStatic, kOpenDimensions, kUnknownRank };
constexpr std::string_view kModeNames[] = {"eager", "traced", "open dimensions", "unknown rank"};

Tensor Parsed(std::string_view text) { return TensorAccess::Make(internal::Parse(text)); }

TensorSpec SpecOf(std::string_view text, Mode mode) {
  const Tensor tensor = Parsed(text);
  if (mode == Mode::kStatic) return TensorSpec(tensor.shape(), tensor.dtype());
  if (mode == Mode::kUnknownRank) return TensorSpec(none, tensor.dtype());
  return TensorSpec(std::vector<int64_t>(tensor.shape().rank(), -1), tensor.dtype());
}

ConcreteFunction Traced(const Inputs& in, Expression expression, Mode mode) {
  return function(expression, {.args = {"x", "y", "z"}})
      .get_concrete_function(SpecOf(in.x, mode), SpecOf(in.y, mode), SpecOf(in.z, mode));
}

Tensor Evaluate(const Inputs& in, Expression expression, Mode mode) {
  if (mode == Mode::kEager) return expression(Parsed(in.x), Parsed(in.y), Parsed(in.z));
  return Traced(in, expression, mode).call_flat({Parsed(in.x), Parsed(in.y), Parsed(in.z)});
}

}  // namespace

testing::AssertionResult Gives(const Inputs& inputs, Expression expression,
                               std::string_view expected) {
  for (Mode mode : {Mode::kEager, Mode::kStatic, Mode::kOpenDimensions, Mode::kUnknownRank}) {
    if (mode == Mode::kUnknownRank && inputs.needs_rank) continue;
    const std::string_view how = kModeNames[static_cast<int>(mode)];
    try {
      const Tensor result = Evaluate(inputs, expression, mode);
      // The expected values are written with seven digits.
      auto matches = internal::Matches(TensorAccess::array(result), internal::Parse(expected),
                                       {.relative = 2e-6, .absolute = 1e-7});
      if (!matches) return matches << " (" << how << ": " << result << ")";
    } catch (const Error& error) {
      return testing::AssertionFailure() << how << ": " << error.what();
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Fails(const Inputs& inputs, Expression expression, std::string_view text,
                               SourceLocation test) {
  for (Mode mode : {Mode::kEager, Mode::kStatic}) {
    const std::string_view how = kModeNames[static_cast<int>(mode)];
    try {
      return testing::AssertionFailure() << how << " gave " << Evaluate(inputs, expression, mode);
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (message.find(text) == message.npos || message.find(test.file) == message.npos) {
        return testing::AssertionFailure() << how << ": " << message;
      }
    }
  }
  return testing::AssertionSuccess();
}

std::string NodesOf(const Inputs& inputs, Expression expression) {
  const GraphDef graph = Traced(inputs, expression, Mode::kStatic).graph().as_graph_def();
  std::string text;
  const int nodes = graph.message().node_size();
  const int end = nodes - (graph.message().node(nodes - 1).op() == "NoOp" ? 2 : 1);
  for (int i = 3; i < end; ++i) {
    const auto& node = graph.message().node(i);
    text += fmt::format("{}{}:{}", text.empty() ? "" : " ", node.name(), node.op());
  }
  return text;
}

TEST(Cases, NoticeWrongResultsAndMissingErrors) {
  const Inputs in = {"float32 [1 2]"};
  EXPECT_TRUE(Gives(in, EXPRESSION(x), "float32 [1 2]"));
  EXPECT_FALSE(Gives(in, EXPRESSION(x), "float32 [1 2.001]"));
  EXPECT_FALSE(Gives(in, EXPRESSION(x), "float64 [1 2]"));
  EXPECT_FALSE(Gives(in, EXPRESSION(x.is_symbolic() ? -x : x), "float32 [1 2]"));
  EXPECT_FALSE(Fails(in, EXPRESSION(x), ""));
  EXPECT_FALSE(Fails(in, EXPRESSION(x + y), "some other error"));
}

}  // namespace tracefn::test
