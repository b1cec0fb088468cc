#include "tracefn/ops/debug/debug_ops.h"

#include <sstream>
#include <thread>

#include "tracefn/ops/debug/print_stream.h"
#include "tracefn/runtime/op/eager.h"
#include "tracefn/tests/support/graph_builder.h"
#include "tracefn/tests/support/op_cases.h"

namespace tracefn::internal {
namespace {

absl::Status CallOp(const OpDef& op, const std::vector<std::string>& inputs,
                    const Attrs& attrs = {}) {
  Arrays arrays;
  for (const std::string& input : inputs) arrays.push_back(Parse(input));
  return RunEager(op, attrs, arrays).status();
}

TEST(Assert, FailsWithItsData) {
  EXPECT_TRUE(CallOp(kAssert, {"bool true", "string 'boom'"}).ok());
  EXPECT_EQ(MessageOf(CallOp(kAssert, {"bool false", "string 'boom'", "int32 0"})),
            "assertion failed: [boom] [0]");
  EXPECT_TRUE(
      FailsWith(CallOp(kAssert, {"bool false", "int32 [1 2]"}, {{"summarize", 1}}), "[1...]"));
  EXPECT_TRUE(FailsWith(CallOp(kAssert, {"bool [true]", "int32 0"}), "condition"));
}

TEST(CheckNumerics, Cases) {
  const Attrs attrs = {{"message", std::string("loss")}};
  ExpectCases({
      {"CheckNumerics", {"float32 [1, -2]"}, Gives({"float32 [1, -2]"}), attrs},
      {"CheckNumerics", {"float32(0) []"}, Gives({"float32(0) []"}), attrs},
      {"CheckNumerics", {"float32 [1, nan]"}, Fails("loss : Tensor had NaN values"), attrs},
      {"CheckNumerics", {"float16 [-inf]"}, Fails("Tensor had Inf values"), attrs},
      {"CheckNumerics", {"float64 [nan, inf]"}, Fails("Tensor had Inf and NaN values"), attrs},
  });
}

TEST(StringFormat, NamesTheKindOfAHandle) {
  GraphBuilder graph;
  const std::string text = graph.Op("StringFormat", {graph.Op("OptionalNone", {})});
  for (const auto& results : {graph.Interpret({text}), graph.Run({text})}) {
    ASSERT_TRUE(results.ok()) << results.status();
    EXPECT_TRUE(Matches(results->front(), Parse("string '<variant>'")));
  }
}

TEST(StringFormat, Cases) {
  const Attrs attrs = {{"template", std::string("a {} b {}.")},
                       {"placeholder", std::string("{}")},
                       {"summarize", 1}};
  ExpectCases({
      {"StringFormat", {"float32 [1, 2.5]"}, Gives({"string '[1 2.5]'"})},
      {"StringFormat", {"int32 [1 2 3]", "bool true"}, Gives({"string 'a [1 ... 3] b 1.'"}), attrs},
      {"StringFormat", {}, Gives({"string 'plain'"}), {{"template", std::string("plain")}}},
      {"StringFormat", {"int32 1"}, Fails("must match: 2 vs. 1"), attrs},
      {"StringFormat", {"int32 1"}, Fails("placeholder"), {{"placeholder", std::string()}}},
  });
}

TEST(Print, GoesToStandardErrorUnlessAskedOtherwise) {
  testing::internal::CaptureStderr();
  testing::internal::CaptureStdout();
  const absl::Status first = CallOp(kPrintV2, {"string 'a'"});
  const absl::Status second =
      CallOp(kPrintV2, {"string 'b'"},
             {{"output_stream", std::string("stdout")}, {"end", std::string("!")}});
  const std::string out = testing::internal::GetCapturedStdout();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "a\n");
  EXPECT_EQ(out, "b!");
  EXPECT_TRUE(first.ok() && second.ok());
}

TEST(Print, ThreadsWriteWholeLinesToTheStreamThatIsSet) {
  constexpr int kLines = 200;
  std::ostringstream stream;
  EXPECT_EQ(SetPrintStream(&stream), nullptr);
  const auto print = [] {
    for (int i = 0; i < kLines; ++i) EXPECT_TRUE(CallOp(kPrintV2, {"string 'line'"}).ok());
  };
  std::thread other(print);
  print();
  other.join();
  EXPECT_EQ(SetPrintStream(nullptr), &stream);
  std::string expected;
  for (int i = 0; i < 2 * kLines; ++i) expected += "line\n";
  EXPECT_EQ(stream.str(), expected);
}

TEST(Print, RefusesFilesAndUnknownStreams) {
  const auto print_to = [](const std::string& stream) {
    return CallOp(kPrintV2, {"string 'a'"}, {{"output_stream", stream}});
  };
  EXPECT_TRUE(FailsWith(print_to("file://" + testing::TempDir() + "printed"), "writes no file"));
  EXPECT_TRUE(FailsWith(print_to("elsewhere"), "Unknown output stream: elsewhere"));
  EXPECT_TRUE(FailsWith(CallOp(kPrintV2, {"string ['a']"}), "input"));
}

}  // namespace
}  // namespace tracefn::internal
