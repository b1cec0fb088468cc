#include "tracefn/tracer/internal/trace_cache.h"

#include <algorithm>

namespace tracefn::internal {

TraceCache::TraceCache(int max_traces)
    : max_traces_(max_traces), table_(std::make_unique<Table>()) {
  published_ = table_.get();
}

const Concrete* TraceCache::Search(const Table& table, std::span<const KeyToken> call) const {
  for (size_t i = 0; i < table.entries.size(); ++i) {
    if (!table.entries[i].trace->arguments().Matches(call)) continue;
    NoteUse(table, i);
    return table.entries[i].trace.get();
  }
  return nullptr;
}

std::shared_ptr<const Concrete> TraceCache::Find(const TraceKey& key) const {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < table_->entries.size(); ++i) {
    if (!Covers(table_->entries[i].trace->arguments().parts(), key.parts())) continue;
    NoteUse(*table_, i);
    return table_->entries[i].trace;
  }
  return nullptr;
}

void TraceCache::NoteUse(const Table& table, size_t entry) const {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  if (table.latest.load(kRelaxed) == entry) return;
  table.latest.store(entry, kRelaxed);
  table.entries[entry].last_use->store(clock_.fetch_add(1, kRelaxed), kRelaxed);
}

void TraceCache::Add(std::shared_ptr<const Concrete> trace) {
  const std::lock_guard lock(mutex_);
  auto table = std::make_unique<Table>();
  std::vector<Entry>& entries = table->entries;
  entries = table_->entries;
  if (entries.size() == max_traces_) {
    entries.erase(std::ranges::min_element(
        entries, {}, [](const Entry& entry) { return entry.last_use->load(); }));
  }
  const bool is_static = trace->arguments().is_static();
  entries.push_back(
      {std::move(trace), is_static, std::make_shared<std::atomic<uint64_t>>(clock_++)});
  table->latest = entries.size() - 1;

  retired_.reserve(retired_.size() + 1);  // nothing may throw once the table is published
  published_ = table.get();
  retired_.push_back(std::exchange(table_, std::move(table)));
  std::erase_if(retired_, [](const auto& old) { return !Hazard::IsProtected(old.get()); });
}

std::vector<std::shared_ptr<const Concrete>> TraceCache::traces() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<const Concrete>> traces;
  traces.reserve(table_->entries.size());
  for (const Entry& entry : table_->entries) traces.push_back(entry.trace);
  return traces;
}

}  // namespace tracefn::internal
