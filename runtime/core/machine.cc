#include "tracefn/runtime/core/machine.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>
#include <thread>

namespace tracefn::internal {
namespace {

constexpr double kNoQuota = std::numeric_limits<double>::infinity();

// Empty if there is none. Streams would cost every process their locales.
std::string ReadShortFile(const std::string& path) {
  char text[4096];
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t size = read(file, text, sizeof text);
  close(file);
  return {text, static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// "max" and -1 mean no quota.
double QuotaIn(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number > 0 ? static_cast<double>(number) : kNoQuota;
}

double CoresIn(std::string_view quota, std::string_view period) {
  return QuotaIn(period) == kNoQuota ? kNoQuota : QuotaIn(quota) / QuotaIn(period);
}

// The tightest quota in a file of the process's version 2 cgroup and of its ancestors.
double TightestQuota(const char* file, double (*parse)(std::string_view)) {
  const std::string groups = '\n' + ReadShortFile("/proc/self/cgroup");
  const size_t line = groups.find("\n0::/");
  if (line == std::string::npos) return kNoQuota;
  const size_t start = groups.find('/', line);
  double quota = kNoQuota;
  std::string group = groups.substr(start, groups.find('\n', start) - start);
  if (group == "/") group.clear();
  for (;; group.resize(group.rfind('/'))) {
    quota = std::min(quota, parse(ReadShortFile("/sys/fs/cgroup" + group + '/' + file)));
    if (group.empty()) return quota;
  }
}

int CoresInAffinity() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

// In these two, a version 1 container sees its own cgroup as the root.
double CoresInQuota() {
  const auto parse = [](std::string_view text) {
    return CoresIn(text, text.substr(text.find(' ') + 1));
  };
  return std::min(TightestQuota("cpu.max", parse),
                  CoresIn(ReadShortFile("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"),
                          ReadShortFile("/sys/fs/cgroup/cpu/cpu.cfs_period_us")));
}

double MemoryInQuota() {
  return std::min(TightestQuota("memory.max", QuotaIn),
                  QuotaIn(ReadShortFile("/sys/fs/cgroup/memory/memory.limit_in_bytes")));
}

double PhysicalMemory() {
  constexpr double kIfUnknown = 0x1p60;
  const auto pages = static_cast<double>(sysconf(_SC_PHYS_PAGES));
  return pages > 0 ? pages * static_cast<double>(sysconf(_SC_PAGESIZE)) : kIfUnknown;
}

}  // namespace

int AvailableCores() {
  static const int cores = static_cast<int>(
      std::max(1.0, std::min<double>(CoresInAffinity(), std::ceil(CoresInQuota()))));
  return cores;
}

int64_t AvailableMemory() {
  static const auto bytes = static_cast<int64_t>(std::min(PhysicalMemory(), MemoryInQuota()));
  return bytes;
}

}  // namespace tracefn::internal
