#include <absl/strings/str_split.h>

#include <cmath>

#include "tracefn/runtime/op/kernel.h"
#include "tracefn/runtime/passes/rule.h"
#include "tracefn/tests/tracer/helpers.h"
#include "tracefn/tracer/compare/difference.h"
#include "tracefn/tracer/internal/apply.h"

namespace tracefn::test {
namespace {

using Cause = Comparison::Cause;
using Verdict = Comparison::Verdict;

Comparison::Output Between(const Tensor& a, const Tensor& b, const CompareOptions& options = {}) {
  return internal::Difference(internal::EagerArray(a), internal::EagerArray(b), options);
}

Tensor Noise(const TensorShape& shape, int seed) {
  return random::stateless_normal(shape, {seed, 0});
}

TEST(Difference, MeasuresThreeWays) {
  const auto rounded = Between(constant({2.0F, 100.0F}), constant({2.0F + 0x3p-22F, 100.0F}));
  EXPECT_EQ(rounded.verdict, Verdict::kRounding);
  EXPECT_EQ(rounded.absolute_error, 0x3p-22);
  EXPECT_EQ(rounded.relative_error, 0x3p-23);
  EXPECT_EQ(rounded.ulp_error, 3);
  EXPECT_EQ(Between(constant(-5e-324), constant(5e-324)).ulp_error, 2);
  EXPECT_EQ(Between(constant(1, float16), constant(1.001, float16)).ulp_error, 1);
  EXPECT_EQ(Between(constant(INT64_MIN), constant(INT64_MAX)).ulp_error, UINT64_MAX);
}

TEST(Difference, AllowsAShareOfTheLargestValueAndNothingElse) {
  const Tensor eager = constant({{0.0F, 1000.0F}});
  EXPECT_EQ(Between(eager, constant({{0.009F, 1000.1F}})).verdict, Verdict::kRounding);
  EXPECT_EQ(Between(eager, constant({{0.02F, 1000.0F}})).detail,
            "at [0,0]: eager 0.0, traced 0.02");
  EXPECT_EQ(Between(eager, constant({{0.02F, 1000.0F}}), {.atol = 0.1}).verdict,
            Verdict::kRounding);
  EXPECT_EQ(Between(constant(NAN), constant(-NAN)).verdict, Verdict::kIdentical);
  EXPECT_EQ(Between(constant(0.0F), constant(-0.0F)).verdict, Verdict::kRounding);
  EXPECT_EQ(Between(constant(INFINITY), constant(3e38F)).verdict, Verdict::kDifferent);
  EXPECT_EQ(Between(constant(1.0F), constant(NAN)).verdict, Verdict::kDifferent);
  EXPECT_EQ(Between(constant(1000000), constant(1000001)).verdict, Verdict::kDifferent);
  EXPECT_EQ(Between(constant({"a", "b"}), constant({"a", "c"})).detail,
            "at [1]: eager b'b', traced b'c'");
  EXPECT_EQ(Between(Ones({2}), Ones({3})).detail, "eager float32 [2], traced float32 [3]");
}

TEST(Compare, FindsNothingInPlainArithmetic) {
  const auto f = function([](Tensor x, int n) { return std::tuple(x * n + 1, tanh(x)); });
  const Comparison report = compare(f, std::vector{1.0F, 2.0F}, 3);
  EXPECT_EQ(to_string(report),
            "Eager and traced results are identical.\n\n"
            "output     absolute   relative        ULPs  verdict\n"
            "output_0          0          0           0  identical\n"
            "output_1          0          0           0  identical");
  EXPECT_EQ(f.trace_count(), 1);
  EXPECT_TRUE(compare(function([](auto x) { return x + 1; }), constant(1)).agrees());
  EXPECT_THAT([&] { compare({.rtol = -1}, f, 1.0F, 1); }, Raises<ValueError>("negative"));
}

// Neg under another name, with a rewrite that forgets the sign.
bool DropSign(internal::Graph& graph, internal::Node& node) {
  graph.ReplaceUses(node.output(), node.input(0));
  return true;
}
constexpr internal::Rule kDropSign = {.name = "drop-sign", .apply = DropSign};
constexpr const internal::Rule* kPlantedRules[] = {&kDropSign};

Tensor BrokenNeg(const Operand& x) {
  static const internal::OpDef kBrokenNeg = {
      .name = "BrokenNeg",
      .inputs = "x: float32",
      .outputs = "y: float32",
      .infer =
          [](internal::InferContext& context) {
            context.set_shape(context.shape(0));
            return absl::OkStatus();
          },
      .prepare = [](internal::PrepareContext& context) -> absl::StatusOr<internal::KernelPtr> {
        return internal::MakeKernel({}, [n = context.shape(0).num_elements()](const auto& args) {
          for (int64_t i = 0; i < n; ++i)
            args.template out<float>()[i] = -args.template in<float>(0)[i];
        });
      },
      .rules = kPlantedRules};
  return internal::Apply(kBrokenNeg, {x});
}

TEST(Compare, NamesAPlantedRuleAndItsNode) {
  const int line = __LINE__ + 3;
  const auto f = function([](Tensor x) {
    for (int i = 0; i < 9; ++i) x = identity(sin(x)) + constant(1.0F) * 2;
    x = BrokenNeg(x);
    print("once a side");
    return exp(x) + 1;
  });
  const Printed printed;
  const Comparison report = compare(f, Noise({5}, 1));
  EXPECT_EQ(report.verdict, Verdict::kDifferent);
  EXPECT_EQ(report.cause, Cause::kRewrite);
  EXPECT_EQ(report.rule, "drop-sign");
  EXPECT_EQ(report.first_difference.value().name, "BrokenNeg");
  EXPECT_EQ(report.first_difference.value().line, line);
  EXPECT_EQ(printed.text(), "once a side\nonce a side\n");
  const std::string text = to_string(report);
  EXPECT_THAT(text, HasSubstr("Rule              drop-sign"));
  for (const auto row : absl::StrSplit(text, '\n')) {
    // A path is never broken.
    EXPECT_TRUE(row.size() <= 80 || row.find('/') != row.npos) << row;
  }

  const Comparison concrete =
      compare(f.get_concrete_function(Ones({5})), std::vector{1, 2, 3, 4, 5});
  EXPECT_EQ(concrete.rule, "drop-sign");
}

TEST(Compare, NamesAStaleCapture) {
  float scale = 2;
  const int line = __LINE__ + 1;
  const auto inner = function([&](Tensor x) { return x * scale; });
  const auto f = function([&](Tensor x) { return inner(x + 1) + 1; });
  EXPECT_TRUE(compare(f, 1.0F).agrees());
  scale = 3;
  const Comparison report = compare(f, 1.0F);
  EXPECT_EQ(report.cause, Cause::kStaleCapture);
  EXPECT_EQ(report.outputs.at(0).detail, "eager 7.0, traced 5.0");
  EXPECT_EQ(report.first_difference.value().name, "PartitionedCall/mul");
  EXPECT_EQ(report.first_difference.value().line, line);
  EXPECT_THAT(report.explanation, HasSubstr("was 2.0 in the trace, and is 3.0 now"));
  EXPECT_EQ(f(1.0F).item<float>(), 5);
  EXPECT_EQ(inner.trace_count(), 1);

  scale = 2.000001F;  // within the tolerance, but no rounding
  EXPECT_FALSE(compare(f, 1.0F).agrees());
}

TEST(Compare, NamesOtherKindsOfStaleness) {
  Tensor weights = Ones({200});
  Variable v(1.0F);
  bool negates = false;
  const auto f = function([&](Tensor x) { return (negates ? -x : x) * weights + v.assign_add(1); });
  f(1.0F);
  const auto explanation = [&] { return compare(f, 1.0F).explanation; };
  const Tensor traced_weights = std::exchange(weights, weights * 2);
  EXPECT_THAT(explanation(), HasSubstr("captured tensor of shape [200] has changed"));
  weights = traced_weights;
  negates = true;
  EXPECT_THAT(explanation(), HasSubstr("records other ops"));
  negates = false;
  v = Variable(7.0F);
  EXPECT_THAT(explanation(), HasSubstr("another variable"));
  EXPECT_EQ(v.read_value().item<float>(), 7);
}

TEST(Compare, ExplainsAnErrorThatPruningHides) {
  const int line = __LINE__ + 2;
  const auto f = function([](Tensor x) {
    gather(x, {3});
    return gather(x, {0});
  });
  const Comparison report = compare(f, constant({0.0F}));
  EXPECT_FALSE(report.agrees());
  EXPECT_EQ(report.cause, Cause::kPrunedError);
  EXPECT_EQ(report.first_difference.value().name, "GatherV2");
  EXPECT_EQ(report.first_difference.value().line, line);
  EXPECT_THAT(report.eager_status.message(), HasSubstr("indices[0] = 3 is not in [0, 1)"));
  EXPECT_TRUE(report.traced_status.ok());

  const Comparison both = compare(f, zeros({0}));
  EXPECT_TRUE(both.agrees());
  EXPECT_THAT(to_string(both), HasSubstr("both fail"));
}

TEST(Compare, FindsTheFirstNan) {
  const auto f =
      function([](Tensor x) { return sqrt(maximum(x, -INFINITY) - 2) + 1; }, {.args = {"x"}});
  const Comparison report = compare(f, 1.0F);
  EXPECT_EQ(report.verdict, Verdict::kIdentical);
  EXPECT_EQ(report.first_non_finite.value().name, "Sqrt");
  EXPECT_EQ(compare(f, INFINITY).first_non_finite.value().name, "x");
  EXPECT_FALSE(compare(f, 3.0F).first_non_finite);
}

TEST(Compare, StartsBothSidesFromOneStateAndLeavesIt) {
  const Variable total({1.0F, 2.0F}, {.name = "total"});
  const Variable unchanged(2.0F);
  const auto f = function([&](const Variable& step) {
    step.assign_add(1);
    return total.assign_add(random::uniform({2}) * unchanged) + random::normal({2}, {.seed = 3});
  });
  const Variable step(0, {.name = "step"});
  for (const std::optional<int64_t> seed : {std::optional<int64_t>(1), {}}) {
    random::set_seed(seed);
    const Comparison report = compare(f, step);
    EXPECT_EQ(report.verdict, Verdict::kIdentical) << report;
    EXPECT_THAT(report.outputs,
                ElementsAre(testing::_, testing::Field(&Comparison::Output::name, "variable total"),
                            testing::Field(&Comparison::Output::name, "variable step")));
    EXPECT_THAT(Floats(total), ElementsAre(1, 2));
    EXPECT_EQ(step.read_value().item<int>(), 0);
    EXPECT_EQ(random::uniform({}).item<float>() == 0.16513085F, seed.has_value());
  }
}

Tensor Scaled(const Tensor& x) {
  return nn::conv2d(x, Noise({1, 1, 8, 8}, 2), 1, "VALID") * Noise({8}, 3);
}

TEST(Compare, TellsRoundingFromADifference) {
  const Tensor x = Noise({1, 4, 4, 8}, 1);
  const Comparison report = compare(function(Scaled), x);
  EXPECT_EQ(report.verdict, Verdict::kRounding) << report;
  EXPECT_TRUE(report.agrees() && report.first_difference);
  EXPECT_EQ(report.rule, "fuse-conv-epilogue") << report;
  EXPECT_EQ(compare(function(Scaled, {.exact = true}), x).verdict, Verdict::kIdentical);

  const Tensor eager = Scaled(x);
  const auto cancels = function([&](Tensor given) { return Scaled(given) - eager; });
  const Comparison amplified = compare(cancels, x);
  EXPECT_EQ(amplified.verdict, Verdict::kDifferent);
  EXPECT_EQ(amplified.cause, Cause::kAmplifiedRounding) << amplified;
  EXPECT_EQ(amplified.first_difference.value().name, "sub");
}

TEST(Compare, SaysWhenTheCallableItselfDiffers) {
  const auto f = function([](Tensor x) { return executing_eagerly() ? x : x + 1; });
  const Comparison report = compare(f, 1);
  EXPECT_FALSE(report.agrees());
  EXPECT_EQ(report.cause, Cause::kUnknown);
}

}  // namespace
}  // namespace tracefn::test
