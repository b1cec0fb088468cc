#pragma once

#include <string>
#include <string_view>

#include "tracefn/runtime/core/hash_table.h"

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
  HashMap<std::string, int> suffixes_;  // the last one tried, for each taken name
};

}  // namespace tracefn::internal
