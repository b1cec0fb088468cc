#include <absl/strings/escaping.h>

#include "tracefn/ops/registry.h"
#include "tracefn/runtime/formats/attr_proto.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/tests/interop/tensorflow.h"

namespace tracefn::test {
namespace {

using namespace internal;

// "int32", "T" or "N*T".
std::string TypeOf(const ArgSpec& argument, const Signature& signature) {
  if (argument.count_attr >= 0) {
    ArgSpec item = argument;
    item.count_attr = -1;
    return fmt::format("{}*{}", signature.attrs[argument.count_attr].name, TypeOf(item, signature));
  }
  return std::string(argument.type_attr >= 0 ? signature.attrs[argument.type_attr].name
                                             : NameOf(argument.fixed_dtype));
}

// The serialized AttrValue in hexadecimal, or "-".
std::string DefaultOf(const AttrSpec& attr) {
  if (!attr.default_value) return "-";
  proto::AttrValue message;
  ToProto(*attr.default_value, message);
  return absl::BytesToHexString(message.SerializeAsString());
}

TEST_F(TensorFlow, HasTheSameSignatureForEveryOp) {
  std::string lines;
  for (const OpDef* op : AllOps().ops()) {
    const Signature& signature = op->signature();
    lines += fmt::format("op {}\n", op->name);
    for (const ArgSpec& input : signature.inputs) {
      lines += fmt::format("input {} {}\n", input.name, TypeOf(input, signature));
    }
    for (const ArgSpec& output : signature.outputs) {
      lines += fmt::format("output {} {}\n", output.name, TypeOf(output, signature));
    }
    for (const AttrSpec& attr : signature.attrs) {
      const bool is_type = attr.kind == AttrValue(DType::kInvalid).index();
      lines += fmt::format("attr {} {} {}\n", attr.name, is_type ? "type" : attr.kind_name,
                           DefaultOf(attr));
    }
  }
  Write("signatures.txt", lines);
  ASSERT_TRUE(Start("signatures"));
  EXPECT_EQ(Read("differences.txt"), "");
  EXPECT_EQ(Read("compared.txt"), std::to_string(AllOps().ops().size()));
}

}  // namespace
}  // namespace tracefn::test
