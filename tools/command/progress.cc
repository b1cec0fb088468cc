#include "tracefn/tools/command/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tracefn/runtime/core/format.h"

namespace tracefn::internal {
namespace {

using namespace std::chrono_literals;

constexpr int kBarColumns = 24;

// The cursor goes back to the start, so that anything else that is printed replaces the line.
void Draw(const std::string& line) { std::fputs((line + "\x1b[K\r").c_str(), stderr); }

}  // namespace

bool ErrorsGoToTerminal() { return isatty(STDERR_FILENO) != 0; }

Progress::Progress(std::string activity) {
  Start(std::move(activity));
  const char* terminal = std::getenv("TERM");
  if (ErrorsGoToTerminal() && (terminal == nullptr || std::string_view(terminal) != "dumb")) {
    thread_ = std::thread(&Progress::Show, this);
  }
}

Progress::~Progress() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_finished_ = true;
  }
  finished_.notify_one();
  thread_.join();
}

void Progress::Start(std::string activity, double seconds) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
  seconds_ = seconds;
  start_ = std::chrono::steady_clock::now();
}

void Progress::Show() {
  std::unique_lock lock(mutex_);
  const auto is_finished = [this] { return is_finished_; };
  if (finished_.wait_for(lock, 500ms, is_finished)) return;
  do {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start_;
    const double share = seconds_ > 0 ? std::min(time.count() / seconds_, 1.0) : 0;
    const auto done = static_cast<size_t>(kBarColumns * share);
    const std::string bar = fmt::format(" [{:{}}]", std::string(done, '#'), kBarColumns);
    Draw(fmt::format("{}{} {:.0f} s", activity_, seconds_ > 0 ? bar : "...", time.count()));
  } while (!finished_.wait_for(lock, 250ms, is_finished));
  Draw("");
}

}  // namespace tracefn::internal
