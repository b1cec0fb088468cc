#include "tracefn/tracer/config.h"

#include <memory>
#include <mutex>

#include "tracefn/runtime/core/parallel.h"
#include "tracefn/tracer/errors.h"
#include "tracefn/tracer/internal/settings.h"

namespace tracefn {
namespace {

constinit std::atomic<int> chosen_threads = 0;

struct Log {
  std::mutex mutex;
  std::shared_ptr<const config::LogCallback> callback;
};

Log& TheLog() {
  // Never destroyed, so that it serves static destructors too.
  static auto* const log = new Log;
  return *log;
}

}  // namespace

void config::run_functions_eagerly(bool run_eagerly) {
  internal::functions_run_eagerly = run_eagerly;
}

bool config::functions_run_eagerly() { return internal::functions_run_eagerly; }

void config::set_num_threads(int threads) {
  if (threads < 0) throw ValueError(fmt::format("the thread count must be >= 0, not {}", threads));
  chosen_threads = threads;
}

int config::num_threads() {
  if (const int threads = chosen_threads.load(std::memory_order_relaxed)) return threads;
  static const int cores = internal::AvailableCores();
  return cores;
}

void config::set_log_callback(LogCallback callback) {
  auto shared = callback ? std::make_shared<const LogCallback>(std::move(callback)) : nullptr;
  const std::lock_guard lock(TheLog().mutex);
  TheLog().callback.swap(shared);
}

void internal::Warn(std::string_view message) {
  std::unique_lock lock(TheLog().mutex);
  const auto callback = TheLog().callback;
  lock.unlock();
  if (callback) (*callback)(message);
}

}  // namespace tracefn
