#include "tracefn/runtime/op/attrs.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <bit>

#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

template <typename T>
bool Same(const T& a, const T& b) {
  return a == b;
}
bool Same(float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }
bool Same(const Array& a, const Array& b) { return Identical(a, b); }
bool Same(const std::vector<float>& a, const std::vector<float>& b) {
  return std::ranges::equal(a, b, [](float x, float y) { return Same(x, y); });
}

bool SameAttr(const Attr& a, const Attr& b) {
  return a.name == b.name && a.value.index() == b.value.index() &&
         std::visit([&]<typename T>(const T& value) { return Same(value, std::get<T>(b.value)); },
                    a.value);
}

// Covers the kinds that commonly tell two nodes apart.
size_t HashValue(const AttrValue& value) {
  return std::visit(
      []<typename T>(const T& held) -> size_t {
        if constexpr (std::is_scalar_v<T> || std::is_same_v<T, std::string> ||
                      std::is_same_v<T, Ints>) {
          return absl::Hash<T>()(held);
        } else {
          return 0;
        }
      },
      value);
}

}  // namespace

Attrs::Attrs() = default;
Attrs::Attrs(const Attrs& other) = default;
Attrs::Attrs(Attrs&& other) noexcept = default;
Attrs& Attrs::operator=(const Attrs& other) = default;
Attrs& Attrs::operator=(Attrs&& other) noexcept = default;
Attrs::~Attrs() = default;

Attrs::Attrs(std::initializer_list<Attr> attrs) {
  attrs_.reserve(attrs.size());
  for (const Attr& attr : attrs) Set(attr.name, attr.value);
}

void Attrs::Set(std::string_view name, AttrValue value) {
  const auto place = std::ranges::lower_bound(attrs_, name, std::less<>(), &Attr::name);
  if (place != attrs_.end() && place->name == name) {
    place->value = std::move(value);
  } else {
    attrs_.insert(place, {std::string(name), std::move(value)});
  }
}

const AttrValue* Attrs::Find(std::string_view name) const {
  for (const Attr& attr : attrs_) {
    if (attr.name == name) return &attr.value;
  }
  return nullptr;
}

bool Attrs::operator==(const Attrs& other) const {
  return std::ranges::equal(attrs_, other.attrs_, SameAttr);
}

size_t Attrs::Hash() const {
  size_t hash = 0;
  for (const Attr& attr : attrs_) hash = absl::HashOf(hash, attr.name, HashValue(attr.value));
  return hash;
}

}  // namespace tracefn::internal
