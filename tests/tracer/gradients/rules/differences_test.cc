// Holds every gradient rule to central differences.
#include <cmath>
#include <numeric>

#include "tracefn/runtime/op/signature.h"
#include "tracefn/tests/tracer/gradients/rules/application.h"
#include "tracefn/tracer/ops/internal/compose.h"

namespace tracefn::test {
namespace {

using internal::Array;
using internal::TensorAccess;
using Doubles = std::vector<double>;
using Known = Application::Known;

Tensor Widened(const Tensor& tensor) {
  return tensor.dtype() == float32 ? cast(tensor, float64) : tensor;
}

// A complex number is two.
Doubles DoublesOf(const Tensor& tensor) {
  const Array wide = TensorAccess::array(Widened(tensor));
  const auto* first = static_cast<const double*>(wide.data());
  const size_t count = wide.bytes() / sizeof(double);
  return {first, first + count};
}

Tensor Moved(const Tensor& tensor, size_t element, double step) {
  Array moved = TensorAccess::array(Widened(tensor)).Clone();
  static_cast<double*>(moved.mutable_data())[element] += step;
  return cast(TensorAccess::Make(std::move(moved)), tensor.dtype());
}

// TensorFlow defines these ops for float32 only, so the differences are taken of their definitions.
Tensors BatchNorm(const internal::Attrs& given, const Tensors& in) {
  const std::vector<DType> dtypes(5, float32);
  const internal::Attrs attrs =
      CompleteAttrs(*internal::AllOps().Find("FusedBatchNormV3"), given, dtypes);
  const std::string& format = *attrs.Find<std::string>("data_format");
  const auto channels = static_cast<int>(format.find('C'));
  const Tensor x = internal::SwapWithLastAxis(in[0], channels);
  const Tensor rows = reshape(x, {-1, x.shape()[-1]});
  Tensors running = {in[3], in[4]};
  Tensors used = running;
  if (*attrs.Find<bool>("is_training")) {
    const double weight = *attrs.Find<float>("exponential_avg_factor");
    const auto count = static_cast<double>(rows.shape()[0]);
    used = {reduce_mean(rows, {.axis = 0}), math::reduce_variance(rows, {.axis = 0})};
    running = {(1 - weight) * in[3] + weight * used[0],
               (1 - weight) * in[4] + weight * used[1] * count / (count - 1)};
  }
  const Tensor y = (x - used[0]) / sqrt(used[1] + *attrs.Find<float>("epsilon")) * in[1] + in[2];
  return {internal::SwapWithLastAxis(y, channels),
          running[0],
          running[1],
          used[0],
          used[1],
          zeros({}, float64)};
}

Tensors LocalResponse(const internal::Attrs& given, const Tensors& in) {
  const std::vector<DType> dtypes = {float32};
  const internal::Attrs attrs = CompleteAttrs(*internal::AllOps().Find("LRN"), given, dtypes);
  const int64_t channels = in[0].shape()[3];
  const int64_t radius = std::min(channels, *attrs.Find<int64_t>("depth_radius"));
  const Tensor sums =
      matmul(square(in[0]), linalg::band_part(ones({channels, channels}, float64), radius, radius));
  return {in[0] / pow(*attrs.Find<float>("bias") + *attrs.Find<float>("alpha") * sums,
                      *attrs.Find<float>("beta"))};
}

struct Differences {
  std::function<Tensors(const Tensors&)> function;
  Tensors inputs;
  double step = 1e-6;
  double tolerance = 1e-6;

  static Differences For(const RuleCase& row, const Application& application) {
    Differences result = {application.function, application.inputs};
    if (application.inputs[application.sources[0]].dtype() != float32) return result;
    if (row.op == "LRN" || row.op.starts_with("FusedBatchNorm")) {
      result.function = std::bind_front(row.op == "LRN" ? LocalResponse : BatchNorm, row.attrs);
      for (Tensor& input : result.inputs) input = Widened(input);
      result.tolerance = 1e-5;
      return result;
    }
    // The image ops compute in float32, but are linear in each element, so a long step is exact. A
    // box must not move a sample past a pixel.
    result.step = row.op == "CropAndResize" ? 1.0 / 64 : 1;
    result.tolerance = 1e-5 / result.step;
    return result;
  }

