#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;
using namespace tf::debugging;

const Inputs kIn = {"int32 [1 2]", "int32 [1 3]", "float32 [1 0]"};

// `(check, x)` runs a check whose result nothing uses.
TEST(Debugging, Assert) {
  EXPECT_GIVES(kIn, (tf::Assert(x[0] == 1, {"boom"}), x), "int32 [1 2]");
  EXPECT_FAILS(kIn, (tf::Assert(x[0] == 0, {"boom", 0}), x), "assertion failed: [boom] [0]");
  EXPECT_FAILS(kIn, (tf::Assert(false, {tf::range(9)}, {.summarize = 2}), x), "[0 1...]");
  EXPECT_FAILS(kIn, (tf::Assert(true, {}), x), "at least one tensor");
}

TEST(Debugging, ChecksThatHold) {
  const auto checked = [](const tf::Tensor& x, const tf::Tensor& y, const tf::Tensor& z) {
    tf::assert_equal(x, {1, 2});
    assert_none_equal(x, 0);
    tf::assert_less(x, 3);
    assert_less_equal(x, y);
    tf::assert_greater(x, 0);
    assert_greater_equal(y, x);
    assert_positive(x);
    assert_negative(-x);
    assert_non_negative(z);
    assert_non_positive(-z);
    assert_near(z + 1e-7, z);
    assert_near(z + 0.1, z, {.atol = 0.2});
    return assert_all_finite(check_numerics(z, "z"), "z");
  };
  EXPECT_TRUE(tf::test::Gives(kIn, checked, "float32 [1 0]"));
}

TEST(Debugging, ChecksThatFail) {
  EXPECT_FAILS(kIn, (assert_equal(x, y, {.message = "m"}), x),
               "[m] [Condition x == y did not hold element-wise:] [x = ] [1 2] [y = ] [1 3]");
  EXPECT_FAILS(kIn, (assert_none_equal(x, y), x), "x != y");
  EXPECT_FAILS(kIn, (assert_less(x, y), x), "x < y");
  EXPECT_FAILS(kIn, (assert_less_equal(y, x), x), "x <= y");
  EXPECT_FAILS(kIn, (assert_greater(y, x), x), "x > y");
  EXPECT_FAILS(kIn, (assert_greater_equal(x, y), x), "x >= y");
  EXPECT_FAILS(kIn, (assert_positive(z), x), "x > 0");
  EXPECT_FAILS(kIn, (assert_negative(-z), x), "x < 0");
  EXPECT_FAILS(kIn, (assert_non_negative(-z), x), "x >= 0");
  EXPECT_FAILS(kIn, (assert_non_positive(z), x), "x <= 0");
  EXPECT_FAILS(kIn, (assert_near(z + 1e-4, z), x), "|x - y| <= atol");
  EXPECT_FAILS(kIn, (assert_near(x, y), x), "needs floats");
  EXPECT_FAILS(kIn, (check_numerics(z / z, "ratio"), x), "ratio : Tensor had NaN values");
  EXPECT_FAILS(kIn, (assert_all_finite(1 / z, "inverse"), x), "inverse : Tensor had Inf values");
}

}  // namespace
