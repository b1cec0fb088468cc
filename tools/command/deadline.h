#pragma once

namespace tracefn::internal {

// Ends the process with a DeadlineExceededError unless it is destroyed in time. A process timer
// reaches loading, compiling and kernels alike, and needs no thread. One at a time.
class Deadline {
 public:
  explicit Deadline(double seconds);  // 0 means never
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

  // Grants the whole time anew.
  void Restart() const;

 private:
  double seconds_;
};

}  // namespace tracefn::internal
