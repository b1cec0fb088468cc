#include "tracefn/runtime/formats/composite_info.h"

#include <algorithm>
#include <map>

#include "tracefn/runtime/formats/binary_message.h"
#include "tracefn/runtime/formats/on_arena.h"
#include "tracefn/runtime/formats/tensor_proto.h"
#include "tracefn/runtime/formats/wire.h"

namespace tracefn::internal {
namespace {

// The fields of TypeSpecProto, and two of its classes.
enum { kClass = 1, kState = 2, kClassName = 3, kNumComponents = 4 };
enum { kSparseClass = 1, kRaggedClass = 3 };

// The fields of StructuredValue. A list, a tuple and a dict have their items in field 1.
enum {
  kInt64Value = 12,
  kShapeValue = 31,
  kDTypeValue = 32,
  kTensorSpecValue = 33,
  kTypeSpecValue = 34,
  kBoundedSpecValue = 35,
  kListValue = 51,
  kTupleValue = 52,
  kDictValue = 53,
  kNamedTupleValue = 54,
  kItems = 1,
  kNamedItems = 2,
};

// Of a map's entry.
enum { kKey = 1, kValue = 2 };

// Protobuf's own limit.
constexpr int kMaxDepth = 100;

// Those of that number, up to any damage.
std::vector<WireField> FieldsOf(std::string_view message, uint64_t number) {
  std::vector<WireField> fields;
  ForEachField(message, [&](const WireField& field) {
    if (field.number == number) fields.push_back(field);
    return true;
  });
  return fields;
}

WireField FieldOf(std::string_view message, uint64_t number) {
  const std::vector<WireField> fields = FieldsOf(message, number);
  return fields.empty() ? WireField() : fields.back();
}

DType DTypeIn(const WireField& value) {
  const uint64_t number = FieldOf(value.bytes, kDTypeValue).integer;
  return number <= INT32_MAX ? ToDType(static_cast<int>(number)) : DType::kInvalid;
}

// Counts the tensors of a StructuredValue in the order of Python's nest.flatten.
class Flattener {
 public:
  bool Visit(std::string_view value, int depth) {
    return depth <= kMaxDepth && ForEachField(value, [&](const WireField& kind) {
             if (kind.number == kTensorSpecValue || kind.number == kBoundedSpecValue) ++tensors_;
             if (kind.number == kTypeSpecValue) return AddTypeSpec(kind.bytes);
             return std::ranges::all_of(
                 ItemsOf(kind), [&](std::string_view item) { return Visit(item, depth + 1); });
           });
  }

  std::vector<CompositeArgument>& composites() { return composites_; }

 private:
  static std::vector<std::string_view> ItemsOf(const WireField& kind) {
    std::vector<std::string_view> items;
    if (kind.number == kListValue || kind.number == kTupleValue) {
      for (const WireField& item : FieldsOf(kind.bytes, kItems)) items.push_back(item.bytes);
    } else if (kind.number == kNamedTupleValue) {
      for (const WireField& pair : FieldsOf(kind.bytes, kNamedItems)) {
        items.push_back(FieldOf(pair.bytes, kValue).bytes);
      }
    } else if (kind.number == kDictValue) {
      std::map<std::string_view, std::string_view> by_key;
      for (const WireField& entry : FieldsOf(kind.bytes, kItems)) {
        by_key[FieldOf(entry.bytes, kKey).bytes] = FieldOf(entry.bytes, kValue).bytes;
      }
      for (const auto& [key, item] : by_key) items.push_back(item);
    }
    return items;
  }

  bool AddTypeSpec(std::string_view spec) {
    if (const std::optional<CompositeInfo> info = ParseTypeSpec(spec)) {
      composites_.push_back({tensors_, *info});
      tensors_ += info->ComponentDTypes().size();
      return true;
    }
    const uint64_t components = FieldOf(spec, kNumComponents).integer;
    tensors_ += components;
    return components > 0 && components <= INT32_MAX;
  }

