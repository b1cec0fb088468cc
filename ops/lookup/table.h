// The resource behind the lookup ops.
#pragma once

#include <atomic>
#include <memory>
#include <shared_mutex>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/core/object.h"
#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {

// A map from int32, int64 or string keys to tensors of one dtype and shape. Safe to use from many
// threads. A constant one is filled once, and from then on read without a lock.
//
// Callers check dtypes and shapes. `keys` points to `count` keys, and `values` to as many tensors.
class Table final : public Object {
 public:
  struct Spec {
    DType key_dtype;
    DType value_dtype;
    Shape value_shape;
    bool is_mutable;
  };
  struct Entries {
    Array keys;    // [size]
    Array values;  // [size, value_shape...]
  };

  explicit Table(Spec spec);
  ~Table() override;

  const Spec& spec() const { return spec_; }
  int64_t size() const;
  // Of a constant table.
  bool is_initialized() const { return initialized_.load(std::memory_order_acquire); }

  // A missing key gets the one tensor of `defaults`, or with `default_per_key`, its own.
  absl::Status Find(const void* keys, int64_t count, const void* defaults, bool default_per_key,
                    void* values) const;
  // In the order of their first insertion, as long as none was removed.
  absl::StatusOr<Entries> Export() const;

  // Replaces the entries of a mutable table. A constant one refuses two values for a key, and keeps
  // its first entries, so that a graph may fill it on every call. A failure changes nothing.
  absl::Status Import(const void* keys, int64_t count, const void* values);
  // Only for a mutable table. The last value for a key wins.
  absl::Status Insert(const void* keys, int64_t count, const void* values);
  absl::Status Remove(const void* keys, int64_t count);

 private:
  class Contents;

  // Holds the lock only if the entries can still change.
  std::shared_lock<std::shared_mutex> LockForReading() const;

  const Spec spec_;
  mutable std::shared_mutex mutex_;
  std::atomic<bool> initialized_ = false;  // never raised for a mutable table
  std::unique_ptr<Contents> contents_;
  int64_t imported_ = 0;  // the keys given to Import, repeated ones too
};

}  // namespace tracefn::internal
