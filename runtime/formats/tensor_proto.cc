#include "tracefn/runtime/formats/tensor_proto.h"

#include <google/protobuf/io/coded_stream.h>

#include <bit>

#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/text.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor_content is copied as it is");

constexpr int kReferenceOffset = proto::DT_FLOAT_REF - proto::DT_FLOAT;
constexpr int64_t kCheapRepeats = 64;

template <typename T>
constexpr bool kIsComplex = kComplexTypes.contains(kDTypeOf<T>);
template <typename T>
constexpr bool kIsStoredAsBits = !std::is_same_v<T, Widened<T>>;

// The list that holds elements of type T: its getter, and its mutable twin.
template <typename T>
constexpr auto ListAccessors() {
  using M = proto::TensorProto;
  const auto pair = []<typename List>(const List& (M::*get)() const, List* (M::*edit)()) {
    return std::pair(get, edit);
  };
  if constexpr (std::is_same_v<T, float>) {
    return pair(&M::float_val, &M::mutable_float_val);
  } else if constexpr (std::is_same_v<T, double>) {
    return pair(&M::double_val, &M::mutable_double_val);
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return pair(&M::scomplex_val, &M::mutable_scomplex_val);
  } else if constexpr (std::is_same_v<T, std::complex<double>>) {
    return pair(&M::dcomplex_val, &M::mutable_dcomplex_val);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return pair(&M::string_val, &M::mutable_string_val);
  } else if constexpr (std::is_same_v<T, bool>) {
    return pair(&M::bool_val, &M::mutable_bool_val);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return pair(&M::int64_val, &M::mutable_int64_val);
  } else if constexpr (std::is_same_v<T, uint32_t>) {
    return pair(&M::uint32_val, &M::mutable_uint32_val);
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return pair(&M::uint64_val, &M::mutable_uint64_val);
  } else if constexpr (kIsStoredAsBits<T>) {
    return pair(&M::half_val, &M::mutable_half_val);
  } else {
    return pair(&M::int_val, &M::mutable_int_val);
  }
}

int ListedElements(DType dtype, const proto::TensorProto& message) {
  return Visit<kAllTypes>(dtype, [&]<typename T>() {
    return (message.*ListAccessors<T>().first)().size() / (kIsComplex<T> ? 2 : 1);
  });
}

template <typename T>
T ListedElement(const proto::TensorProto& message, int index) {
  const auto& list = (message.*ListAccessors<T>().first)();
  if constexpr (kIsComplex<T>) {
    return {list[2 * index], list[2 * index + 1]};
  } else if constexpr (kIsStoredAsBits<T>) {
    return std::bit_cast<T>(static_cast<uint16_t>(list[index]));
  } else {
    return static_cast<T>(list[index]);
  }
}

template <typename T>
void AppendElement(const T& element, proto::TensorProto& message) {
  auto& list = *(message.*ListAccessors<T>().second)();
  if constexpr (kIsComplex<T>) {
    list.Add(element.real());
    list.Add(element.imag());
  } else if constexpr (kIsStoredAsBits<T>) {
    list.Add(std::bit_cast<uint16_t>(element));
  } else {
    list.Add(T{element});
  }
}

absl::StatusOr<Array> ReadList(DType dtype, const Shape& shape, const proto::TensorProto& message) {
  const int64_t size = shape.num_elements();
  // TensorFlow gives an empty tensor the value that would have filled it.
  const int listed = size == 0 ? 0 : ListedElements(dtype, message);
  if (listed > size) {
    return InvalidArgument("a tensor of shape {} has {} elements, but lists {} values", shape, size,
                           listed);
  }
  if (dtype == DType::kString && listed > 0) {
    const int64_t repeated_bytes = std::ssize(message.string_val(listed - 1));
    RETURN_IF_ERROR(CheckAllocatable(DType::kUInt8, {size - listed, repeated_bytes}));
  }
  ASSIGN_OR_RETURN(Array array, Allocate(dtype, shape));
  Visit<kAllTypes>(dtype, [&]<typename T>() {
    const std::span<T> elements = array.mutable_elements<T>();
    if constexpr (std::is_same_v<T, std::string>) {
      for (int64_t i = 0; listed > 0 && i < size; ++i) {
        SetText(elements[i],
                message.string_val(static_cast<int>(std::min<int64_t>(i, listed - 1))));
      }
    } else {
      for (int i = 0; i < listed; ++i) elements[i] = ListedElement<T>(message, i);
      std::ranges::fill(elements.subspan(listed), listed > 0 ? elements[listed - 1] : T{});
    }
  });
  return array;
}

