#include "tracefn/tests/fuzz/edge_values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/formats/attr_proto.h"
#include "tracefn/runtime/formats/tensor_proto.h"

namespace tracefn::fuzz {
namespace {

using namespace internal;

constexpr int64_t kMaxListed = 64;

// clang-format off
constexpr std::string_view kWords[] = {
    "", " ", ",", "a", "a b  c", "12", "-7", "1e40", "0x1f", "99999999999999999999", "nan", "\xff",
    "h\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80", "\xf0\x9f", "SAME", "VALID", "EXPLICIT", "NHWC", "NCHW",
    "NDHWC", "NCDHW", "REFLECT", "SYMMETRIC", "LEFT", "RIGHT", "LEFT_RIGHT", "RIGHT_LEFT",
    "LEFT_LEFT", "ROW_SPLITS", "VALUE_ROWIDS", "FIRST_DIM_SIZE", "BYTE", "UTF8_CHAR", "UTF-8",
    "UTF-16-BE", "UTF-32-BE", "utf-8", "strict", "replace", "ignore", "IGNORE", "ERROR", "bilinear",
    "nearest", "lanczos3", "gaussian", "box", "triangle", "keyscubic", "ij,jk->ik", "bij,bkj->bik",
    "ii->i", "...a,...a->...", "ab->", "a,b->ab", "abc,cd->dba", "(a|b)*", "\\1\\0", "[", ".*?",
    "%s", "{} {}", "stdout", "a string that is too long to be stored in the object itself"};
// clang-format on

// Far dimensions are of use only beside a zero, or where no value is needed.
constexpr int64_t kSmallDims[] = {0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9};
constexpr int64_t kTileDims[] = {12, 15, 16, 17, 24, 31,  32,  33,
                                 48, 63, 64, 65, 96, 129, 257, 1025};
constexpr int64_t kFarDims[] = {4097,      65537,     1 << 20,   1 << 28,   INT32_MAX,
                                1LL << 31, 1LL << 32, 1LL << 40, 1LL << 50, 1LL << 56};

int64_t CountListed(const std::vector<int64_t>& dims) {
  long double count = 1;
  for (const int64_t dim : dims)
    count = std::min<long double>(count * std::max<int64_t>(dim, 0), 1e9);
  return std::min(static_cast<int64_t>(count), kMaxListed);
}

template <typename T>
T Saturate(long double value) {
  if (std::isnan(value)) return 0;
  return static_cast<T>(
      std::clamp<long double>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

void Append(DType dtype, long double value, proto::TensorProto& message) {
  const auto single = static_cast<float>(value);
  switch (dtype) {
    case DType::kFloat32:
      return message.add_float_val(single);
    case DType::kFloat64:
      return message.add_double_val(static_cast<double>(value));
    case DType::kFloat16:
      return message.add_half_val(std::bit_cast<uint16_t>(Half(single)));
    case DType::kBFloat16:
      return message.add_half_val(std::bit_cast<uint16_t>(BFloat16(single)));
    case DType::kComplex64:
      message.add_scomplex_val(single);
      return message.add_scomplex_val(-single);
    case DType::kComplex128:
      message.add_dcomplex_val(single);
      return message.add_dcomplex_val(1);
    case DType::kBool:
      return message.add_bool_val(value > 0);
    case DType::kInt64:
      return message.add_int64_val(Saturate<int64_t>(value));
    case DType::kUInt32:
      return message.add_uint32_val(Saturate<int64_t>(value));
    case DType::kUInt64:
      return message.add_uint64_val(Saturate<int64_t>(value));
    default:
      return message.add_int_val(Saturate<int32_t>(value));
  }
}

template <typename List>
void ChangeLength(Dice& dice, List& list) {
  if (list.empty()) return;
  if (dice.OneIn(2)) {
    list.erase(list.begin() + dice.Below(list.size()));
  } else {
    auto copy = dice.Pick(list);
    list.Add(std::move(copy));
  }
}

void ChangeShape(Dice& dice, proto::TensorShapeProto& shape) {
  std::vector<int64_t> dims = DimsOf(shape);
  if (!dims.empty() && dice.OneIn(3)) {
    dice.Pick(dims) = -1;
  } else {
    ChangeDims(dice, dims);
  }
  SetShape(dims, shape);
  shape.set_unknown_rank(dice.OneIn(6));
}

void ChangeText(Dice& dice, std::string& text) {
  if (text.empty() || dice.OneIn(2)) {
    text = dice.Text();
  } else if (dice.OneIn(3)) {
    text.erase(dice.Below(std::ssize(text)), 1);
  } else if (dice.OneIn(2)) {
    text.insert(dice.Below(std::ssize(text)), 1, dice.Pick(text));
  } else {
    dice.Pick(text) = static_cast<char>(dice.OneIn(2) ? 'a' + dice.Below(4) : dice.Below(256));
  }
}

void ChangeList(Dice& dice, proto::AttrValue::ListValue& list) {
  if (dice.OneIn(4)) {
    ChangeLength(dice, *list.mutable_i());
    ChangeLength(dice, *list.mutable_f());
    ChangeLength(dice, *list.mutable_s());
    ChangeLength(dice, *list.mutable_type());
    ChangeLength(dice, *list.mutable_shape());
    ChangeLength(dice, *list.mutable_func());
  } else if (!list.f().empty()) {
    dice.Pick(*list.mutable_f()) = static_cast<float>(dice.Real());
  } else if (!list.s().empty()) {
    ChangeText(dice, dice.Pick(*list.mutable_s()));
  } else if (!list.type().empty()) {
    dice.Pick(*list.mutable_type()) = ToProto(dice.Pick(kDTypes));
  } else if (!list.shape().empty()) {
    ChangeShape(dice, dice.Pick(*list.mutable_shape()));
  } else if (list.i().empty()) {
    list.add_i(dice.Integer());
  } else {
    // Windows have their sizes in the middle, and often the same for each axis.
    const int at = dice.Below(list.i_size());
    list.set_i(at, dice.Near(list.i(at)));
    if (at + 2 < list.i_size() && dice.OneIn(3)) list.set_i(at + 1, list.i(at));
  }
}

}  // namespace

int64_t Dice::Integer() {
  if (OneIn(4)) return Pick<int64_t>({INT64_MAX, INT64_MIN, INT32_MAX, INT32_MIN, 1LL << 55});
  if (OneIn(3)) return Pick(kEdgeIntegers);
  return OneIn(6) ? Pick(kTileDims) : Below(9) - 3;
}

int64_t Dice::Near(int64_t value) {
  if (!OneIn(3)) return Integer();
  const auto bits = static_cast<uint64_t>(value);
  return static_cast<int64_t>(Pick({bits + 1, bits - 1, bits * 2, -bits}));
}

int64_t Dice::Dimension() {
  if (OneIn(8)) return Pick(kFarDims);
  return OneIn(3) ? Pick(kTileDims) : Pick(kSmallDims);
}

double Dice::Real() {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (OneIn(4)) return static_cast<double>(Integer());
  return Pick<double>({0.0, -0.0, 0.5, 1, -1, 6, 1e-3, 1e-30, 1e-45, 1e-310, 1e9, 3e38, -3e38,
                       1e308, kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()});
}

std::string Dice::Text() {
  std::string text(Pick(kWords));
  if (OneIn(8)) text += Pick(kWords);
  return text;
}

DType Dice::DTypeIn(DTypeSet allowed) {
  for (int attempt = 0; attempt < 64; ++attempt) {
    const DType dtype = kDTypes[Below(OneIn(2) ? 2 : std::ssize(kDTypes))];
    if (allowed.contains(dtype)) return dtype;
  }
  return Pick(kDTypes);
}

LooseTensor LooseTensor::From(const proto::TensorProto& message) {
  LooseTensor tensor = {ToDType(message.dtype()), DimsOf(message.tensor_shape())};
  proto::TensorProto listed = message;
  if (message.tensor_content().empty())
    SetShape({CountListed(tensor.dims)}, *listed.mutable_tensor_shape());
  const absl::StatusOr<Array> array = ToArray(listed);
  if (!array.ok()) return tensor;
  Visit<kAllTypes>(tensor.dtype, [&]<typename T>() {
    for (const T& element : array->elements<T>().first(std::min(array->size(), kMaxListed))) {
      if constexpr (std::is_same_v<T, std::string>) {
        tensor.texts.push_back(element);
      } else if constexpr (kComplexTypes.contains(kDTypeOf<T>)) {
        tensor.numbers.push_back(element.real());
      } else {
        tensor.numbers.push_back(static_cast<Widened<T>>(element));
      }
    }
  });
  return tensor;
}

LooseTensor LooseTensor::Random(Dice& dice, DType dtype, bool is_small) {
  LooseTensor tensor = {dtype};
  tensor.dims.resize(dice.Below(is_small ? 2 : 5));
  for (int64_t& dim : tensor.dims)
    dim = is_small ? 1 + dice.Below(3) : dice.Pick({1, 2, 2, 2, 3, 4});
  tensor.Fill(dice);
  return tensor;
}

void LooseTensor::To(proto::TensorProto& message) const {
  message.Clear();
  message.set_dtype(ToProto(dtype));
  SetShape(dims, *message.mutable_tensor_shape());
  const int64_t count = CountListed(dims);
  for (int64_t i = 0; i < count; ++i) {
    if (dtype != DType::kString) {
      Append(dtype, numbers.empty() ? 1 : numbers[i % numbers.size()], message);
    } else {
      message.add_string_val(texts.empty() ? std::to_string(i) : texts[i % texts.size()]);
    }
  }
}

void LooseTensor::Fill(Dice& dice) {
  numbers.clear();
  texts.clear();
  const bool ascends = dice.OneIn(4);
  for (int64_t i = 0; i < CountListed(dims); ++i) {
    if (dtype == DType::kString) texts.push_back(dice.Text());
    const double fraction = kIntegerTypes.contains(dtype) ? 0 : dice.Below(8) / 4.0 - 1;
    numbers.push_back((ascends ? i : dice.Below(3)) + fraction);
  }
}

void LooseTensor::ChangeAValue(Dice& dice) {
  if (!texts.empty()) return ChangeText(dice, dice.Pick(texts));
  if (numbers.empty()) return;
  long double& number = dice.OneIn(4) ? numbers.back() : dice.Pick(numbers);
  number = kIntegerTypes.contains(dtype)
               ? static_cast<long double>(dice.Near(Saturate<int64_t>(number)))
               : dice.Real();
  if (dice.OneIn(8)) numbers = {number};
}

void ChangeDims(Dice& dice, std::vector<int64_t>& dims) {
  const auto somewhere = [&](int extra) {
    return dims.begin() + dice.Below(std::ssize(dims) + extra);
  };
  if (dims.empty() || dice.OneIn(6)) {
    dims.insert(somewhere(1), dice.OneIn(40) ? dice.Pick({7, 30, 65, 250}) : 1,
                dice.OneIn(2) ? 1 : dice.Dimension());
  } else if (dice.OneIn(6)) {
    dims.erase(somewhere(0));
  } else if (dice.OneIn(6)) {
    dice.Pick(dims) = dice.Pick(kFarDims);
    dice.Pick(dims) = 0;
  } else {
    dice.Pick(dims) = dice.Dimension();
  }
}

void SetShape(const std::vector<int64_t>& dims, proto::TensorShapeProto& message) {
  message.Clear();
  for (const int64_t dim : dims) message.add_dim()->set_size(dim);
}

std::vector<int64_t> DimsOf(const proto::TensorShapeProto& message) {
  std::vector<int64_t> dims;
  dims.reserve(message.dim_size());
  for (const auto& dim : message.dim()) dims.push_back(dim.size());
  return dims;
}

proto::AttrValue RandomAttr(Dice& dice, const AttrSpec& spec) {
  const std::string_view kind = spec.kind_name;
  AttrValue value = dice.DTypeIn(spec.allowed);
  if (spec.default_value && dice.OneIn(2)) {
    value = *spec.default_value;
  } else if (kind == "int") {
    value = int64_t{dice.Below(4)};
  } else if (kind == "float") {
    value = static_cast<float>(dice.Real());
  } else if (kind == "bool") {
    value = dice.OneIn(2);
  } else if (kind == "bytes") {
    value = spec.name == "padding" ? dice.Pick({"SAME", "VALID"}) : dice.Text();
  } else if (kind == "shape") {
    value = dice.OneIn(2) ? Shape::UnknownRank() : Shape(Dims(dice.Below(3), 2));
  } else if (kind == "ints") {
    value =
        dice.OneIn(3) ? Ints(dice.Below(6), 1) : Ints{1, 1 + dice.Below(3), 1 + dice.Below(3), 1};
  } else if (kind == "floats") {
    value = std::vector<float>{0, static_cast<float>(dice.Real())};
  } else if (kind == "strings") {
    value = std::vector{dice.Text()};
  } else if (kind == "shapes") {
    value = std::vector<Shape>(dice.Below(2));
  } else if (kind == "types") {
    value = std::vector(dice.Below(3), dice.DTypeIn(spec.allowed));
  } else if (kind == "func") {
    value = FunctionName();
  } else if (kind == "funcs") {
    value = std::vector<FunctionName>(1 + dice.Below(2));
  }
  proto::AttrValue message;
  ToProto(value, message);
  if (kind == "tensor")
    LooseTensor::Random(dice, dice.Pick(kDTypes), false).To(*message.mutable_tensor());
  return message;
}

void ChangeAttr(Dice& dice, proto::AttrValue& value) {
  switch (value.value_case()) {
    case proto::AttrValue::kI:
      return value.set_i(dice.Near(value.i()));
    case proto::AttrValue::kF:
      return value.set_f(static_cast<float>(dice.Real()));
    case proto::AttrValue::kB:
      return value.set_b(!value.b());
    case proto::AttrValue::kS:
      return ChangeText(dice, *value.mutable_s());
    case proto::AttrValue::kType:
      return value.set_type(dice.OneIn(4) ? static_cast<proto::DataType>(dice.Below(32))
                                          : ToProto(dice.Pick(kDTypes)));
    case proto::AttrValue::kShape:
      return ChangeShape(dice, *value.mutable_shape());
    case proto::AttrValue::kList:
      return ChangeList(dice, *value.mutable_list());
    default:
      return;
  }
}

}  // namespace tracefn::fuzz
