#include "tracefn/runtime/core/limits.h"

#include <array>
#include <atomic>
#include <limits>

#include "tracefn/runtime/core/machine.h"
#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {
namespace {

struct Range {
  std::string_view name;
  int64_t standard;
  int64_t most;
};

constexpr int64_t kMostBytes = std::numeric_limits<int64_t>::max();

// In the order of Limit.
constexpr Range kRanges[] = {
    {"call_memory", 0, kMostBytes},  // its default follows the machine
    {"rank", kMaxRank, kMaxRank},
    {"nesting", 64, 256},  // passes and plans recurse into bodies, so this bounds the stack
    {"call_depth", 1000, 10'000},
    {"nodes", 1'000'000, 100'000'000},
    {"folding_work", 5000, std::numeric_limits<int32_t>::max()},
    {"file_size", std::numeric_limits<int32_t>::max(), kMostBytes},  // the most that protobuf reads
};

constinit std::array<std::atomic<int64_t>, std::size(kRanges)> chosen = {};

const Range& RangeOf(Limit limit) { return kRanges[static_cast<size_t>(limit)]; }

}  // namespace

int64_t ValueOf(Limit limit) {
  const int64_t value = chosen[static_cast<size_t>(limit)].load(std::memory_order_relaxed);
  if (limit != Limit::kCallMemory) return value != 0 ? value : RangeOf(limit).standard;
  // The system may grant more than it has, and kill the process when the pages are touched.
  return value != 0 ? std::min(value, AvailableMemory()) : AvailableMemory() / 4 * 3;
}

std::string Describe(Limit limit) {
  return fmt::format("the limit {} = {}", RangeOf(limit).name, ValueOf(limit));
}

absl::StatusOr<Limit> LimitNamed(std::string_view name) {
  std::string names;
  for (const Range& range : kRanges) {
    if (range.name == name) return static_cast<Limit>(&range - kRanges);
    names.append(names.empty() ? "" : ", ").append(range.name);
  }
  return InvalidArgument("there is no limit '{}'; there are {}", name, names);
}

absl::Status CheckLimit(Limit limit, int64_t value) {
  const Range& range = RangeOf(limit);
  if (value >= 0 && value <= range.most) return absl::OkStatus();
  return InvalidArgument("the limit {} must be from 1 to {}, or 0 for its default, but is {}",
                         range.name, range.most, value);
}

absl::Status SetLimit(Limit limit, int64_t value) {
  RETURN_IF_ERROR(CheckLimit(limit, value));
  chosen[static_cast<size_t>(limit)].store(value, std::memory_order_relaxed);
  return absl::OkStatus();
}

absl::Status CheckFileSize(std::string_view name, uint64_t bytes) {
  if (std::cmp_less_equal(bytes, ValueOf(Limit::kFileSize))) return absl::OkStatus();
  return ResourceExhausted("{} is too large: it has more bytes than {}", name,
                           Describe(Limit::kFileSize));
}

}  // namespace tracefn::internal
