// How many cores the process may use.
#include <sched.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "tracefn/runtime/core/parallel.h"

namespace tracefn::internal {
namespace {

constexpr double kNoQuota = std::numeric_limits<double>::infinity();

int CoresInAffinity() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

// "max" and -1, which mean no quota, leave a number that is not positive.
double ReadQuota(std::istream& quota_text, std::istream& period_text) {
  double quota = 0;
  double period = 0;
  quota_text >> quota;
  period_text >> period;
  return quota > 0 && period > 0 ? quota / period : kNoQuota;
}

// The tightest quota of a version 2 cgroup and its ancestors, or that of a version 1 container.
double CoresInQuota() {
  std::ifstream quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  double cores = ReadQuota(quota, period);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      std::ifstream limit("/sys/fs/cgroup" / group / "cpu.max");
      cores = std::min(cores, ReadQuota(limit, limit));
      if (!group.has_relative_path()) break;
    }
  }
  return cores;
}

}  // namespace

int AvailableCores() {
  static const int cores = static_cast<int>(
      std::max(1.0, std::min<double>(CoresInAffinity(), std::ceil(CoresInQuota()))));
  return cores;
}

}  // namespace tracefn::internal
