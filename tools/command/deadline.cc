#include "tracefn/tools/command/deadline.h"

#include <sys/time.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdlib>

#include "tracefn/runtime/core/format.h"

namespace tracefn::internal {
namespace {

// Made in advance, since a signal handler may not allocate.
char message[128];
size_t message_size = 0;

void Expire(int /*signal*/) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message, message_size);
  _exit(EXIT_FAILURE);
}

// Zero stops the timer.
void SetTimer(double seconds) {
  constexpr int64_t kMicros = 1'000'000;
  const auto micros = static_cast<int64_t>(std::ceil(seconds * kMicros));
  itimerval timer = {};
  timer.it_value.tv_sec = micros / kMicros;
  timer.it_value.tv_usec = static_cast<suseconds_t>(micros % kMicros);
  setitimer(ITIMER_REAL, &timer, nullptr);
}

}  // namespace

Deadline::Deadline(double seconds) : seconds_(seconds) {
  if (seconds == 0) return;
  message_size =
      fmt::format("DeadlineExceededError: no result within the timeout of {} s\n", seconds)
          .copy(message, sizeof message);
  std::signal(SIGALRM, Expire);
  // The parent process may have blocked the signal.
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(SIG_UNBLOCK, &alarm, nullptr);
  Restart();
}

Deadline::~Deadline() {
  if (seconds_ != 0) SetTimer(0);
}

void Deadline::Restart() const {
  if (seconds_ != 0) SetTimer(seconds_);
}

}  // namespace tracefn::internal