  size_t tensors_ = 0;
  std::vector<CompositeArgument> composites_;
};

}  // namespace

std::vector<DType> CompositeInfo::ComponentDTypes() const {
  if (!is_ragged()) return {DType::kInt64, dtype, DType::kInt64};
  std::vector<DType> dtypes(ragged_rank + 1, splits_dtype);
  dtypes[0] = dtype;
  return dtypes;
}

bool CompositeInfo::IsValid() const {
  if (!kAllTypes.contains(dtype) || !kIndexTypes.contains(splits_dtype)) return false;
  if (!is_ragged()) return shape.rank() <= kMaxRank;
  if (!shape.has_rank()) return ragged_rank < kMaxRank;
  return ragged_rank < shape.rank() && Validate(shape).ok() && shape[0] < kMaxElements;
}

std::string TypeSpecBytes(const CompositeInfo& info) {
  const OnArena<proto::TensorShapeProto> shape;
  ToProto(info.shape, *shape);
  WireMessage state;
  state.Add(kItems, WireMessage().Add(kShapeValue, shape->SerializeAsString()))
      .Add(kItems, WireMessage().Add(kDTypeValue, ToProto(info.dtype)));
  if (info.is_ragged()) {
    // A signed integer is stored as twice its value.
    state.Add(kItems, WireMessage().Add(kInt64Value, int64_t{2} * info.ragged_rank))
        .Add(kItems, WireMessage().Add(kDTypeValue, ToProto(info.splits_dtype)));
  }
  return WireMessage()
      .Add(kClass, info.is_ragged() ? kRaggedClass : kSparseClass)
      .Add(kState, WireMessage().Add(kTupleValue, state))
      .Add(kClassName, info.is_ragged() ? "RaggedTensorSpec" : "SparseTensorSpec")
      .Add(kNumComponents, std::ssize(info.ComponentDTypes()))
      .bytes();
}

std::optional<CompositeInfo> ParseTypeSpec(std::string_view bytes) {
  const uint64_t type = FieldOf(bytes, kClass).integer;
  const std::vector<WireField> state =
      FieldsOf(FieldOf(FieldOf(bytes, kState).bytes, kTupleValue).bytes, kItems);
  if (!(type == kSparseClass && state.size() == 2) &&
      !(type == kRaggedClass && state.size() == 4)) {
    return std::nullopt;
  }
  const OnArena<proto::TensorShapeProto> message;
  if (!ParseMessage(FieldOf(state[0].bytes, kShapeValue).bytes, *message).ok()) {
    return std::nullopt;
  }
  CompositeInfo info = {.dtype = DTypeIn(state[1])};
  if (!message->unknown_rank()) {
    // Unlike a dense shape, that of a sparse tensor may be of any size.
    Dims dims;
    for (const auto& dim : message->dim()) dims.push_back(dim.size() < 0 ? kUnknown : dim.size());
    info.shape = std::move(dims);
  }
  if (type == kRaggedClass) {
    const uint64_t twice = FieldOf(state[2].bytes, kInt64Value).integer;
    if (twice == 0 || twice % 2 != 0 || twice / 2 > kMaxRank) return std::nullopt;
    info.ragged_rank = static_cast<int>(twice / 2);
    info.splits_dtype = DTypeIn(state[3]);
  }
  return info.IsValid() ? std::optional(info) : std::nullopt;
}

std::vector<CompositeArgument> CompositeArgumentsOf(std::string_view object_graph,
                                                    std::string_view function) {
  enum { kConcreteFunctions = 2, kInputSignature = 3 };
  for (const WireField& entry : FieldsOf(object_graph, kConcreteFunctions)) {
    if (FieldOf(entry.bytes, kKey).bytes != function) continue;
    Flattener flattener;
    if (flattener.Visit(FieldOf(FieldOf(entry.bytes, kValue).bytes, kInputSignature).bytes, 0)) {
      return std::move(flattener.composites());
    }
  }
  return {};
}

}  // namespace tracefn::internal