  // Of the weighted sum of the outputs that have a weight.
  Doubles Along(size_t input, const Tensors& weights) const {
    const auto sum_at = [&](size_t element, double distance) {
      Tensors moved = inputs;
      moved[input] = Moved(inputs[input], element, distance);
      const Tensors outputs = function(moved);
      double sum = 0;
      for (size_t i = 0; i < weights.size(); ++i) {
        if (!weights[i].has_value()) continue;
        const Doubles values = DoublesOf(outputs[i]);
        sum = std::inner_product(values.begin(), values.end(), DoublesOf(weights[i]).begin(), sum);
      }
      return sum;
    };
    Doubles slopes(DoublesOf(inputs[input]).size());
    for (size_t i = 0; i < slopes.size(); ++i) {
      slopes[i] = (sum_at(i, step) - sum_at(i, -step)) / (2 * step);
    }
    return slopes;
  }
};

class Check {
 public:
  Check(const Application& application, const Differences& differences, const Tensors& arguments)
      : application_(application), tolerance_(differences.tolerance) {
    const Tensors weights(arguments.begin() + std::ssize(application.inputs), arguments.end());
    for (const size_t input : application.sources)
      expected_.push_back(differences.Along(input, weights));
  }

  void Expect(size_t source, const Tensor& gradient, std::string_view how) const {
    const size_t index = application_.sources[source];
    const Tensor& input = application_.inputs[index];
    ASSERT_EQ(gradient.dtype(), input.dtype()) << how << ", input " << index;
    ASSERT_EQ(gradient.shape(), input.shape()) << how << ", input " << index;
    const Doubles actual = DoublesOf(gradient);
    for (size_t i = 0; i < actual.size(); ++i) {
      const double expected = expected_[source][i];
      ASSERT_NEAR(actual[i], expected, tolerance_ * (1 + std::abs(expected)))
          << how << ", input " << index << ", element " << i;
    }
  }

  template <typename Gradients>
  void ExpectAll(const Gradients& gradients, std::string_view how) const {
    ASSERT_EQ(gradients.size(), expected_.size());
    for (size_t i = 0; i < gradients.size(); ++i) Expect(i, gradients[i], how);
  }

 private:
  const Application& application_;
  double tolerance_;
  std::vector<Doubles> expected_;
};

void CheckFirstOrder(const Application& application, const Differences& differences) {
  const Tensors arguments = application.Arguments();
  const Check check(application, differences, arguments);
  check.ExpectAll(application.Gradients(arguments), "eager");
  for (const auto& [known, how] : {std::pair(Known::kShapes, "static shapes"),
                                   {Known::kRanksAndIntegers, "open dimensions"},
                                   {Known::kRanks, "symbolic integers"},
                                   {Known::kNothing, "unknown ranks"}}) {
    EXPECT_NO_THROW(check.ExpectAll(application.Traced(arguments, known).call_flat(arguments), how))
        << how;
  }
  for (size_t i = 0; i < application.sources.size(); ++i) {
    Application alone = application;
    alone.sources = {application.sources[i]};
    check.Expect(i, alone.Gradients(arguments)[0], "one source");
  }
  const size_t first = application.inputs.size();
  for (size_t i = first; i < arguments.size() && arguments.size() > first + 1; ++i) {
    Tensors one_weight = application.inputs;
    one_weight.resize(arguments.size());
    one_weight[i] = arguments[i];
    Check(application, differences, one_weight)
        .ExpectAll(application.Gradients(one_weight), "one output");
  }
}

// With respect to the sources and the weights.
void CheckSecondOrder(const Application& first) {
  Application second = {
      std::bind_front(&Application::Gradients, first), first.Arguments(), first.sources, {}};
  for (size_t i = first.inputs.size(); i < second.inputs.size(); ++i) second.sources.push_back(i);
  const Tensors arguments = second.Arguments();
  const Check check(second, {second.function, second.inputs, 1e-6, 1e-5}, arguments);
  check.ExpectAll(second.Gradients(arguments), "second order");
  check.ExpectAll(second.Traced(arguments, Known::kRanksAndIntegers).call_flat(arguments),
                  "second order, traced");
}

void CheckAll(const RuleCases& cases) {
  for (const RuleCase& row : cases) {
    SCOPED_TRACE(fmt::format("{} of {}, row {}", row.op, testing::PrintToString(row.inputs),
                             &row - cases.data()));
    const auto check = [&] {
      const Application application = Application::Of(row);
      CheckFirstOrder(application, Differences::For(row, application));
      const bool is_narrow = application.inputs[application.sources[0]].dtype() == float32;
      if (row.twice && !is_narrow && !application.variable) CheckSecondOrder(application);
    };
    EXPECT_NO_THROW(check());
  }
}

TEST(FiniteDifferences, Arrays) { CheckAll(ArrayCases()); }
TEST(FiniteDifferences, Elementwise) { CheckAll(ElementwiseCases()); }
TEST(FiniteDifferences, Networks) { CheckAll(NetworkCases()); }
TEST(FiniteDifferences, Products) { CheckAll(ProductCases()); }
TEST(FiniteDifferences, Reductions) { CheckAll(ReductionCases()); }
TEST(FiniteDifferences, Signals) { CheckAll(SignalCases()); }

}  // namespace
}  // namespace tracefn::test
