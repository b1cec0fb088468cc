#include "tracefn/c_api/tensor.h"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "tracefn/c_api/boundary.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/machine.h"
#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/formats/tensor_proto.h"

namespace tracefn::internal::c_api {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(TF_TString) == 24);

constexpr int kTypeBits = 2;
constexpr size_t kSmallCapacity = sizeof(TF_TString{}.u.smll.str) - 1;

// The elements of a string tensor that the library made.
struct OwnedStrings {
  explicit OwnedStrings(size_t count) : items(count) {}
  OwnedStrings(const OwnedStrings&) = delete;
  ~OwnedStrings() {
    for (TF_TString& item : items) TF_StringDealloc(&item);
  }

  std::vector<TF_TString> items;
};

bool IsNumber(TF_DataType type) {
  return type != TF_STRING && type <= TF_UINT64 && kAllTypes.contains(static_cast<DType>(type));
}

size_t AlignmentOf(TF_DataType type) {
  if (type == TF_STRING) return alignof(TF_TString);
  const bool is_complex = type == TF_COMPLEX64 || type == TF_COMPLEX128;
  return std::max<size_t>(TF_DataTypeSize(type) / (is_complex ? 2 : 1), 1);
}

bool IsAligned(TF_DataType type, const void* data) {
  return reinterpret_cast<uintptr_t>(data) % AlignmentOf(type) == 0;
}

absl::StatusOr<Shape> ShapeOf(const int64_t* dims, int num_dims) {
  if (num_dims < 0 || num_dims > kMaxRank || (num_dims > 0 && dims == nullptr)) {
    return InvalidArgument("a tensor cannot have {} dimensions", num_dims);
  }
  Shape shape(SpanOf(dims, num_dims));
  if (!shape.is_static()) return InvalidArgument("a tensor cannot have a negative dimension");
  RETURN_IF_ERROR(Validate(shape));
  return shape;
}

size_t BytesFor(TF_DataType type, const Shape& shape) {
  return TF_DataTypeSize(type) * static_cast<size_t>(shape.num_elements());
}

// Gives the memory of `tensor` a type and a shape. An error leaves it as it was.
absl::Status Describe(TF_Tensor& tensor, TF_DataType type, Shape shape) {
  if (BytesFor(type, shape) > tensor.bytes) {
    return InvalidArgument("{} bytes are too few for the shape {}", tensor.bytes, shape);
  }
  tensor.view = IsNumber(type) ? Array::Borrow(static_cast<DType>(type), shape, tensor.data)  //
                               : Array();
  tensor.type = type;
  tensor.shape = std::move(shape);
  return absl::OkStatus();
}

// For the program's own tensors, which no limit of a call bounds.
absl::Status AllocateBytes(TF_Tensor& tensor, size_t bytes) {
  if (std::cmp_greater(bytes, AvailableMemory())) {
    return ResourceExhausted("no memory for {} bytes", bytes);
  }
  tensor.storage = Array(DType::kUInt8, {static_cast<int64_t>(bytes)});
  tensor.data = tensor.storage.mutable_data();
  tensor.bytes = bytes;
  return absl::OkStatus();
}

// For memory that is not aligned to the tensor's elements.
absl::Status MoveToOwnMemory(TF_Tensor& tensor) {
  const TF_Tensor old = tensor;
  RETURN_IF_ERROR(AllocateBytes(tensor, old.bytes));
  std::memcpy(tensor.data, old.data, old.bytes);
  tensor.owner.reset();
  return absl::OkStatus();
}

}  // namespace

std::unique_ptr<TF_Tensor> ToTensor(Array array) {
  auto tensor = std::make_unique<TF_Tensor>();
  tensor->type = static_cast<TF_DataType>(array.dtype());
  tensor->shape = array.shape();
  if (array.dtype() != DType::kString) [[likely]] {
    tensor->data = array.mutable_data();
    tensor->bytes = array.bytes();
    tensor->storage = std::move(array);
    return tensor;
  }
  auto strings = std::make_shared<OwnedStrings>(array.size());
  TF_TString* item = strings->items.data();
  for (const std::string& text : array.elements<std::string>()) {
    TF_StringCopy(item, text.data(), text.size());
    if (TF_StringGetSize(item++) != text.size()) throw std::bad_alloc();
  }
  tensor->data = strings->items.data();
  tensor->bytes = strings->items.size() * sizeof(TF_TString);
  tensor->owner = std::move(strings);
  return tensor;
}

