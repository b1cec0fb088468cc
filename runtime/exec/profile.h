// Where the time of a plan's runs goes.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// Sums over any number of runs. The steps inside a conditional or a loop have entries of their
// own, and their time is not in their owner's.
class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    const Node* node = nullptr;   // null for copies into results
    std::vector<Origin> origins;  // the user's nodes; none for copies into results
    std::string op;
    int64_t runs = 0;
    double nanos = 0;
    double flops = 0;
  };

  // One run of a step, which spans those of the steps inside it.
  struct Event {
    size_t entry = 0;
    Clock::time_point start;
    Clock::time_point end;
  };

  // Keeps that many of the first events.
  explicit Profile(size_t most_events = 0) : most_events_(most_events) {
    events_.reserve(most_events);
  }

  // `inner_nanos` is what has been added since `start`, by the steps inside this one.
  void Add(const Node* node, Clock::time_point start, Clock::time_point end, double inner_nanos,
           double flops);

  std::span<const Entry> entries() const { return entries_; }  // as they first finished
  std::span<const Event> events() const { return events_; }    // likewise
  double total_nanos() const { return total_nanos_; }

 private:
  size_t most_events_;
  std::vector<Entry> entries_;
  std::vector<Event> events_;
  HashMap<const Node*, size_t> places_;
  double total_nanos_ = 0;
};

}  // namespace tracefn::internal
