// Where the time of a plan's runs goes.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string>
#include <vector>

#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// Sums over any number of runs. The steps inside a conditional or a loop have entries of their
// own, and their time is not in their owner's.
class Profile {
 public:
  struct Entry {
    std::vector<Origin> origins;  // the user's nodes; none for copies into results
    std::string op;
    int64_t runs = 0;
    double nanos = 0;
    double flops = 0;
  };

  // `node` is null for a copy into a result.
  void Add(const Node* node, double nanos, double flops);

  std::span<const Entry> entries() const { return entries_; }  // as they first finished
  double total_nanos() const { return total_nanos_; }

 private:
  std::vector<Entry> entries_;
  absl::flat_hash_map<const Node*, size_t> places_;
  double total_nanos_ = 0;
};

}  // namespace tracefn::internal
