#include "tracefn/runtime/formats/attr_proto.h"

#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/formats/tensor_proto.h"

namespace tracefn::internal {
namespace {

using ListValue = proto::AttrValue::ListValue;

absl::StatusOr<AttrValue> DecodeList(const ListValue& list) {
  if (!list.b().empty()) return Unimplemented("lists of bools are not supported");
  if (!list.tensor().empty()) return Unimplemented("lists of tensors are not supported");
  const int kinds = !list.s().empty() + !list.i().empty() + !list.f().empty() +
                    !list.type().empty() + !list.shape().empty() + !list.func().empty();
  if (kinds > 1) return InvalidArgument("the list mixes values of {} kinds", kinds);

  if (!list.s().empty()) return std::vector<std::string>(list.s().begin(), list.s().end());
  if (!list.f().empty()) return std::vector<float>(list.f().begin(), list.f().end());
  if (!list.type().empty()) {
    std::vector<DType> dtypes;
    for (int type : list.type()) dtypes.push_back(ToDType(type));
    return dtypes;
  }
  if (!list.shape().empty()) {
    std::vector<Shape> shapes;
    for (const auto& shape : list.shape()) {
      ASSIGN_OR_RETURN(shapes.emplace_back(), ToShape(shape));
    }
    return shapes;
  }
  if (!list.func().empty()) {
    std::vector<FunctionName> functions;
    for (const auto& function : list.func()) functions.push_back({function.name()});
    return functions;
  }
  return Ints(list.i().begin(), list.i().end());
}

absl::StatusOr<AttrValue> Decode(const proto::AttrValue& message) {
  switch (message.value_case()) {
    case proto::AttrValue::kList:
      return DecodeList(message.list());
    case proto::AttrValue::kS:
      return message.s();
    case proto::AttrValue::kI:
      return int64_t{message.i()};
    case proto::AttrValue::kF:
      return message.f();
    case proto::AttrValue::kB:
      return message.b();
    case proto::AttrValue::kType:
      return ToDType(message.type());
    case proto::AttrValue::kShape:
      return ToShape(message.shape());
    case proto::AttrValue::kTensor:
      return ToArray(message.tensor());
    case proto::AttrValue::kFunc:
      return FunctionName{message.func().name()};
    case proto::AttrValue::kPlaceholder:
      return Unimplemented("values that refer to a function's attribute ('{}') are not supported",
                           message.placeholder());
    default:
      return InvalidArgument("the value is missing");
  }
}

struct Encoder {
  void operator()(int64_t value) const { message.set_i(value); }
  void operator()(float value) const { message.set_f(value); }
  void operator()(bool value) const { message.set_b(value); }
  void operator()(const std::string& value) const { message.set_s(value); }
  void operator()(DType value) const { message.set_type(ToProto(value)); }
  void operator()(const Shape& value) const { ToProto(value, *message.mutable_shape()); }
  void operator()(const Array& value) const { ToProto(value, *message.mutable_tensor()); }
  void operator()(const FunctionName& value) const { message.mutable_func()->set_name(value.name); }
  void operator()(const EncodedAttr& value) const {
    if (!ParseMessage(value.bytes, message).ok()) message.Clear();
  }
  template <typename T>
  void operator()(const std::vector<T>& values) const {
    ListValue& list = *message.mutable_list();
    for (const T& value : values) Append(value, list);
  }

  static void Append(int64_t value, ListValue& list) { list.add_i(value); }
  static void Append(float value, ListValue& list) { list.add_f(value); }
  static void Append(const std::string& value, ListValue& list) { list.add_s(value); }
  static void Append(DType value, ListValue& list) { list.add_type(ToProto(value)); }
  static void Append(const Shape& value, ListValue& list) { ToProto(value, *list.add_shape()); }
  static void Append(const FunctionName& value, ListValue& list) {
    list.add_func()->set_name(value.name);
  }

  proto::AttrValue& message;
};

}  // namespace

AttrValue ToAttrValue(const proto::AttrValue& message) {
  if (!message.has_tensor() || !ExpandsGreatly(message.tensor())) {
    if (absl::StatusOr<AttrValue> value = Decode(message); value.ok()) return *std::move(value);
  }
  return EncodedAttr{message.SerializeAsString()};
}

void ToProto(const AttrValue& value, proto::AttrValue& message) {
  std::visit(Encoder{message}, value);
}

absl::StatusOr<AttrValue> DecodeAttr(const EncodedAttr& attr) {
  const OnArena<proto::AttrValue> message;
  if (!ParseMessage(attr.bytes, *message).ok()) return InvalidArgument("the value is damaged");
  return Decode(*message);
}

TensorInfo DescribeTensor(const EncodedAttr& attr) {
  const OnArena<proto::AttrValue> message;
  if (!ParseMessage(attr.bytes, *message).ok() || !message->has_tensor()) return {};
  return {ToDType(message->tensor().dtype()),
          ToShape(message->tensor().tensor_shape()).value_or(Shape::UnknownRank())};
}

}  // namespace tracefn::internal
