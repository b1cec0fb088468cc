#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>

namespace tracefn::internal {

// Hands out "stem", "stem_1", "stem_2"..., skipping those that are taken.
class UniqueNames {
 public:
  std::string Take(const std::string& stem) {
    std::string name = stem;
    while (!suffixes_.emplace(name, 0).second)
      name = stem + '_' + std::to_string(++suffixes_[stem]);
    return name;
  }

 private:
  absl::flat_hash_map<std::string, int> suffixes_;  // the last one tried, for each taken name
};

}  // namespace tracefn::internal