absl::StatusOr<const Array*> ElementsOf(const TF_Tensor& tensor, Array& strings) {
  if (IsNumber(tensor.type)) [[likely]] {
    return tensor.view ? &tensor.view : &tensor.storage;
  }
  if (tensor.type != TF_STRING) {
    return InvalidArgument("a tensor of TF_DataType {} cannot be fed", int{tensor.type});
  }
  if (tensor.bytes / sizeof(TF_TString) < static_cast<size_t>(tensor.shape.num_elements())) {
    return InvalidArgument("{} bytes are too few for TF_TStrings of the shape {}", tensor.bytes,
                           tensor.shape);
  }
  ASSIGN_OR_RETURN(strings, Allocate(DType::kString, tensor.shape));
  const auto* item = static_cast<const TF_TString*>(tensor.data);
  for (std::string& text : strings.mutable_elements<std::string>()) {
    text = std::string_view(TF_StringGetDataPointer(item), TF_StringGetSize(item));
    ++item;
  }
  return &strings;
}

extern "C" {

void TF_StringInit(TF_TString* string) { std::memset(string, 0, sizeof(TF_TString)); }

void TF_StringDealloc(TF_TString* string) {
  if (TF_StringGetType(string) != TF_TSTR_LARGE) return;
  std::free(string->u.large.ptr);
  TF_StringInit(string);
}

void TF_StringCopy(TF_TString* string, const char* bytes, size_t size) {
  TF_TString copy;  // `bytes` may lie in `string`
  TF_StringInit(&copy);
  char* text = nullptr;
  if (size <= kSmallCapacity) {
    copy.u.smll.size = static_cast<uint8_t>(size << kTypeBits);
    text = copy.u.smll.str;
  } else if (size < SIZE_MAX >> kTypeBits) {
    const size_t capacity = size | 15;
    text = static_cast<char*>(std::malloc(capacity + 1));
    if (text != nullptr) copy.u.large = {size << kTypeBits | TF_TSTR_LARGE, capacity, text};
  }
  if (text != nullptr) *std::copy_n(bytes, size, text) = '\0';
  TF_StringDealloc(string);
  std::memcpy(string, &copy, sizeof(copy));
}

void TF_StringAssignView(TF_TString* string, const char* bytes, size_t size) {
  TF_StringDealloc(string);
  string->u.view = {size << kTypeBits | TF_TSTR_VIEW, bytes};
}

TF_TString_Type TF_StringGetType(const TF_TString* string) {
  return static_cast<TF_TString_Type>(*reinterpret_cast<const uint8_t*>(string) &
                                      TF_TSTR_TYPE_MASK);
}

const char* TF_StringGetDataPointer(const TF_TString* string) {
  switch (TF_StringGetType(string)) {
    case TF_TSTR_SMALL:
      return string->u.smll.str;
    case TF_TSTR_LARGE:
      return string->u.large.ptr;
    case TF_TSTR_OFFSET:
      return reinterpret_cast<const char*>(string) + string->u.offset.offset;
    default:
      return string->u.view.ptr;
  }
}

size_t TF_StringGetSize(const TF_TString* string) {
  switch (TF_StringGetType(string)) {
    case TF_TSTR_SMALL:
      return string->u.smll.size >> kTypeBits;
    case TF_TSTR_LARGE:
      return string->u.large.size >> kTypeBits;
    case TF_TSTR_OFFSET:
      return string->u.offset.size >> kTypeBits;
    default:
      return string->u.view.size >> kTypeBits;
  }
}

size_t TF_StringGetCapacity(const TF_TString* string) {
  if (TF_StringGetType(string) == TF_TSTR_SMALL) return kSmallCapacity;
  return TF_StringGetType(string) == TF_TSTR_LARGE ? string->u.large.cap : 0;
}

size_t TF_DataTypeSize(TF_DataType type) {
  if (IsNumber(type)) return SizeOf(static_cast<DType>(type));
  if (type == TF_QINT32) return 4;
  if (type == TF_QINT16 || type == TF_QUINT16) return 2;
  return type == TF_QINT8 || type == TF_QUINT8 || (type >= TF_FLOAT8_E5M2 && type <= TF_UINT4);
}

TF_Tensor* TF_NewTensor(TF_DataType type, const int64_t* dims, int num_dims, void* data,
                        size_t length, void (*deallocator)(void*, size_t, void*), void* arg) {
  return ReportOr<TF_Tensor*>(nullptr, nullptr, [&]() -> absl::StatusOr<TF_Tensor*> {
    // First, so that every failure calls the deallocator.
    std::shared_ptr<void> owner(data, [=](void* memory) {
      if (deallocator != nullptr) deallocator(memory, length, arg);
    });
    auto tensor = std::make_unique<TF_Tensor>();
    tensor->owner = std::move(owner);
    tensor->data = data;
    tensor->bytes = data != nullptr ? length : 0;
    ASSIGN_OR_RETURN(Shape shape, ShapeOf(dims, num_dims));
    if (!IsAligned(type, data)) {
      // The deallocator of strings may free what they point to, so it has to wait.
      std::shared_ptr<void> kept = type == TF_STRING ? tensor->owner : nullptr;
      RETURN_IF_ERROR(MoveToOwnMemory(*tensor));
      tensor->owner = std::move(kept);
    }
    RETURN_IF_ERROR(Describe(*tensor, type, std::move(shape)));
    return tensor.release();
  });
}

TF_Tensor* TF_AllocateTensor(TF_DataType type, const int64_t* dims, int num_dims, size_t length) {
  return ReportOr<TF_Tensor*>(nullptr, nullptr, [&]() -> absl::StatusOr<TF_Tensor*> {
    ASSIGN_OR_RETURN(Shape shape, ShapeOf(dims, num_dims));
    auto tensor = std::make_unique<TF_Tensor>();
    RETURN_IF_ERROR(AllocateBytes(*tensor, length));
    if (type == TF_STRING) std::fill_n(static_cast<char*>(tensor->data), length, 0);
    RETURN_IF_ERROR(Describe(*tensor, type, std::move(shape)));
    return tensor.release();
  });
}

void TF_DeleteTensor(TF_Tensor* tensor) { delete tensor; }
TF_DataType TF_TensorType(const TF_Tensor* tensor) { return tensor->type; }
int TF_NumDims(const TF_Tensor* tensor) { return tensor->shape.rank(); }
int64_t TF_TensorElementCount(const TF_Tensor* tensor) { return tensor->shape.num_elements(); }
size_t TF_TensorByteSize(const TF_Tensor* tensor) { return tensor->bytes; }
void* TF_TensorData(const TF_Tensor* tensor) { return tensor->data; }
size_t TF_TensorDefaultAlignment() { return kAlignment; }
bool TF_TensorIsAligned(const TF_Tensor* tensor) { return IsAligned(tensor->type, tensor->data); }

int64_t TF_Dim(const TF_Tensor* tensor, int axis) {
  return axis >= 0 && axis < tensor->shape.rank() ? tensor->shape[axis] : -1;
}

TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor) {
  return tensor->storage && tensor->storage.is_unique() ? tensor : nullptr;
}

