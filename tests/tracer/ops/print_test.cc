#include <gmock/gmock.h>

#include <sstream>

#include "tracefn/tests/tracer/ops/cases.h"

namespace {

using tf::test::Inputs;

// What `body` prints, which must be the same eagerly and in each call of its trace.
std::string Printed(void (*body)()) {
  std::ostringstream stream;
  std::ostream* former = tf::config::set_print_stream(&stream);
  body();
  const std::string once = stream.str();
  const auto traced = tf::function(body);
  traced();
  traced();
  EXPECT_EQ(tf::config::set_print_stream(former), &stream);
  EXPECT_EQ(stream.str(), once + once + once);
  return once;
}

#define EXPECT_PRINTS(text, ...) EXPECT_EQ(Printed([] { tf::print(__VA_ARGS__); }), text)

TEST(Print, Tensors) {
  EXPECT_PRINTS("[1 2.5]\n", tf::constant({1.0F, 2.5F}));
  EXPECT_PRINTS("0.333333343\n", tf::constant(1.0F) / 3);
  EXPECT_PRINTS("[0 1 2 ... 7 8 9]\n", tf::range(10));
  EXPECT_PRINTS("[\"a\" \"b\"] \"c\"\n", tf::constant({"a", "b"}), tf::constant("c"));
  EXPECT_PRINTS("alone\n", tf::constant("alone"));
  EXPECT_PRINTS("[1]\n", tf::constant({true}));
  EXPECT_PRINTS("[[1 2]\n [3 4]]\n", tf::constant({{1, 2}, {3, 4}}));
}

TEST(Print, PlainDataAsPythonShowsIt) {
  EXPECT_PRINTS("a 1 2.5 True\n", "a", 1, 2.5, true);
  EXPECT_PRINTS("[1, 2] ['a']\n", std::vector{1, 2}, std::vector<std::string>{"a"});
  EXPECT_PRINTS("(None, 2) int32\n", tf::TensorShape{tf::none, 2}, tf::int32);
}

TEST(Print, TextMayLookLikeAPlaceholder) {
  EXPECT_PRINTS("{_} 7 {} %s\n", "{_}", tf::constant(7), "{}", "%s");
  EXPECT_PRINTS("{7}\n", {"{", tf::constant(7), "}"}, {.sep = ""});
}

TEST(Print, Options) {
  EXPECT_PRINTS("a, [0 ... 9]!", {"a", tf::range(10)}, {.summarize = 1, .sep = ", ", .end = "!"});
  EXPECT_PRINTS("[0 1 2 3 4 5 6]\n", {tf::range(7)}, {.output_stream = "stdout", .summarize = -1});
  EXPECT_PRINTS("\n", {});
  const Inputs in;
  EXPECT_FAILS(in, (tf::print({x}, {.output_stream = "nowhere"}), x), "nowhere");
}

TEST(Print, GoesToStandardErrorByDefault) {
  testing::internal::CaptureStderr();
  tf::print("running");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "running\n");
}

TEST(Print, Format) {
  const Inputs in = {"int32 [1 2]"};
  EXPECT_GIVES(in, tf::strings::format("{} and {}", {x, 3}), "string '[1 2] and 3'");
  EXPECT_FAILS(in, tf::strings::format("{} and {}", {x}), "num placeholders");
}

}  // namespace
