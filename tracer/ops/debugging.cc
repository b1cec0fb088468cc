#include "tracefn/tracer/ops/debugging.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <limits>

#include "tracefn/ops/debug/debug_ops.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/reduce.h"

namespace tracefn::debugging {

using namespace internal;

namespace {

using Comparison = Tensor (*)(const Operand&, const Operand&);

void AssertAll(const Tensor& holds, std::string_view condition, const Operands& shown,
               const CheckOptions& options) {
  std::vector<Operand> data;
  if (!options.message.empty()) data.emplace_back(options.message);
  data.emplace_back(fmt::format("Condition {} did not hold element-wise:", condition));
  data.insert(data.end(), shown.items().begin(), shown.items().end());
  Assert(reduce_all(holds), data, {.summarize = options.summarize});
}

void CheckPair(std::string_view name, Comparison compare, std::string_view condition,
               const Operand& x, const Operand& y, const CheckOptions& options) {
  const NameScope scope(name, x.location());
  const DType dtype = SharedDType({x, y});
  const Tensor left = ToTensor(x, dtype, "x");
  const Tensor right = ToTensor(y, dtype, "y");
  AssertAll(compare(left, right), condition, {"x = ", left, "y = ", right}, options);
}

void CheckSign(std::string_view name, Comparison compare, std::string_view condition,
               const Operand& x, const CheckOptions& options) {
  const NameScope scope(name, x.location());
  const Tensor values = ToTensor(x, DType::kInvalid, "x");
  AssertAll(compare(values, 0), condition, {"x = ", values}, options);
}

std::string Preface(const CheckOptions& options) {
  return options.message.empty() ? "" : options.message + ". ";
}

// The rank must be one of `ranks`, or with `or_more` at least the first.
void CheckRanks(std::string_view name, const Operand& x, const std::vector<int>& ranks,
                bool or_more, const CheckOptions& options) {
  const NameScope scope(name, x.location());
  if (ranks.empty() || std::ranges::min(ranks) < 0) {
    Fail("{} needs ranks that are not negative, but has ({})", name, absl::StrJoin(ranks, ", "));
  }
  const std::string rule = fmt::format("{}Tensor must have rank {}{}.", Preface(options),
                                       or_more ? "at least " : "", absl::StrJoin(ranks, " or "));
  if (const Shape known = StaticShapeOf(x); known.has_rank()) {
    if (or_more ? known.rank() >= ranks[0] : std::ranges::count(ranks, known.rank()) > 0) return;
    Fail("{} Received rank {}, shape {}", rule, known.rank(), ToTensorShape(known));
  }
  const Tensor holds = or_more ? rank(x) >= ranks[0] : reduce_any(equal(rank(x), ranks));
  Assert(holds, {rule, "Received shape:", shape(x)}, {.summarize = options.summarize});
}

double EpsilonOf(DType dtype) {
  if (dtype == float16) return 0x1p-10;
  if (dtype == bfloat16) return 0x1p-7;
  return dtype == float32 ? std::numeric_limits<float>::epsilon()
                          : std::numeric_limits<double>::epsilon();
}

}  // namespace

void Assert(const Operand& condition, const Operands& data, const AssertOptions& options) {
  const NameScope scope("Assert", condition.location());
  std::vector<Input> inputs = InputsOf(data, "data");
  inputs.insert(inputs.begin(), condition);
  Apply(kAssert, inputs, {{"summarize", options.summarize}});
}

void assert_equal(const Operand& x, const Operand& y, const CheckOptions& options) {
  CheckPair("assert_equal", equal, "x == y", x, y, options);
}

void assert_none_equal(const Operand& x, const Operand& y, const CheckOptions& options) {
  CheckPair("assert_none_equal", not_equal, "x != y", x, y, options);
}

void assert_less(const Operand& x, const Operand& y, const CheckOptions& options) {
  CheckPair("assert_less", less, "x < y", x, y, options);
}

void assert_less_equal(const Operand& x, const Operand& y, const CheckOptions& options) {
  CheckPair("assert_less_equal", less_equal, "x <= y", x, y, options);
}

void assert_greater(const Operand& x, const Operand& y, const CheckOptions& options) {
  CheckPair("assert_greater", greater, "x > y", x, y, options);
}

void assert_greater_equal(const Operand& x, const Operand& y, const CheckOptions& options) {
  CheckPair("assert_greater_equal", greater_equal, "x >= y", x, y, options);
}

void assert_positive(const Operand& x, const CheckOptions& options) {
  CheckSign("assert_positive", greater, "x > 0", x, options);
}

void assert_negative(const Operand& x, const CheckOptions& options) {
  CheckSign("assert_negative", less, "x < 0", x, options);
}

void assert_non_positive(const Operand& x, const CheckOptions& options) {
  CheckSign("assert_non_positive", less_equal, "x <= 0", x, options);
}

void assert_non_negative(const Operand& x, const CheckOptions& options) {
  CheckSign("assert_non_negative", greater_equal, "x >= 0", x, options);
}

void assert_near(const Operand& x, const Operand& y, const AssertNearOptions& options) {
  const NameScope scope("assert_near", x.location());
  const DType dtype = SharedDType({x, y});
  if (!kFloatingTypes.contains(dtype))
    Fail<TypeError>("assert_near needs floats, but x is {}", dtype);
  const Tensor left = ToTensor(x, dtype, "x");
  const Tensor right = ToTensor(y, dtype, "y");
  const Operand usual = 10 * EpsilonOf(dtype);
  const Tensor rtol = ToTensor(options.rtol.has_value() ? *options.rtol : usual, dtype, "rtol");
  const Tensor atol = ToTensor(options.atol.has_value() ? *options.atol : usual, dtype, "atol");
  const Tensor tolerance = atol + rtol * abs(right);
  AssertAll(abs(left - right) <= tolerance, "|x - y| <= atol + rtol * |y|",
            {"x = ", left, "y = ", right, "rtol = ", rtol, "atol = ", atol},
            {.message = options.message, .summarize = options.summarize});
}

void assert_rank(const Operand& x, int rank, const CheckOptions& options) {
  CheckRanks("assert_rank", x, {rank}, /*or_more=*/false, options);
}

void assert_rank_at_least(const Operand& x, int rank, const CheckOptions& options) {
  CheckRanks("assert_rank_at_least", x, {rank}, /*or_more=*/true, options);
}

void assert_rank_in(const Operand& x, const std::vector<int>& ranks, const CheckOptions& options) {
  CheckRanks("assert_rank_in", x, ranks, /*or_more=*/false, options);
}

void assert_scalar(const Operand& tensor, const CheckOptions& options) {
  CheckRanks("assert_scalar", tensor, {0}, /*or_more=*/false, options);
}

void assert_type(const Operand& tensor, DType dtype, const CheckOptions& options) {
  const CallSite site(tensor.location());
  if (DTypeOf(tensor) == dtype) return;
  Fail<TypeError>("{}Tensor must be of type {}, but is {}", Preface(options), dtype,
                  DTypeOf(tensor));
}

void assert_integer(const Operand& x, const CheckOptions& options) {
  const CallSite site(x.location());
  if (kIntegerTypes.contains(DTypeOf(x))) return;
  Fail<TypeError>("{}Tensor must be of an integer type, but is {}", Preface(options), DTypeOf(x));
}

Tensor check_numerics(const Operand& tensor, std::string_view message) {
  return Apply(kCheckNumerics, {tensor}, {{"message", std::string(message)}});
}

Tensor assert_all_finite(const Operand& x, std::string_view message) {
  const NameScope scope("VerifyFinite", x.location());
  return check_numerics(x, message);
}

}  // namespace tracefn::debugging
