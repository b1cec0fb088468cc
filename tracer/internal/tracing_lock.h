// Lets one thread at a time run a function's body.
#pragma once

namespace tracefn::internal {

// Functions may call each other in any order, so waiting could deadlock. A thread that would wait
// for itself, directly or through others, goes ahead instead: the owner cannot run meanwhile.
class TracingLock {
 public:
  class Guard {
   public:
    explicit Guard(TracingLock& lock);
    Guard(const Guard&) = delete;
    ~Guard();

   private:
    TracingLock* owned_ = nullptr;
  };

 private:
  struct Thread {
    const TracingLock* waiting_for = nullptr;
  };

  bool WaitsFor(const Thread& thread) const;

  const Thread* owner_ = nullptr;
};

}  // namespace tracefn::internal
