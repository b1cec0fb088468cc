// Program order as TensorFlow records it, in control inputs. A write follows the earlier reads and
// the last write of its resource, a read follows the last write, and prints and asserts form one
// chain of their own.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tracefn/runtime/core/hash_table.h"

namespace tracefn::internal {

// What a node or a whole function does besides computing its results.
struct StateUse {
  bool writes = false;  // one of the resources that it is given; otherwise it only reads them
  bool prints = false;  // or asserts, or has another effect that needs no resource
  // Some read of it runs only if a result needs that, so waiting for its effects is not enough.
  bool reads_lazily = false;
  bool has_own_resources = false;  // as a loaded function does

  void Include(const StateUse& other);
};

class EffectOrder {
 public:
  // A resource is known by its address. This stands for one that may be any other.
  static constexpr const void* kAnyResource = nullptr;

  // Notes the next node of the program, and returns the nodes that it must wait for, sorted.
  std::vector<std::string> Add(const std::string& node, std::span<const void* const> resources,
                               const StateUse& use);

 private:
  struct Chain {
    std::string write;
    std::vector<std::string> reads;  // since that write
  };

  HashMap<const void*, Chain> chains_;
  std::string last_print_;
};

}  // namespace tracefn::internal
