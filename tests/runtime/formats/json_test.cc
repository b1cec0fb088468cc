#include "tracefn/runtime/formats/json.h"

#include <gmock/gmock.h>

#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

proto::GraphDef Parsed(const std::string& content) {
  proto::GraphDef graph_def;
  const absl::Status status = ParseGraphDef(content, graph_def);
  EXPECT_TRUE(status.ok()) << status;
  return graph_def;
}

TEST(Json, FollowsProtobufsMappingInAFixedOrder) {
  EXPECT_EQ(MessageJson(Parsed(R"(node { name: 'a' input: ['b', 'c']
      attr { key: 'z' value { i: 1 } } attr { key: 's' value { s: 'hi' } }
      attr { key: 'T' value { type: DT_HALF } } } versions { min_consumer: 12 })")),
            R"({
  "node": [
    {
      "name": "a",
      "input": ["b", "c"],
      "attr": {
        "T": {"type": "DT_HALF"},
        "s": {"s": "aGk="},
        "z": {"i": "1"}
      }
    }
  ],
  "versions": {"minConsumer": 12}
}
)");
}

TEST(Json, LosesNothing) {
  const proto::GraphDef graph_def = Parsed(R"(
      node { name: '"\\\n</script>\377\300\200\355\240\200é😀' op: 'Const'
        attr { key: '' value {} }
        attr { key: 'zero' value { i: 0 } }
        attr { key: 'f' value { list { f: [0.1, -0.0, nan, inf, -inf, 1e-45, 3.4028235e38] } } }
        attr { key: 'types' value { list { type: [DT_FLOAT, 77] b: [true, false] } } }
        attr { key: 'value' value { tensor {
          double_val: [0.1, 5e-324] int64_val: -9223372036854775808 uint32_val: 4294967295
          uint64_val: 18446744073709551615 tensor_content: '\000\377\376' string_val: ''
          tensor_shape { dim {} dim { size: -1 } } } } } }
      library { function { arg_attr { key: 10 value {} } arg_attr { key: 9 value {} } } }
      debug_info { frames_by_id { key: 18446744073709551615 value { line: 0 } } })");
  const std::string json = MessageJson(graph_def);
  EXPECT_THAT(json, testing::HasSubstr(R"("\"\\\u000a\u003c/script>\udcff\udcc0\udc80\udced)"));
  EXPECT_EQ(GraphDefText(Parsed(json)), GraphDefText(graph_def));
}

TEST(Json, ReadsWhatOtherWritersMayGive) {
  EXPECT_EQ(GraphDefText(Parsed(R"({"new": [{"a": [1, "]"]}], "library": null,
      "node": [{"name": "\ud83d\ude00\/\t", "attr": {"s": {"s": "-_8"}, "i": {"i": 3}}}],
      "versions": {"min_consumer": "12"}})")),
            GraphDefText(Parsed(R"(node { name: '😀/\t' attr { key: 's' value { s: '\373\377' } }
      attr { key: 'i' value { i: 3 } } } versions { min_consumer: 12 })")));
}

TEST(Json, DamageNamesTheLine) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "expected a value"},
      {R"("op": "a)", "the end of the string"},
      {R"("op": "a\)", "a valid escape"},
      {R"("op": "\u12")", "a valid escape"},
      {R"("op": "\ud800a")", "a valid escape"},
      {R"("op" "a")", "expected ':'"},
      {R"("op": "a" "b")", "expected ',' or '}'"},
      {R"("input": "a")", "expected '['"},
      {R"("attr": {"a": {"i": 1.5}})", "a value that suits 'i'"},
      {R"("attr": {"a": {"type": "DT_ACME"}})", "a value that suits 'type'"},
      {R"("attr": {"a": {"s": "!"}})", "a value that suits 's'"},
      {R"("op": "a"}]} x)", "the end of the text"},
      {R"("new": )" + std::string(100'000, '['), "the limit of 200 levels"}};
  for (const auto& [rest, message] : cases) {
    proto::GraphDef graph_def;
    const absl::Status status = ParseGraphDef("{\"node\": [{\n" + rest, graph_def);
    EXPECT_TRUE(FailsWith(status, "at line 2"));
    EXPECT_TRUE(FailsWith(status, message));
  }
}

}  // namespace
}  // namespace tracefn::internal
