#include "tracefn/c_api/program_cache.h"

#include <absl/hash/hash.h>

#include <algorithm>

#include "tracefn/runtime/core/interrupt.h"
#include "tracefn/tracer/internal/hazard.h"

namespace tracefn::internal::c_api {

struct ProgramCache::Entry {
  Key key;
  std::unique_ptr<Program> program;
  // The generation of the latest table through which it was used.
  mutable std::atomic<uint64_t> used_in = 0;
};

// Never changed once it is published: a miss makes a new one.
struct ProgramCache::Table {
  struct Row {
    size_t hash;
    std::shared_ptr<const Entry> entry;
  };

  const Row* Find(const Key& key, size_t hash) const {
    for (const Row& row : rows) {
      if (row.hash != hash || row.entry->key != key) continue;
      if (row.entry->used_in.load(std::memory_order_relaxed) < generation) {
        row.entry->used_in.store(generation, std::memory_order_relaxed);
      }
      return &row;
    }
    return nullptr;
  }

  uint64_t generation = 0;
  std::vector<Row> rows;
};

ProgramCache::ProgramCache() { table_ = tables_.emplace_back(std::make_unique<Table>()).get(); }

ProgramCache::~ProgramCache() = default;

absl::Status ProgramCache::Call(const Key& key, Compile compile,
                                std::span<const Array* const> inputs, std::span<Array> results) {
  const size_t hash = absl::Hash<Key>()(key);
  if (Hazard hazard; const Table* table = hazard.Protect(table_)) {
    if (const Table::Row* row = table->Find(key, hash))
      return row->entry->program->Call(inputs, results);
  }
  ASSIGN_OR_RETURN(const std::shared_ptr<const Entry> entry, FindOrAdd(key, hash, compile));
  return entry->program->Call(inputs, results);
}

absl::StatusOr<std::shared_ptr<const ProgramCache::Entry>> ProgramCache::FindOrAdd(
    const Key& key, size_t hash, Compile compile) {
  const std::unique_lock lock = LockOrInterrupt(mutex_);
  if (const Table::Row* row = tables_.back()->Find(key, hash)) return row->entry;
  auto entry = std::make_shared<Entry>();
  entry->key = key;
  ASSIGN_OR_RETURN(entry->program, compile());

  auto table = std::make_unique<Table>(*tables_.back());
  entry->used_in = ++table->generation;
  if (table->rows.size() == kMaxCachedPrograms) {
    table->rows.erase(std::ranges::min_element(
        table->rows, {}, [](const Table::Row& row) { return row.entry->used_in.load(); }));
  }
  table->rows.push_back({hash, entry});
  const Table* const current = tables_.emplace_back(std::move(table)).get();
  table_ = current;
  std::erase_if(tables_, [&](const auto& old) {
    return old.get() != current && !Hazard::IsProtected(old.get());
  });
  return entry;
}

}  // namespace tracefn::internal::c_api
