// The traces of one function, by key.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/internal/hazard.h"

namespace tracefn::internal {

// The oldest trace that covers a key serves it. That is also the most specific one, since none is
// made for a key that another covers.
//
// Safe to use from many threads. Readers see an immutable table, which a writer replaces.
class TraceCache {
 public:
  explicit TraceCache(int max_traces);

  // For a call whose tensors are eager. Takes no lock, and in a run of like calls writes nothing
  // that is shared. The trace lives as long as `hazard`. Null means only: ask Find.
  const Concrete* FindQuickly(std::span<const KeyToken> call, Hazard& hazard) const {
    const Table* table = hazard.Protect(published_);
    if (table == nullptr || table->entries.empty()) return nullptr;
    const Entry& latest = table->entries[table->latest.load(std::memory_order_relaxed)];
    // With open dimensions it may match, and yet an older trace be the one to run.
    if (latest.is_static && latest.trace->arguments().Matches(call)) return latest.trace.get();
    return Search(*table, call);
  }
  std::shared_ptr<const Concrete> Find(const TraceKey& key) const;

  // If the cache is full, drops the trace that has been unused for longest.
  void Add(std::shared_ptr<const Concrete> trace);

  // Oldest first.
  std::vector<std::shared_ptr<const Concrete>> traces() const;

 private:
  struct Entry {
    std::shared_ptr<const Concrete> trace;
    bool is_static = false;
    std::shared_ptr<std::atomic<uint64_t>> last_use;  // shared by all tables
  };
  struct Table {
    std::vector<Entry> entries;
    mutable std::atomic<size_t> latest = 0;  // the entry used last
  };

  const Concrete* Search(const Table& table, std::span<const KeyToken> call) const;
  void NoteUse(const Table& table, size_t entry) const;

  const size_t max_traces_;
  std::atomic<const Table*> published_;
  mutable std::atomic<uint64_t> clock_ = 0;

  mutable std::mutex mutex_;
  std::unique_ptr<const Table> table_;
  std::vector<std::unique_ptr<const Table>> retired_;  // some thread may still read these
};

}  // namespace tracefn::internal
