// The networks that docs/performance.md times, with seeded random weights.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "tracefn/tracefn.h"

namespace tracefn::benchmarks {

struct Network {
  std::function<Tensor(const std::vector<Tensor>&)> function;
  std::vector<Tensor> inputs;
};

struct NetworkMaker {
  std::string_view name;
  Network (*make)();
};

std::span<const NetworkMaker> AllNetworks();

}  // namespace tracefn::benchmarks
