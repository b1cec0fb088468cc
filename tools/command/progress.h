#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace tracefn::internal {

// Whether a person is reading standard error.
bool ErrorsGoToTerminal();

// While it lives, a line on standard error says what the command is doing. Only a terminal gets it,
// and only once the work has taken half a second. The line is erased at the end.
class Progress {
 public:
  explicit Progress(std::string activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // With `seconds`, which the activity is expected to take, the line has a bar.
  void Start(std::string activity, double seconds = 0);

 private:
  void Show();

  std::mutex mutex_;
  std::condition_variable finished_;
  bool is_finished_ = false;
  std::string activity_;
  double seconds_ = 0;
  std::chrono::steady_clock::time_point start_;
  std::thread thread_;
};

}  // namespace tracefn::internal
