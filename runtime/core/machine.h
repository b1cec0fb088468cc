// What the machine, or the container on it, gives this process. Each is found out once.
#pragma once

#include <cstdint>

namespace tracefn::internal {

// By the process's CPU affinity and its cgroup's quota.
int AvailableCores();
// In bytes: the physical memory, or the cgroup's limit if that is lower.
int64_t AvailableMemory();

}  // namespace tracefn::internal