void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int num_dims) {
  Report(nullptr, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Shape shape, ShapeOf(dims, num_dims));
    return Describe(*tensor, tensor->type, std::move(shape));
  });
}

void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType type, TF_Tensor* to,
                          const int64_t* dims, int num_dims, TF_Status* status) {
  Report(status, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Shape shape, ShapeOf(dims, num_dims));
    if (TF_DataTypeSize(from->type) == 0 || TF_DataTypeSize(type) == 0) {
      return InvalidArgument("only numbers can be bitcast");
    }
    if (BytesFor(from->type, from->shape) != BytesFor(type, shape)) {
      return InvalidArgument("cannot bitcast {} bytes to {}", BytesFor(from->type, from->shape),
                             BytesFor(type, shape));
    }
    TF_Tensor cast = *from;
    if (!IsAligned(type, cast.data)) RETURN_IF_ERROR(MoveToOwnMemory(cast));
    RETURN_IF_ERROR(Describe(cast, type, std::move(shape)));
    *to = std::move(cast);
    return absl::OkStatus();
  });
}

void TF_TensorFromProto(const TF_Buffer* from, TF_Tensor* to, TF_Status* status) {
  Report(status, [&]() -> absl::Status {
    const OnArena<proto::TensorProto> message;
    if (!ParseMessage(BytesOf(from), *message).ok()) {
      return InvalidArgument("the buffer holds no TensorProto");
    }
    ASSIGN_OR_RETURN(Array array, ToArray(*message));
    *to = std::move(*ToTensor(std::move(array)));
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace tracefn::internal::c_api
