#include "tracefn/ops/parsing/example.h"

#include <algorithm>
#include <cstring>
#include <string>
#include "tracefn/runtime/core/text.h"

namespace tracefn::internal {
namespace {

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

bool TakeVarint(std::string_view& bytes, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 70 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

struct Field {
  uint64_t number = 0;
  uint64_t type = 0;
  std::string_view bytes;  // its value, without the tag and the length
};

bool TakeField(std::string_view& message, Field& field) {
  uint64_t tag = 0;
  if (!TakeVarint(message, tag) || tag < 8) return false;
  field.number = tag >> 3;
  field.type = tag & 7;
  uint64_t size = field.type == kFixed32 ? 4 : 8;
  if (field.type == kDelimited) {
    if (!TakeVarint(message, size)) return false;
  } else if (field.type == kVarint) {
    std::string_view rest = message;
    if (!TakeVarint(rest, size)) return false;
    size = message.size() - rest.size();
  } else if (field.type != kFixed32 && field.type != kFixed64) {
    return false;
  }
  if (size > message.size()) return false;
  field.bytes = message.substr(0, size);
  message.remove_prefix(size);
  return true;
}

// Calls visit(field) on the fields numbered up to `last`, and skips unknown ones. False if the
// message is malformed or `visit` gives false.
bool ForEachField(std::string_view message, uint64_t last, const auto& visit) {
  for (Field field; !message.empty();) {
    if (!TakeField(message, field) || (field.number <= last && !visit(field))) return false;
  }
  return true;
}

// Each of these reads one field of a list, which may hold many numbers, and adds to `count`.

bool ReadStrings(const Field& field, std::string* elements, int64_t room, int64_t& count) {
  if (count < room) SetText(elements[count], field.bytes);
  ++count;
  return field.type == kDelimited;
}

bool ReadFloats(const Field& field, float* elements, int64_t room, int64_t& count) {
  const auto here = static_cast<int64_t>(field.bytes.size() / sizeof(float));
  if (const int64_t kept = std::min(here, room - count); kept > 0) {
    std::memcpy(elements + count, field.bytes.data(), kept * sizeof(float));
  }
  count += here;
  return (field.type == kDelimited || field.type == kFixed32) &&
         field.bytes.size() % sizeof(float) == 0;
}

bool ReadInts(const Field& field, int64_t* elements, int64_t room, int64_t& count) {
  for (std::string_view rest = field.bytes; !rest.empty(); ++count) {
    uint64_t value = 0;
    if (!TakeVarint(rest, value)) return false;
    if (count < room) elements[count] = static_cast<int64_t>(value);
  }
  return field.type == kDelimited || field.type == kVarint;
}

}  // namespace

// An Example has its Features in field 1, which has the entries of a map in field 1. Either may
// repeat, since records that are joined end to end make one.
bool ForEachFeature(std::string_view example,
                    absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
  const auto read_entry = [&](const Field& entry) {
    std::string_view key_and_feature[2];
    const bool read = entry.type == kDelimited && ForEachField(entry.bytes, 2, [&](const Field& f) {
                        key_and_feature[f.number - 1] = f.bytes;
                        return f.type == kDelimited;
                      });
    if (read) visit(key_and_feature[0], key_and_feature[1]);
    return read;
  };
  return ForEachField(example, 1, [&](const Field& features) {
    return features.type == kDelimited && ForEachField(features.bytes, 1, read_entry);
  });
}

std::optional<FeatureValues> ValuesOf(std::string_view feature) {
  static constexpr DType kKinds[] = {DType::kString, DType::kFloat32, DType::kInt64};
  FeatureValues values;
  const bool read = ForEachField(feature, std::size(kKinds), [&](const Field& field) {
    values = {kKinds[field.number - 1], field.bytes};
    return field.type == kDelimited;
  });
  return read ? std::optional(values) : std::nullopt;
}

std::optional<int64_t> ReadValues(const FeatureValues& values, void* elements, int64_t room) {
  int64_t count = 0;
  const bool read = ForEachField(values.list, 1, [&](const Field& field) {
    switch (values.dtype) {
      case DType::kString:
        return ReadStrings(field, static_cast<std::string*>(elements), room, count);
      case DType::kFloat32:
        return ReadFloats(field, static_cast<float*>(elements), room, count);
      default:
        return ReadInts(field, static_cast<int64_t*>(elements), room, count);
    }
  });
  return read ? std::optional(count) : std::nullopt;
}

}  // namespace tracefn::internal
