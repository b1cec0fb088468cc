#include <absl/strings/str_replace.h>

#include <random>

#include "tracefn/ops/registry.h"
#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/exec/interpret.h"
#include "tracefn/runtime/formats/file.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/graph/import.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

using namespace std::string_literals;

constexpr std::string_view kText = "node {\n  name: \"é😀\"\n  op: \"NoOp\"\n}\n";
constexpr std::u16string_view kWideText = u"node {\n  name: \"é😀\"\n  op: \"NoOp\"\n}\n";

absl::Status ParseStatus(std::string_view content) {
  proto::GraphDef graph_def;
  return ParseGraphDef(content, graph_def);
}

// The binary form, or else the error.
std::string Bytes(std::string_view content) {
  proto::GraphDef graph_def;
  const absl::Status status = ParseGraphDef(content, graph_def);
  return status.ok() ? GraphDefBytes(graph_def) : status.ToString();
}

std::string Utf16(bool big_endian) {
  std::string bytes;
  for (char16_t unit : kWideText) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

// A string or a message of under 128 bytes, as a binary field.
std::string Field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

std::string Fixture(const std::string& name) { return *ReadFile("fixtures/graph_def_v1/" + name); }

TEST(GraphDefFile, TextAsPeopleSaveIt) {
  const std::string expected = Field(1, Field(1, "é😀") + Field(2, "NoOp"));
  const std::string text(kText);
  for (const std::string& content :
       {expected, text, "\xef\xbb\xbf" + text, absl::StrReplaceAll(text, {{"\n", "\r\n"}}),
        absl::StrReplaceAll("# note\n" + text, {{"\n", "\r"}}), text + "\x1a",
        "\xff\xfe" + Utf16(false), "\xfe\xff" + Utf16(true), Utf16(false), Utf16(true),
        "\n# a comment\n" + text, text + "later { level: 3 tag: '}' } flag: true",
        "node: < name: 'é😀', op: 'NoOp' >"s}) {
    EXPECT_EQ(Bytes(content), expected) << content;
  }
}

TEST(GraphDefFile, UnknownFieldsSurviveInBinaryOnly) {
  const std::string bytes = Field(1, Field(2, "NoOp") + Field(15, "new")) + Field(14, "newer");
  EXPECT_EQ(Bytes(bytes), bytes);
  proto::GraphDef graph_def;
  ASSERT_TRUE(ParseGraphDef(bytes, graph_def).ok());
  EXPECT_EQ(GraphDefText(graph_def), "node {\n  op: \"NoOp\"\n}\n");
}

TEST(GraphDefFile, BytesAreDeterministic) {
  std::string forward;
  std::string backward;
  for (char key = 'a'; key <= 'z'; ++key) {
    const std::string attr = fmt::format("attr {{ key: '{}' value {{ i: 1 }} }} ", key);
    forward += attr;
    backward.insert(0, attr);
  }
  const std::string bytes = Bytes("node { " + backward + "}");
  EXPECT_EQ(bytes, Bytes("node { " + forward + "}"));
  EXPECT_LT(bytes.find('a'), bytes.find('z'));
}

TEST(GraphDefFile, DamageIsLocated) {
  const std::string node = Field(1, Field(1, "first") + Field(2, "NoOp"));
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {" \n# nothing\n", "no nodes"},
      {"node {\n  name: \"open\n}", "line 2"},
      {"node {\n\n  attr { key: 'T' value { type: DT_FLAOT } } }", "DT_FLAOT"},
      {"node {\n}\n\x01", "line 3"},
      {"\n\x1b[0m" + std::string(kText), "line 2"},
      {node + node.substr(0, 5), "truncated or damaged, in or after node 'first'"},
      {node.substr(0, node.size() - 1), "truncated or damaged, in or after node 'first'"},
      {node + Field(1, Field(1, "caf\xe9")), "not UTF-8: 'caf\\351', in or after node 'first'"},
      {"\x01\x02\x03", "not a GraphDef"},
  };
  for (const auto& [content, message] : cases)
    EXPECT_TRUE(FailsWith(ParseStatus(content), message));
}

