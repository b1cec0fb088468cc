// A node's attributes.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {

// Names a function of the graph's library.
struct FunctionName {
  std::string name;
  bool operator==(const FunctionName&) const = default;
};

// A serialized AttrValue that loading left as it came: a kind that no other alternative holds, a
// damaged tensor, or a short one that expands to a large one. Import decodes it if its node is
// needed, so a dead node can neither fail nor cost memory.
struct EncodedAttr {
  std::string bytes;
  bool operator==(const EncodedAttr&) const = default;
};

using Ints = std::vector<int64_t>;

// A file gives an empty list no element type: it is held as Ints and serves for any list.
using AttrValue =
    std::variant<int64_t, float, bool, std::string, DType, Shape, Array, FunctionName, Ints,
                 std::vector<float>, std::vector<std::string>, std::vector<DType>,
                 std::vector<Shape>, std::vector<FunctionName>, EncodedAttr>;

struct Attr {
  std::string name;
  AttrValue value;
};

// Attrs{{"axis", 1}, {"keep_dims", true}}. Kept sorted by name. The special members are out of line
// because the variant's are slow to compile.
class Attrs {
 public:
  Attrs();
  Attrs(std::initializer_list<Attr> attrs);
  Attrs(const Attrs& other);
  Attrs(Attrs&& other) noexcept;
  Attrs& operator=(const Attrs& other);
  Attrs& operator=(Attrs&& other) noexcept;
  ~Attrs();

  void Set(std::string_view name, AttrValue value);

  // Null if it is absent, or for the template, of another kind.
  const AttrValue* Find(std::string_view name) const;
  template <typename T>
  const T* Find(std::string_view name) const {
    return std::get_if<T>(Find(name));
  }

  size_t size() const { return attrs_.size(); }
  auto begin() const { return attrs_.begin(); }
  auto end() const { return attrs_.end(); }

  // Floats and tensors compare by their bits.
  bool operator==(const Attrs& other) const;
  size_t Hash() const;

 private:
  std::vector<Attr> attrs_;
};

}  // namespace tracefn::internal
