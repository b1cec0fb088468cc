// The pool has no queue and no lock. A caller offers its job to idle workers through their
// mailboxes, works on it too, and at the end takes back the offers that nobody opened.
#include "tracefn/runtime/core/parallel.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <exception>
#include <thread>

#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/core/rounding.h"

namespace tracefn::internal {
namespace {

constexpr int kMaxWorkers = 255;
// Long enough to bridge the steps between two parallel ones, since waking takes tens of
// microseconds.
constexpr std::chrono::microseconds kSpinBeforeSleep{200};
constexpr int kSpinsPerCheck = 64;

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// How a thread rounds, and whether it flushes denormals to zero. Traps are no part of it, since a
// worker takes no signals.
class FloatMode {
 public:
  // Gives this thread the mode of the one that made the object.
  void Adopt() const {
    if (rounding_ != std::fegetround()) std::fesetround(rounding_);
    if (control_ != ReadControl()) WriteControl(control_);
  }

 private:
#if defined(__x86_64__)
  static constexpr uint32_t kModeBits = 0xe040;  // of MXCSR: flush to zero, rounding, and inputs
  static constexpr uint32_t kNoTraps = 0x1f80;
  static uint64_t ReadControl() { return __builtin_ia32_stmxcsr() & (kModeBits | kNoTraps); }
  static uint64_t WithoutTraps(uint64_t control) { return control | kNoTraps; }
  static void WriteControl(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(bits)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kTraps = 0x9f00;  // of FPCR
  static uint64_t ReadControl() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static uint64_t WithoutTraps(uint64_t control) { return control & ~kTraps; }
  static void WriteControl(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
  static uint64_t ReadControl() { return 0; }
  static uint64_t WithoutTraps(uint64_t control) { return control; }
  static void WriteControl(uint64_t) {}
#endif

  int rounding_ = std::fegetround();
  uint64_t control_ = WithoutTraps(ReadControl());
};

class Job {
 public:
  Job(int64_t tasks, absl::FunctionRef<void(int64_t, int)> body) : tasks_(tasks), body_(body) {
    if (meter_ != nullptr) meter_->Share();
  }

  // In the caller's mode, or the result would depend on which thread took which task.
  void Help() {
    mode_.Adopt();
    current_watch = watch_;
    current_meter = meter_;
    Work(helpers_.fetch_add(1, std::memory_order_relaxed) + 1);
    current_watch = nullptr;
    current_meter = nullptr;
  }

  void Work(int worker) {
    try {
      for (int64_t task = Take(); task < tasks_; task = Take()) {
        CheckInterrupt();
        body_(task, worker);
      }
    } catch (...) {
      next_.store(tasks_, std::memory_order_relaxed);
      if (!failed_.exchange(true)) exception_ = std::current_exception();
    }
  }

  void RethrowIfFailed() const {
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  int64_t Take() { return next_.fetch_add(1, std::memory_order_relaxed); }

  const int64_t tasks_;
  const absl::FunctionRef<void(int64_t, int)> body_;
  const FloatMode mode_ = {};
  const Watch* const watch_ = current_watch;
  MemoryMeter* const meter_ = current_meter;
  std::atomic<int64_t> next_ = 0;
  std::atomic<int> helpers_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr exception_;
};

class alignas(128) Worker {
 public:
  bool Offer(Job& job) {
    if (!started_.load(std::memory_order_relaxed) && !started_.exchange(true)) Start();
    uintptr_t empty = 0;
    if (mailbox_.load(std::memory_order_relaxed) != 0 ||
        !mailbox_.compare_exchange_strong(empty, Offered(job))) {
      return false;
    }
    if (asleep_.load() != 0 && asleep_.exchange(0) != 0) asleep_.notify_one();
    return true;
  }

  // Returns once the worker is sure not to touch the job again.
  void Recall(Job& job) {
    uintptr_t unopened = Offered(job);
    if (mailbox_.compare_exchange_strong(unopened, 0)) return;
    for (int64_t spins = 1; mailbox_.load(std::memory_order_acquire) == (Offered(job) | kOpened);
         ++spins) {
      // The worker may be waiting for this very core.
      spins % kSpinsPerCheck == 0 ? std::this_thread::yield() : Pause();
    }
  }

  // A child process has none of its parent's threads.
  void ForgetThread() {
    started_ = false;
    asleep_ = 0;
    mailbox_ = 0;
  }

 private:
  static constexpr uintptr_t kOpened = 1;
  static uintptr_t Offered(Job& job) { return reinterpret_cast<uintptr_t>(&job); }

  void Start();

  [[noreturn]] void Serve() {
    for (;;) {
      uintptr_t offer = AwaitOffer();
      if (!mailbox_.compare_exchange_strong(offer, offer | kOpened)) continue;
      reinterpret_cast<Job*>(offer)->Help();  // NOLINT(performance-no-int-to-ptr)
      mailbox_.store(0, std::memory_order_release);
    }
  }

  uintptr_t AwaitOffer() {
    for (;;) {
      const auto deadline = std::chrono::steady_clock::now() + kSpinBeforeSleep;
      do {
        for (int spin = 0; spin < kSpinsPerCheck; ++spin) {
          if (const uintptr_t offer = mailbox_.load(std::memory_order_relaxed)) return offer;
          Pause();
        }
      } while (std::chrono::steady_clock::now() < deadline);
      // Offer() writes the mailbox and then reads the flag, so one of us sees the other.
      asleep_.store(1);
      if (mailbox_.load() == 0) asleep_.wait(1);
      asleep_.store(0);
    }
  }

  std::atomic<uintptr_t> mailbox_ = 0;
  std::atomic<int> asleep_ = 0;
  std::atomic<bool> started_ = false;
};

// Trivially destructible, so the detached threads may outlive main.
constinit std::array<Worker, kMaxWorkers> workers;

void Worker::Start() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    for (Worker& worker : workers) worker.ForgetThread();
  });
  // The thread inherits this mask, which leaves the host's signals to the host's own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    std::thread([this] { Serve(); }).detach();
  } catch (const std::exception&) {
    // Offers to this worker stay unopened, and their callers do the work.
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

void Parallel::ForLongRanges(int64_t count, double nanos,
                             absl::FunctionRef<void(int64_t, int64_t, int)> body) const {
  // More ranges than threads, so that one that starts late does not hold up the rest.
  constexpr int kRangesPerThread = 4;
  const int threads = ThreadsFor(nanos);
  double ranges = threads == 1 ? 1 : kRangesPerThread * threads;
  if (IsWatched()) ranges = std::max(ranges, nanos / kNanosBetweenChecks);
  ranges = std::min(ranges, static_cast<double>(count));
  if (!(ranges >= 2)) return body(0, count, 0);
  const int64_t length = DivideUp(count, static_cast<int64_t>(ranges));
  Parallel(threads).For(DivideUp(count, length), [&](int64_t task, int worker) {
    body(task * length, std::min(count, (task + 1) * length), worker);
  });
}

void Parallel::ForOnPool(int64_t tasks, absl::FunctionRef<void(int64_t, int)> body) const {
  if (threads_ == 1) {
    for (int64_t task = 0; task < tasks; ++task) {
      CheckInterrupt();
      body(task, 0);
    }
    return;
  }
  Job job(tasks, body);
  const int64_t wanted = std::min<int64_t>(threads_, tasks) - 1;
  const int pool_size = std::min(std::max(threads_, AvailableCores()) - 1, kMaxWorkers);
  std::array<uint8_t, kMaxWorkers> asked;
  int count = 0;
  for (int i = 0; i < pool_size && count < wanted; ++i) {
    if (workers[i].Offer(job)) asked[count++] = static_cast<uint8_t>(i);
  }
  job.Work(0);
  for (int i = 0; i < count; ++i) workers[asked[i]].Recall(job);
  job.RethrowIfFailed();
}

}  // namespace tracefn::internal
