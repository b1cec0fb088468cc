// What convolutions and pooling take to describe their sliding windows.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tracefn {

// "VALID", "SAME", or the zeros before and after each axis of the input, as in
// `{{0, 0}, {1, 1}, {2, 2}, {0, 0}}`.
class WindowPadding {
 public:
  using Pair = std::array<int64_t, 2>;

  WindowPadding(const char* name) : name_(name) {}
  WindowPadding(std::string_view name) : name_(name) {}
  WindowPadding(std::string name) : name_(std::move(name)) {}
  WindowPadding(std::initializer_list<Pair> pairs) : pairs_(pairs) {}
  WindowPadding(std::vector<Pair> pairs) : pairs_(std::move(pairs)) {}

  // "EXPLICIT" if it was given as pairs.
  const std::string& name() const { return name_; }
  const std::vector<Pair>& pairs() const { return pairs_; }

 private:
  std::string name_ = "EXPLICIT";
  std::vector<Pair> pairs_;
};

}  // namespace tracefn
