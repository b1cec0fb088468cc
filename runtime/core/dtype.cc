#include "tracefn/runtime/core/dtype.h"

#include <array>

#include "tracefn/runtime/core/object.h"

namespace tracefn::internal {
namespace {

struct Entry {
  std::string_view name;
  size_t size = 0;
};

// Indexed by DType. Types without a size are here so that errors can name them.
constexpr std::array<Entry, 24> kEntries = {{
    {"invalid"},
    {"float32", 4},
    {"float64", 8},
    {"int32", 4},
    {"uint8", 1},
    {"int16", 2},
    {"int8", 1},
    {"string", sizeof(std::string)},
    {"complex64", 8},
    {"int64", 8},
    {"bool", 1},
    {"qint8"},
    {"quint8"},
    {"qint32"},
    {"bfloat16", 2},
    {"qint16"},
    {"quint16"},
    {"uint16", 2},
    {"complex128", 16},
    {"float16", 2},
    {"resource", sizeof(Handle)},
    {"variant", sizeof(Handle)},
    {"uint32", 4},
    {"uint64", 8},
}};

}  // namespace

size_t SizeOf(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < kEntries.size() ? kEntries[index].size : 0;
}

std::string_view NameOf(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < kEntries.size() ? kEntries[index].name : "unknown";
}

std::optional<DType> DTypeNamed(std::string_view name) {
  for (size_t i = 0; i < kEntries.size(); ++i) {
    if (kEntries[i].size != 0 && kEntries[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace tracefn::internal
