#include "tracefn/tracer/internal/retrace_log.h"

#include <algorithm>
#include <numeric>

#include "tracefn/tracer/internal/key_text.h"

namespace tracefn::internal {
namespace {

constexpr size_t kMaxReasons = 1000;
constexpr size_t kFrequentTraces = 5;
constexpr int kCallHistory = 10;
constexpr int kMaxWarnings = 2;

// The positions of the arguments that `before` does not cover.
std::vector<size_t> Differences(std::span<const KeyParts> before, std::span<const KeyParts> now) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < std::max(before.size(), now.size()); ++i) {
    if (i >= before.size() || i >= now.size() || !Covers(before[i], now[i])) positions.push_back(i);
  }
  return positions;
}

std::string ArgumentText(std::span<const KeyParts> arguments, size_t position, bool with_dtypes) {
  return position < arguments.size() ? KeyText(arguments[position], with_dtypes) : "absent";
}

}  // namespace

void RetraceLog::NoteTrace(const Concrete& trace,
                           std::span<const std::shared_ptr<const Concrete>> earlier) {
  const std::vector<KeyParts> now = SplitValues(trace.arguments().parts());
  const Concrete* nearest = nullptr;
  std::vector<KeyParts> before;
  std::vector<size_t> differences;
  for (auto other = earlier.rbegin(); other != earlier.rend() && differences.size() != 1; ++other) {
    std::vector<KeyParts> arguments = SplitValues((*other)->arguments().parts());
    std::vector<size_t> positions = Differences(arguments, now);
    if (nearest != nullptr && positions.size() >= differences.size()) continue;
    nearest = other->get();
    before = std::move(arguments);
    differences = std::move(positions);
  }

  const std::lock_guard lock(mutex_);
  ++traces_;
  for (size_t i : differences) {
    const bool look_alike = ArgumentText(before, i, false) == ArgumentText(now, i, false);
    reasons_.push_back({traces_, (i < now.size() ? trace : *nearest).parameters()[i],
                        ArgumentText(before, i, look_alike), ArgumentText(now, i, look_alike)});
    if (reasons_.size() > kMaxReasons) reasons_.pop_front();
  }
}

std::string RetraceLog::NoteCallWithTrace(std::string_view function) {
  const std::lock_guard lock(mutex_);
  const int quiet = quiet_calls_.exchange(0);
  if (quiet >= kMaxQuietCalls) recent_calls_.clear();
  if (!recent_calls_.empty()) recent_calls_.back() += quiet;
  recent_calls_.push_back(1);
  int calls = std::accumulate(recent_calls_.begin(), recent_calls_.end(), 0);
  while (calls - recent_calls_.front() > kCallHistory) {
    calls -= recent_calls_.front();
    recent_calls_.pop_front();
  }
  if (recent_calls_.size() < kFrequentTraces || warnings_ == kMaxWarnings) return "";
  ++warnings_;
  return fmt::format(
      "{} out of the last {} calls to {} triggered tf.function retracing. Tracing is expensive. "
      "retrace_reasons() names the arguments that changed: pass such numbers as tensors, and for "
      "shapes set .reduce_retracing or .input_signature.",
      recent_calls_.size(), calls, function);
}

int64_t RetraceLog::trace_count() const {
  const std::lock_guard lock(mutex_);
  return traces_;
}

std::vector<RetraceReason> RetraceLog::reasons() const {
  const std::lock_guard lock(mutex_);
  return {reasons_.begin(), reasons_.end()};
}

}  // namespace tracefn::internal
