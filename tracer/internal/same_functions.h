// Each run of a callable gives its branches and loops new names, so nodes from two runs are
// compared by what their functions hold.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "tracefn/runtime/graph/source.h"

namespace tracefn::internal {

class SameFunctions {
 public:
  // Every function that a compared node names must have been added.
  void Add(const FunctionLibrary& library) { library_.insert(library.begin(), library.end()); }

  // Whether the two have the same op and attributes. Their names and inputs do not count.
  bool SameOp(const SourceNode& a, const SourceNode& b);

 private:
  bool SameFunction(const FunctionName& a, const FunctionName& b);

  FunctionLibrary library_;
  std::set<std::pair<std::string, std::string>> found_same_;
};

}  // namespace tracefn::internal
