// The programs of one session, by what a run feeds and fetches.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "tracefn/runtime/exec/program.h"

namespace tracefn::internal::c_api {

// Past this many, the program that has been unused for longest is dropped.
inline constexpr size_t kMaxCachedPrograms = 64;

// Safe to use from many threads. A hit takes no lock and writes no memory that threads share.
class ProgramCache {
 public:
  using Key = absl::InlinedVector<uint64_t, 32>;
  using Compile = absl::FunctionRef<absl::StatusOr<std::unique_ptr<Program>>()>;

  ProgramCache();
  ~ProgramCache();

  // Calls the program for `key`, which `compile` gives if there is none. A failure is not kept.
  absl::Status Call(const Key& key, Compile compile, std::span<const Array* const> inputs,
                    std::span<Array> results);

 private:
  struct Entry;
  struct Table;

  absl::StatusOr<std::shared_ptr<const Entry>> FindOrAdd(const Key& key, size_t hash,
                                                         Compile compile);

  std::atomic<const Table*> table_;
  std::mutex mutex_;
  // The last is `table_`. Calls may still be reading the others.
  std::vector<std::unique_ptr<const Table>> tables_;
};

}  // namespace tracefn::internal::c_api