TEST(GraphDefFile, DeepNestingIsRefused) {
  for (const char* level : {"attr { value { func { ", "unknown { ", "unknown: [ "}) {
    std::string text = "node { ";
    for (int i = 0; i < 100'000; ++i) text += level;
    EXPECT_TRUE(FailsWith(ParseStatus(text), "line 1")) << level;
  }
  proto::GraphDef graph_def;
  proto::FullTypeDef* type = graph_def.add_node()->mutable_experimental_type();
  for (int i = 0; i < 200; ++i) type = type->add_args();
  EXPECT_TRUE(FailsWith(ParseStatus(GraphDefBytes(graph_def)), "limit of 100 levels"));
}

TEST(GraphDefFile, OtherKindsOfFileAreNamed) {
  const std::string meta_graph = Field(1, Field(4, "serve")) + Field(2, Bytes(kText));
  const std::pair<std::string, const char*> cases[] = {
      {meta_graph, "looks like a MetaGraphDef"},
      {"# saved\nmeta_info_def {\n}", "MetaGraphDef"},
      {"\x08\x01" + Field(2, meta_graph), "looks like a SavedModel"},
      {Field(2, meta_graph), "SavedModel"},
      {"saved_model_schema_version: 1", "SavedModel"},
      {"\x08\x07" + Field(2, "maker") + Field(7, Field(1, Field(4, "Relu"))), "ONNX"},
      {"\x18\0\0\0TFL3"s, "TFLite"},
      {"\x89HDF\r\n\x1a\n", "HDF5"},
      {"PK\x03\x04..config.json", ".keras"},
      {"PK\x03\x04..x.npy", ".npz"},
      {"PK\x03\x04..other", "zip"},
      {"\x1f\x8b\x08", "gzip"},
      {"\x93NUMPY\x01", ".npy"},
      {"\0\0\x57\xfb\x80\x8b\x24\x75\x47\xdb"s, "checkpoint"},
      {"model_checkpoint_path: \"step-7\"", "checkpoint"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
      {"\n<!doctype html>", "web page"},
      {"{\"format\": \"graph-model\"}", "JSON"},
  };
  for (const auto& [content, message] : cases)
    EXPECT_TRUE(FailsWith(ParseStatus(content), message));
}

absl::StatusOr<std::vector<Array>> RunFixture(std::string_view content) {
  proto::GraphDef graph_def;
  RETURN_IF_ERROR(ParseGraphDef(content, graph_def));
  ASSIGN_OR_RETURN(const SourceGraph source, ToSourceGraph(graph_def));
  const Endpoints endpoints = {.feeds = {{"x"}}, .fetches = {"y", "total", "labels"}};
  ASSIGN_OR_RETURN(const Graph graph, Import(source, endpoints, AllOps()));
  const Array x = Parse("float32 [[1 2] [3 4]]");
  return Interpret(graph, {&x, 1}, 1);
}

// These files never change: what could be opened once must open forever.
TEST(GraphDefFile, StoredGraphsGiveTheirValues) {
  for (const char* name : {"dense.pb", "dense.pbtxt"}) {
    const absl::StatusOr<std::vector<Array>> results = RunFixture(Fixture(name));
    ASSERT_TRUE(results.ok()) << name << ": " << results.status();
    EXPECT_TRUE(Matches(results->at(0), Parse("float32 [[7.5 10.5] [15.5 22.5]]")));
    EXPECT_TRUE(Matches(results->at(1), Parse("float32 [18 38]")));
    EXPECT_TRUE(Matches(results->at(2), Parse("string [no yes]")));
  }
  EXPECT_EQ(Bytes(Fixture("dense.pbtxt")), Fixture("dense.pb"));
}

TEST(GraphDefFile, RandomDamageGivesAResultOrAnError) {
  std::mt19937 random(1);
  for (const char* name : {"dense.pb", "dense.pbtxt"}) {
    const std::string intact = Fixture(name);
    for (int round = 0; round < 500; ++round) {
      std::string content = intact;
      content[random() % content.size()] ^= static_cast<char>(1 << random() % 8);
      if (round % 4 == 0) content.resize(random() % content.size());
      const absl::Status status = RunFixture(content).status();
      EXPECT_NE(status.code(), absl::StatusCode::kInternal) << status;
    }
  }
}

}  // namespace
}  // namespace tracefn::internal