// The content is the length of each string as a varint, and then all the strings.
absl::StatusOr<Array> ReadStringContent(const Shape& shape, std::string_view content) {
  const auto mismatch = [&] {
    return InvalidArgument("{} bytes of tensor_content are not a string tensor of shape {}",
                           content.size(), shape);
  };
  if (shape.num_elements() > std::ssize(content)) return mismatch();
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(content.data()),
                                                static_cast<int>(content.size()));
  std::vector<uint32_t> lengths(shape.num_elements());
  for (uint32_t& length : lengths) {
    if (!stream.ReadVarint32(&length)) return mismatch();
  }
  std::string_view rest = content.substr(stream.CurrentPosition());
  ASSIGN_OR_RETURN(Array array, Allocate(DType::kString, shape));
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] > rest.size()) return mismatch();
    SetText(array.mutable_elements<std::string>()[i], rest.substr(0, lengths[i]));
    rest.remove_prefix(lengths[i]);
  }
  if (!rest.empty()) return mismatch();
  return array;
}

absl::StatusOr<Array> ReadContent(DType dtype, const Shape& shape, std::string_view content) {
  if (dtype == DType::kString) return ReadStringContent(shape, content);
  const size_t bytes = shape.num_elements() * SizeOf(dtype);
  if (content.size() != bytes) {
    return InvalidArgument("a {} tensor of shape {} needs {} bytes, but its tensor_content has {}",
                           NameOf(dtype), shape, bytes, content.size());
  }
  ASSIGN_OR_RETURN(Array array, Allocate(dtype, shape));
  if (dtype == DType::kBool) {
    std::ranges::transform(content, array.mutable_elements<bool>().begin(),
                           [](char byte) { return byte != 0; });
  } else {
    CopyElements(dtype, content.data(), array.size(), array.mutable_data());
  }
  return array;
}

}  // namespace

DType ToDType(int data_type) {
  if (data_type < 0 || data_type >= 2 * kReferenceOffset) return DType::kInvalid;
  return static_cast<DType>(data_type % kReferenceOffset);
}

absl::StatusOr<Shape> ToShape(const proto::TensorShapeProto& message) {
  if (message.unknown_rank()) return Shape::UnknownRank();
  Dims dims;
  for (const auto& dim : message.dim()) {
    if (dim.size() < -1) return InvalidArgument("Dimension {} must be >= -1", dim.size());
    dims.push_back(dim.size() == -1 ? kUnknown : dim.size());
  }
  Shape shape(std::move(dims));
  RETURN_IF_ERROR(Validate(shape));
  return shape;
}

void ToProto(const Shape& shape, proto::TensorShapeProto& message) {
  message.set_unknown_rank(!shape.has_rank());
  for (int64_t dim : shape.dims()) message.add_dim()->set_size(IsKnown(dim) ? dim : -1);
}

bool ExpandsGreatly(const proto::TensorProto& message) {
  const DType dtype = ToDType(message.dtype());
  if (!message.tensor_content().empty() || !kAllTypes.contains(dtype)) return false;
  const absl::StatusOr<Shape> shape = ToShape(message.tensor_shape());
  return shape.ok() && shape->num_elements() > ListedElements(dtype, message) + kCheapRepeats;
}

absl::StatusOr<Array> ToArray(const proto::TensorProto& message) {
  const DType dtype = ToDType(message.dtype());
  if (dtype == DType::kInvalid) return InvalidArgument("the tensor has no valid dtype");
  if (!kAllTypes.contains(dtype)) {
    return Unimplemented("constants of dtype {} are not supported", NameOf(dtype));
  }
  ASSIGN_OR_RETURN(const Shape shape, ToShape(message.tensor_shape()));
  if (!shape.is_static()) {
    return InvalidArgument("a constant's shape must be fully defined, but is {}", shape);
  }
  if (message.tensor_content().empty()) return ReadList(dtype, shape, message);
  return ReadContent(dtype, shape, message.tensor_content());
}

void ToProto(const Array& array, proto::TensorProto& message) {
  message.set_dtype(ToProto(array.dtype()));
  ToProto(array.shape(), *message.mutable_tensor_shape());
  if (array.size() > 1 && kRealTypes.contains(array.dtype())) {
    message.mutable_tensor_content()->assign(static_cast<const char*>(array.data()), array.bytes());
    return;
  }
  Visit<kAllTypes>(array.dtype(), [&]<typename T>() {
    for (const T& element : array.elements<T>()) AppendElement(element, message);
  });
}

}  // namespace tracefn::internal
