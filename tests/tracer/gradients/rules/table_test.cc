// What finite differences cannot show: that the table is complete, and the values at ties and
// kinks.
#include <set>

#include "tracefn/runtime/op/signature.h"
#include "tracefn/tests/tracer/gradients/rules/application.h"
#include "tracefn/tests/tracer/helpers.h"
#include "tracefn/tracer/gradients/rule.h"

namespace tracefn::test {
namespace {

using internal::AllOps;
using internal::FindGradientRule;
using internal::TensorAccess;

// The tape names these in an error. docs/gradients.md lists them.
bool IsLeftWithoutRule(std::string_view op) {
  static const std::set<std::string_view> kOps = {"AudioSpectrogram",
                                                  "Bincount",
                                                  "Bitcast",
                                                  "DenseBincount",
                                                  "ListDiff",
                                                  "Mfcc",
                                                  "NonMaxSuppressionV5",
                                                  "OptionalFromValue",
                                                  "OptionalGetValue",
                                                  "ParseExample",
                                                  "ParseExampleV2",
                                                  "ParseSingleExample",
                                                  "RaggedBincount",
                                                  "ResizeArea",
                                                  "SparseBincount",
                                                  "Unique",
                                                  "UniqueWithCounts"};
  return kOps.contains(op) || op.starts_with("TensorList") || op.starts_with("TensorArray");
}

bool MayCarryGradient(const std::vector<internal::ArgSpec>& arguments,
                      const internal::Signature& signature) {
  return std::ranges::any_of(arguments, [&](const internal::ArgSpec& argument) {
    const auto may_be = [&](DType dtype) {
      return argument.type_attr < 0 ? argument.fixed_dtype == dtype
                                    : signature.attrs[argument.type_attr].allowed.contains(dtype);
    };
    return std::ranges::any_of(std::array{float32, complex64, DType::kResource, DType::kVariant},
                               may_be);
  });
}

TEST(GradientTable, ClassifiesEveryOpThatAGradientCanReach) {
  for (const internal::OpDef* op : AllOps().ops()) {
    const internal::Signature& signature = op->signature();
    const bool names_functions = op->attrs.find(": func") != std::string_view::npos;
    if (names_functions || !MayCarryGradient(signature.inputs, signature) ||
        !MayCarryGradient(signature.outputs, signature)) {
      continue;
    }
    EXPECT_NE(FindGradientRule(op->name) != nullptr, IsLeftWithoutRule(op->name))
        << op->name << " needs either an entry in tracer/gradients/rules, or a place in this test";
  }
}

TEST(GradientTable, EveryRuleHasACaseForFiniteDifferences) {
  std::set<std::string, std::less<>> checked = {"PreventGradient"};  // which only throws
  for (const RuleCase& row : AllRuleCases()) checked.insert(row.op);
  for (const internal::OpDef* op : AllOps().ops()) {
    const internal::GradientRule* rule = FindGradientRule(op->name);
    EXPECT_EQ(rule != nullptr && rule->function != internal::kNoGradient,
              checked.contains(op->name))
        << op->name;
  }
}

TEST(GradientTable, StaticShapesLeaveNoShapeArithmetic) {
  for (const RuleCase& row : AllRuleCases()) {
    const Application application = Application::Of(row);
    const Tensors arguments = application.Arguments();
    // The sizes of what these give depend on the data.
    if (row.op.starts_with("S") && row.op.find("Segment") != row.op.npos) continue;
    const GraphDef graph =
        application.Traced(arguments, Application::Known::kShapes).graph().as_graph_def();
    for (const char* op : {"Shape", "Size", "Rank", "BroadcastGradientArgs"}) {
      EXPECT_THAT(to_string(graph), testing::Not(HasSubstr(fmt::format("op: \"{}\"", op))))
          << row.op;
    }
  }
}

// Of the sum of all outputs, by source.
Tensors GradientsOf(const RuleCase& row) {
  const Application application = Application::Of(row);
  Tensors arguments = application.inputs;
  for (const Tensor& output : application.function(arguments))
    arguments.push_back(ones_like(output));
  return application.Gradients(arguments);
}

TEST(GradientRules, FollowTensorFlowAtTiesAndKinks) {
  using internal::Ints;
  const internal::Attrs pool = {
      {"ksize", Ints{1, 1, 2, 1}}, {"strides", Ints{1, 1, 2, 1}}, {"padding", "VALID"}};
  const internal::Attrs pool3d = {
      {"ksize", Ints{1, 1, 1, 2, 1}}, {"strides", Ints{1, 1, 1, 2, 1}}, {"padding", "VALID"}};
  const std::vector<std::pair<RuleCase, std::vector<std::string>>> cases = {
      {{"Relu", {"float32 [0 nan]"}}, {"float32 [0 0]"}},
      {{"Relu6", {"float32 [0 6]"}}, {"float32 [0 0]"}},
      {{"LeakyRelu", {"float32 0"}}, {"float32 0.2"}},
      {{"Elu", {"float32 0"}}, {"float32 1"}},
      {{"Selu", {"float32 0"}}, {"float32 1.050701"}},
      {{"Abs", {"float32 0"}}, {"float32 0"}},
      {{"Sign", {"float32 0"}}, {"float32 0"}},
      {{"Sqrt", {"float32 0"}}, {"float32 inf"}},
      {{"ComplexAbs", {"complex64 0"}}, {"complex64 0"}},
      {{"Pow", {"float32 [0 -2]", "float32 [2 2]"}}, {"float32 [0 -4]", "float32 [0 0]"}},
      {{"DivNoNan", {"float32 1", "float32 0"}}, {"float32 0", "float32 0"}},
      {{"MulNoNan", {"float32 inf", "float32 0"}}, {"float32 0", "float32 inf"}},
      {{"Maximum", {"float32 1", "float32 1"}}, {"float32 1", "float32 0"}},
      {{"Minimum", {"float32 1", "float32 1"}}, {"float32 1", "float32 0"}},
      {{"ClipByValue", {"float32 [0 1]", "float32 0", "float32 1"}},
       {"float32 [1 1]", "float32 0", "float32 0"}},
      {{"Max", {"float32 [2 1 2]", "int32 0"}}, {"float32 [0.5 0 0.5]"}},
      {{"SegmentMin", {"float32 [1 1 2]", "int32 [0 0 0]"}}, {"float32 [0.5 0.5 0]"}},
      {{"TopKV2", {"float32 [2 2]", "int32 1"}}, {"float32 [1 0]"}},
      {{"MaxPool", {"float32(1,1,2,1) [3 3]"}, pool}, {"float32(1,1,2,1) [1 0]"}},
      {{"MaxPool3D", {"float32(1,1,1,2,1) [3 3]"}, pool3d}, {"float32(1,1,1,2,1) [1 1]"}},
      {{"Cast", {"float16 2"}, {{"DstT", float64}}}, {"float16 1"}},
      {{"Tanh", {"bfloat16 0"}}, {"bfloat16 1"}},
  };
  for (const auto& [row, expected] : cases) {
    const Tensors gradients = GradientsOf(row);
    ASSERT_EQ(gradients.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(internal::Matches(TensorAccess::array(gradients[i]), internal::Parse(expected[i]),
                                    {1e-6}))
          << row.op << ", input " << i;
    }
  }
}

Tensor GradientAt(const Tensor& x, const std::function<Tensor(const Tensor&)>& function) {
  GradientTape tape;
  tape.watch(x);
  return tape.gradient(function(x), x);
}

TEST(GradientRules, GiveNoneThroughSteps) {
  for (const char* op :
       {"Ceil", "Floor", "OnesLike", "Rint", "Round", "StopGradient", "ZerosLike"}) {
    EXPECT_FALSE(
        GradientAt(constant(1.5F), [&](const Tensor& x) { return raw_op(op, {x}); }).has_value())
        << op;
  }
  EXPECT_FALSE(
      GradientAt(constant(1.5F), [](const Tensor& x) { return math::floordiv(x, 2); }).has_value());
}

TEST(GradientRules, NameWhatTheyCannotDifferentiate) {
  const auto failure = [](const Tensor& x, const std::function<Tensor(const Tensor&)>& function) {
    return [=] { GradientAt(x, function); };
  };
  EXPECT_THAT(failure(ones({2}), [](const Tensor& x) { return unique(x).y; }),
              Raises<LookupError>("Unique"));
  EXPECT_THAT(
      failure(ones({2}),
              [](const Tensor& x) { return raw_op("PreventGradient", {x}, {{"message", "why"}}); }),
      Raises<LookupError>("Gradient explicitly disabled. Reason: why"));
  EXPECT_THAT(failure(ones({2}),
                      [](const Tensor& x) {
                        return raw_op("ScaleAndTranslate",
                                      {ones({1, 2, 2, 1}), {2, 2}, x, zeros({2})});
                      }),
              Raises<LookupError>("ScaleAndTranslate, with respect to its scale"));
  EXPECT_THAT(failure(zeros({}),
                      [](const Tensor& x) {
                        return sqrt(raw_op("CheckNumerics", {x}, {{"message", "here"}})[0]);
                      }),
              Raises<InvalidArgumentError>("detected in gradient. here"));
}

TEST(GradientRules, AMeanOfManyHalvesDoesNotOverflow) {
  const Tensor gradient =
      GradientAt(ones({1 << 17}, float16), [](const Tensor& x) { return reduce_mean(x) * 1024; });
  EXPECT_EQ(cast(gradient[0], float32).item<float>(), 1.0F / 128);
}

TEST(GradientRules, TheLossesAreSmoothAtZero) {
  const Tensor labels = constant({1.0F, 0.0F});
  EXPECT_THAT(Floats(GradientAt(zeros({2}),
                                [&](const Tensor& x) {
                                  return nn::sigmoid_cross_entropy_with_logits(labels, x);
                                })),
              ElementsAre(-0.5, 0.5));
  EXPECT_THAT(Floats(GradientAt(zeros({2}),
                                [&](const Tensor& x) {
                                  return nn::weighted_cross_entropy_with_logits(labels, x, 3);
                                })),
              ElementsAre(-1.5, 0.5));
  EXPECT_THAT(Floats(GradientAt(zeros({2}), [](const Tensor& x) { return clip_by_norm(x, 1); })),
              ElementsAre(1, 1));
}

}  // namespace
}  // namespace tracefn::test
