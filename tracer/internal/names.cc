#include "tracefn/tracer/internal/names.h"

#include <algorithm>

#include "tracefn/tracer/errors.h"

namespace tracefn::internal {

std::string ListNames(std::span<const std::string> names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "'" : ", '") + name + "'";
  return list.empty() ? "none" : list;
}

size_t PositionOf(std::string_view name, std::span<const std::string> names,
                  std::string_view what) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw KeyError(
        fmt::format("there is no {0} '{1}'; the {0}s are {2}", what, name, ListNames(names)));
  }
  return found - names.begin();
}

void CheckSole(std::span<const std::string> names, std::string_view what) {
  if (names.size() == 1) return;
  throw ValueError(
      fmt::format("only a sole {0} needs no name, but the {0}s are {1}", what, ListNames(names)));
}

}  // namespace tracefn::internal
