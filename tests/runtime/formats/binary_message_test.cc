#include "tracefn/runtime/formats/binary_message.h"

#include <algorithm>
#include <vector>

#include "tracefn/proto/checkpoint.pb.h"
#include "tracefn/proto/saved_model.pb.h"
#include "tracefn/runtime/formats/graph_def.h"
#include "tracefn/runtime/formats/wire.h"
#include "tracefn/tests/support/arrays.h"

namespace tracefn::internal {
namespace {

using Field = google::protobuf::FieldDescriptor;
using Path = std::vector<const Field*>;

// Each way to a string or to bytes that passes no field twice.
void ForEachPath(const google::protobuf::Descriptor& type, Path& path,
                 absl::FunctionRef<void(const Path&)> visit) {
  for (int i = 0; i < type.field_count(); ++i) {
    const Field* const field = type.field(i);
    if (std::ranges::count(path, field) > 0) continue;
    path.push_back(field);
    if (field->message_type() != nullptr) ForEachPath(*field->message_type(), path, visit);
    if (field->cpp_type() == Field::CPPTYPE_STRING) visit(path);
    path.pop_back();
  }
}

std::string Encoded(const Path& path, std::string bytes) {
  for (size_t i = path.size(); i-- > 0;) {
    bytes = WireMessage().Add(path[i]->number(), bytes).bytes();
  }
  return bytes;
}

template <typename Message>
void ExpectEveryStringChecked() {
  int paths = 0;
  Path start;
  ForEachPath(*Message::descriptor(), start, [&](const Path& path) {
    ++paths;
    SCOPED_TRACE(std::string(path.back()->full_name()));
    Message message;
    EXPECT_TRUE(ParseMessage(Encoded(path, "é"), message).ok());
    const absl::Status status = ParseMessage(Encoded(path, "a\xff"), message);
    if (path.back()->type() == Field::TYPE_BYTES) {
      EXPECT_TRUE(status.ok());
    } else {
      EXPECT_TRUE(FailsWith(status, "not UTF-8: 'a\\377'"));
    }
  });
  EXPECT_GT(paths, 0);
}

TEST(BinaryMessage, EveryStringOfTheSchemasIsCheckedAndNoBytesAre) {
  ExpectEveryStringChecked<proto::AssetFileDef>();
  ExpectEveryStringChecked<proto::AttrValue>();
  ExpectEveryStringChecked<proto::BundleEntryProto>();
  ExpectEveryStringChecked<proto::GraphDef>();
  ExpectEveryStringChecked<proto::MetaGraphDef>();
  ExpectEveryStringChecked<proto::SavedModel>();
  ExpectEveryStringChecked<proto::TensorProto>();
  ExpectEveryStringChecked<proto::TensorShapeProto>();
}

TEST(BinaryMessage, DamageThatHidesANameIsNotLogged) {
  testing::internal::CaptureStderr();
  for (const char* bytes : {
           "\x0a\x7f\x0a\x01\xff",                  // the node is cut short
           "\x0a\x02\x0a\x01\xff",                  // the name passes the node's end
           "\x8a\x80\x80\x80\x10\x03\x0a\x01\xff",  // the node's tag has a 33rd bit
           "\x7b\x7c\x0a\x03\x0a\x01\xff",          // a group comes first
       }) {
    proto::GraphDef graph;
    EXPECT_TRUE(FailsWith(ParseMessage(bytes, graph), "damaged"));
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(BinaryMessage, NoBytesAreGivenThatCannotBeReadBack) {
  proto::GraphDef graph;
  EXPECT_EQ(*ReadableBytes(graph), "");
  ASSERT_TRUE(ParseGraphDef("node { name: 'caf\303\251' }", graph).ok());
  EXPECT_EQ(*ReadableBytes(graph), "\x0a\x07\x0a\x05\x63\x61\x66\xc3\xa9");
  ASSERT_TRUE(ParseGraphDef("node { name: 'caf\\351' }", graph).ok());
  EXPECT_TRUE(FailsWith(ReadableBytes(graph).status(), "not UTF-8: 'caf\\351'"));
}

}  // namespace
}  // namespace tracefn::internal
