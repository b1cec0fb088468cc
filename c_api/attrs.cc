// Reads an operation's attributes by way of their messages, which hold every kind.
#include "tracefn/c_api/boundary.h"
#include "tracefn/c_api/graph.h"
#include "tracefn/c_api/tensor.h"
#include "tracefn/runtime/formats/attr_proto.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/formats/tensor_proto.h"
#include "tracefn/runtime/op/signature.h"
#include "tracefn/tracer/internal/registered_ops.h"

namespace tracefn::internal::c_api {
namespace {

using Message = proto::AttrValue;
using List = proto::AttrValue::ListValue;

// TensorFlow's getters differ in their code for an attribute that is absent.
constexpr absl::StatusCode kNotFound = absl::StatusCode::kNotFound;
constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

absl::Status Find(const TF_Operation* oper, const char* name, absl::StatusCode absent,
                  Message& message) {
  if (oper == nullptr) return InvalidArgument("the operation is null");
  const AttrValue* value = oper->node.attrs.Find(TextOf(name));
  if (value == nullptr) {
    return absl::Status(absent, fmt::format("Operation '{}' has no attr named '{}'.",
                                            oper->node.name, TextOf(name)));
  }
  ToProto(*value, message);
  return absl::OkStatus();
}

// Calls `read` on an attribute that must be of the given kind.
void Read(const TF_Operation* oper, const char* name, Message::ValueCase kind,
          absl::StatusCode absent, TF_Status* status,
          absl::FunctionRef<absl::Status(const Message&)> read) {
  Report(status, [&]() -> absl::Status {
    const OnArena<Message> found;
    RETURN_IF_ERROR(Find(oper, name, absent, *found));
    const Message& message = *found;
    if (message.value_case() == kind) return read(message);
    return InvalidArgument("attribute '{}' of '{}' is of another kind", name, oper->node.name);
  });
}

template <typename T, typename Getter>
void ReadNumber(const TF_Operation* oper, const char* name, Message::ValueCase kind, Getter get,
                T* value, TF_Status* status) {
  Read(oper, name, kind, kNotFound, status, [&](const Message& message) {
    *value = static_cast<T>((message.*get)());
    return absl::OkStatus();
  });
}

template <typename T, typename Getter>
void ReadNumbers(const TF_Operation* oper, const char* name, Getter get, T* values, int max,
                 TF_Status* status) {
  Read(oper, name, Message::kList, kInvalid, status, [&](const Message& message) {
    Store(get(message.list()), values, max);
    return absl::OkStatus();
  });
}

int RankOf(const proto::TensorShapeProto& shape) {
  return shape.unknown_rank() ? -1 : shape.dim_size();
}

void StoreDims(const proto::TensorShapeProto& shape, int64_t* dims, int max) {
  for (int i = 0; i < std::min(RankOf(shape), max); ++i) dims[i] = shape.dim(i).size();
}

// The item type of an empty list, which only the op knows.
TF_AttrType DeclaredItemType(const TF_Operation& oper, std::string_view name) {
  constexpr std::pair<std::string_view, TF_AttrType> kLists[] = {{"strings", TF_ATTR_STRING},
                                                                 {"floats", TF_ATTR_FLOAT},
                                                                 {"types", TF_ATTR_TYPE},
                                                                 {"shapes", TF_ATTR_SHAPE},
                                                                 {"funcs", TF_ATTR_FUNC}};
  const OpDef* op = RegisteredOps().Find(oper.node.op);
  if (op == nullptr) return TF_ATTR_INT;
  for (const AttrSpec& spec : op->signature().attrs) {
    for (const auto& [kind, type] : kLists) {
      if (spec.name == name && spec.kind_name == kind) return type;
    }
  }
  return TF_ATTR_INT;
}

TF_AttrMetadata DescribeList(const List& list, TF_AttrType if_empty) {
  int64_t bytes = 0;
  for (const std::string& text : list.s()) bytes += std::ssize(text);
  int64_t dims = 0;
  for (const auto& shape : list.shape()) dims += std::max(RankOf(shape), 0);
  const TF_AttrMetadata kinds[] = {
      {1, list.s_size(), TF_ATTR_STRING, bytes},   {1, list.i_size(), TF_ATTR_INT, -1},
      {1, list.f_size(), TF_ATTR_FLOAT, -1},       {1, list.b_size(), TF_ATTR_BOOL, -1},
      {1, list.type_size(), TF_ATTR_TYPE, -1},     {1, list.shape_size(), TF_ATTR_SHAPE, dims},
      {1, list.tensor_size(), TF_ATTR_TENSOR, -1}, {1, list.func_size(), TF_ATTR_FUNC, -1}};
  for (const TF_AttrMetadata& kind : kinds) {
    if (kind.list_size > 0) return kind;
  }
  return {1, 0, if_empty, 0};
}

absl::StatusOr<TF_AttrMetadata> Describe(const TF_Operation* oper, const char* name) {
  const OnArena<Message> found;
  RETURN_IF_ERROR(Find(oper, name, kInvalid, *found));
  const Message& message = *found;
  const auto single = [](TF_AttrType type, int64_t size = -1) {
    return TF_AttrMetadata{0, -1, type, size};
  };
  switch (message.value_case()) {
    case Message::kList:
      return DescribeList(message.list(), DeclaredItemType(*oper, TextOf(name)));
    case Message::kS:
      return single(TF_ATTR_STRING, std::ssize(message.s()));
    case Message::kI:
      return single(TF_ATTR_INT);
    case Message::kF:
      return single(TF_ATTR_FLOAT);
    case Message::kB:
      return single(TF_ATTR_BOOL);
    case Message::kType:
      return single(TF_ATTR_TYPE);
    case Message::kShape:
      return single(TF_ATTR_SHAPE, RankOf(message.shape()));
    case Message::kTensor:
      return single(TF_ATTR_TENSOR);
    case Message::kPlaceholder:
      return single(TF_ATTR_PLACEHOLDER);
    case Message::kFunc:
      return single(TF_ATTR_FUNC);
    default:
      return InvalidArgument("attribute '{}' of '{}' has no value", name, oper->node.name);
  }
}

const Attr* AttrAt(const TF_Operation* oper, int index) {
  const Attrs& attrs = oper->node.attrs;
  return index >= 0 && static_cast<size_t>(index) < attrs.size() ? &attrs.begin()[index] : nullptr;
}

}  // namespace

extern "C" {

int TF_OperationGetNumAttrs(TF_Operation* oper) {
  return static_cast<int>(oper->node.attrs.size());
}

int TF_OperationGetAttrNameLength(TF_Operation* oper, int index) {
  const Attr* attr = AttrAt(oper, index);
  return attr != nullptr ? static_cast<int>(attr->name.size()) : -1;
}

void TF_OperationGetAttrName(TF_Operation* oper, int index, char* name, TF_Status* status) {
  Report(status, [&] {
    const Attr* attr = AttrAt(oper, index);
    if (attr == nullptr) return OutOfRange("'{}' has no attribute {}", oper->node.name, index);
    std::ranges::copy(attr->name, name);
    return absl::OkStatus();
  });
}

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* oper, const char* name,
                                            TF_Status* status) {
  return ReportOr(TF_AttrMetadata{}, status, [&] { return Describe(oper, name); });
}

void TF_OperationGetAttrValueProto(TF_Operation* oper, const char* name, TF_Buffer* value,
                                   TF_Status* status) {
  Report(status, [&]() -> absl::Status {
    const OnArena<Message> found;
    RETURN_IF_ERROR(Find(oper, name, kInvalid, *found));
    const Message& message = *found;
    return Fill(value, message.SerializeAsString());
  });
}

void TF_OperationGetAttrString(TF_Operation* oper, const char* name, void* value, size_t max,
                               TF_Status* status) {
  Read(oper, name, Message::kS, kInvalid, status, [&](const Message& message) {
    message.s().copy(static_cast<char*>(value), max);
    return absl::OkStatus();
  });
}

void TF_OperationGetAttrInt(TF_Operation* oper, const char* name, int64_t* value,
                            TF_Status* status) {
  ReadNumber(oper, name, Message::kI, &Message::i, value, status);
}

void TF_OperationGetAttrFloat(TF_Operation* oper, const char* name, float* value,
                              TF_Status* status) {
  ReadNumber(oper, name, Message::kF, &Message::f, value, status);
}

void TF_OperationGetAttrBool(TF_Operation* oper, const char* name, unsigned char* value,
                             TF_Status* status) {
  ReadNumber(oper, name, Message::kB, &Message::b, value, status);
}

void TF_OperationGetAttrType(TF_Operation* oper, const char* name, TF_DataType* value,
                             TF_Status* status) {
  ReadNumber(oper, name, Message::kType, &Message::type, value, status);
}

void TF_OperationGetAttrShape(TF_Operation* oper, const char* name, int64_t* dims, int max,
                              TF_Status* status) {
  Read(oper, name, Message::kShape, kNotFound, status, [&](const Message& message) {
    StoreDims(message.shape(), dims, max);
    return absl::OkStatus();
  });
}

void TF_OperationGetAttrTensorShapeProto(TF_Operation* oper, const char* name, TF_Buffer* value,
                                         TF_Status* status) {
  Read(oper, name, Message::kShape, kInvalid, status,
       [&](const Message& message) { return Fill(value, message.shape().SerializeAsString()); });
}

void TF_OperationGetAttrTensor(TF_Operation* oper, const char* name, TF_Tensor** value,
                               TF_Status* status) {
  *value = nullptr;
  Read(oper, name, Message::kTensor, kNotFound, status,
       [&](const Message& message) -> absl::Status {
         ASSIGN_OR_RETURN(Array array, ToArray(message.tensor()));
         *value = ToTensor(std::move(array)).release();
         return absl::OkStatus();
       });
}

void TF_OperationGetAttrStringList(TF_Operation* oper, const char* name, void** values,
                                   size_t* lengths, int max, void* storage, size_t storage_size,
                                   TF_Status* status) {
  Read(oper, name, Message::kList, kInvalid, status, [&](const Message& message) {
    size_t used = 0;
    for (int i = 0; i < std::min(max, message.list().s_size()); ++i) {
      const std::string& text = message.list().s(i);
      if (text.size() > storage_size - used) {
        return InvalidArgument("{} bytes are too few for attribute '{}'", storage_size, name);
      }
      values[i] = static_cast<char*>(storage) + used;
      lengths[i] = text.copy(static_cast<char*>(values[i]), text.size());
      used += text.size();
    }
    return absl::OkStatus();
  });
}

void TF_OperationGetAttrShapeList(TF_Operation* oper, const char* name, int64_t** dims,
                                  int* num_dims, int max, int64_t* storage, int storage_size,
                                  TF_Status* status) {
  Read(oper, name, Message::kList, kNotFound, status, [&](const Message& message) {
    std::span<int64_t> room = SpanOf(storage, storage_size);
    for (int i = 0; i < std::min(max, message.list().shape_size()); ++i) {
      const int rank = RankOf(message.list().shape(i));
      if (rank > std::ssize(room)) {
        return InvalidArgument("{} dimensions are too few for attribute '{}'", storage_size, name);
      }
      num_dims[i] = rank;
      dims[i] = room.data();
      StoreDims(message.list().shape(i), room.data(), rank);
      room = room.subspan(std::max(rank, 0));
    }
    return absl::OkStatus();
  });
}

void TF_OperationGetAttrIntList(TF_Operation* oper, const char* name, int64_t* values, int max,
                                TF_Status* status) {
  ReadNumbers(oper, name, [](const List& list) { return list.i(); }, values, max, status);
}

void TF_OperationGetAttrFloatList(TF_Operation* oper, const char* name, float* values, int max,
                                  TF_Status* status) {
  ReadNumbers(oper, name, [](const List& list) { return list.f(); }, values, max, status);
}

void TF_OperationGetAttrBoolList(TF_Operation* oper, const char* name, unsigned char* values,
                                 int max, TF_Status* status) {
  ReadNumbers(oper, name, [](const List& list) { return list.b(); }, values, max, status);
}

void TF_OperationGetAttrTypeList(TF_Operation* oper, const char* name, TF_DataType* values, int max,
                                 TF_Status* status) {
  ReadNumbers(oper, name, [](const List& list) { return list.type(); }, values, max, status);
}

void TF_OperationGetAttrTensorShapeProtoList(TF_Operation* oper, const char* name,
                                             TF_Buffer** values, int max, TF_Status* status) {
  Read(oper, name, Message::kList, kInvalid, status, [&](const Message& message) -> absl::Status {
    std::vector<std::unique_ptr<TF_Buffer, void (*)(TF_Buffer*)>> buffers;
    for (int i = 0; i < std::min(max, message.list().shape_size()); ++i) {
      buffers.emplace_back(nullptr, TF_DeleteBuffer).reset(new TF_Buffer());
      RETURN_IF_ERROR(Fill(buffers.back().get(), message.list().shape(i).SerializeAsString()));
    }
    for (auto& buffer : buffers) *values++ = buffer.release();
    return absl::OkStatus();
  });
}

void TF_OperationGetAttrTensorList(TF_Operation* oper, const char* name, TF_Tensor** values,
                                   int max, TF_Status* status) {
  Read(oper, name, Message::kList, kNotFound, status, [&](const Message& message) -> absl::Status {
    std::vector<std::unique_ptr<TF_Tensor>> tensors;
    for (int i = 0; i < std::min(max, message.list().tensor_size()); ++i) {
      ASSIGN_OR_RETURN(Array array, ToArray(message.list().tensor(i)));
      tensors.push_back(ToTensor(std::move(array)));
    }
    for (auto& tensor : tensors) *values++ = tensor.release();
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace tracefn::internal::c_api
