// Writes the strings that are elements of arrays, so that the memory meter sees their text. An
// array releases it. Each of these may throw std::bad_alloc.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

namespace tracefn::internal {

// Gives `text` at least that capacity, which is more than it has.
void GrowText(std::string& text, size_t capacity);
// Counts what `text` has taken since it had that capacity.
void SettleText(const std::string& text, size_t earlier_capacity);

inline void SetText(std::string& text, std::string_view value) {
  if (value.size() > text.capacity()) GrowText(text, value.size());
  text = value;
}

inline void AppendText(std::string& text, std::string_view more) {
  if (const size_t size = text.size() + more.size(); size > text.capacity()) {
    GrowText(text, text.empty() ? size : size + size / 2);
  }
  text += more;
}

// For a `write` that makes at most a few times as much text as it reads, since this counts after.
auto WriteText(std::string& text, const auto& write) {
  const auto settle = [&text, capacity = text.capacity()] {
    if (text.capacity() != capacity) SettleText(text, capacity);
  };
  if constexpr (std::is_void_v<decltype(write())>) {
    write();
    settle();
  } else {
    auto result = write();
    settle();
    return result;
  }
}

// A string that is only copied. It may stand for an element of an array, as Opaque does.
struct [[gnu::may_alias]] Text {
  Text() = default;
  Text(const Text&) = default;
  ~Text() = default;
  Text& operator=(const Text& other) {
    SetText(value, other.value);
    return *this;
  }

  std::string value;
};

}  // namespace tracefn::internal
