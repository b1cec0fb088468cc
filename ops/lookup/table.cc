#include "tracefn/ops/lookup/table.h"

#include <mutex>
#include <tuple>
#include <vector>

#include "tracefn/ops/debug/summarize.h"
#include "tracefn/runtime/core/array_util.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/core/memory_meter.h"
#include "tracefn/runtime/core/visit.h"

namespace tracefn::internal {
namespace {

constexpr DTypeSet kKeyTypes = kIndexTypes | DTypeSet{DType::kString};

// From a key to its row. Integers of both widths share one kind of map.
template <typename Key>
using Index = HashMap<std::conditional_t<std::is_integral_v<Key>, int64_t, Key>, int64_t>;

// Roughly what a key takes in its index, which is between half full and full.
size_t BytesOf(int64_t) { return 2 * sizeof(Index<int64_t>::value_type); }
size_t BytesOf(const std::string& key) {
  return 2 * sizeof(Index<std::string>::value_type) + key.size();
}

// The keys that are looked up before their values are copied.
constexpr int64_t kBatch = 64;

Shape WithRows(int64_t rows, const Shape& shape) {
  Dims dims = shape.dims();
  dims.insert(dims.begin(), rows);
  return dims;
}

template <typename T>
void CopyRows(std::span<const void* const> rows, int64_t width, void* to) {
  T* next = static_cast<T*>(to);
  for (const void* row : rows) {
    if (width == 1) {
      *next++ = *static_cast<const T*>(row);
    } else {
      next = std::copy_n(static_cast<const T*>(row), width, next);
    }
  }
}

}  // namespace

// A key maps to a row of one array, so that nothing is compiled for each pair of dtypes.
class Table::Contents {
 public:
  explicit Contents(const Spec& spec)
      : spec_(spec),
        width_(spec.value_shape.num_elements()),
        row_bytes_(width_ * static_cast<int64_t>(SizeOf(spec.value_dtype))),
        copy_rows_(VisitBySize(spec.value_dtype, []<typename T>() { return &CopyRows<T>; })),
        values_(spec.value_dtype, WithRows(0, spec.value_shape)) {}
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents() { ReleaseMemory(key_bytes_); }

  int64_t size() const {
    return std::ssize(std::get<0>(indexes_)) + std::ssize(std::get<1>(indexes_));
  }

  void Find(const void* keys, int64_t count, const void* defaults, bool default_per_key,
            void* values) const {
    for (int64_t first = 0; first < count; first += kBatch) {
      const int64_t length = std::min(kBatch, count - first);
      const void* rows[kBatch];
      Visit<kKeyTypes>(spec_.key_dtype, [&]<typename Key>() {
        const auto& index = std::get<Index<Key>>(indexes_);
        for (int64_t i = first; i < first + length; ++i) {
          const auto found = index.find(static_cast<const Key*>(keys)[i]);
          rows[i - first] = found != index.end() ? Row(values_.data(), found->second)
                                                 : Row(defaults, default_per_key ? i : 0);
        }
      });
      copy_rows_(std::span(rows, length), width_, Row(values, first));
    }
  }

  absl::Status Insert(const void* keys, int64_t count, const void* values) {
    RETURN_IF_ERROR(Reserve(size() + count));
    return Visit<kKeyTypes>(spec_.key_dtype, [&]<typename Key>() {
      auto& index = std::get<Index<Key>>(indexes_);
      if (index.empty()) index.reserve(count);
      for (int64_t i = 0; i < count; ++i) {
        const int64_t fresh = free_rows_.empty() ? size() : free_rows_.back();
        const auto [entry, added] = index.try_emplace(static_cast<const Key*>(keys)[i], fresh);
        if (added && !free_rows_.empty()) free_rows_.pop_back();
        void* const row = Row(values_.mutable_data(), entry->second);
        if (added || spec_.is_mutable) {
          CopyElements(spec_.value_dtype, Row(values, i), width_, row);
        } else if (absl::Status same = CheckSame(keys, i, row, Row(values, i)); !same.ok()) {
          return same;
        }
        if (!added) continue;
        key_bytes_ += BytesOf(entry->first);
        ClaimMemory(BytesOf(entry->first));
      }
      return absl::OkStatus();
    });
  }

  void Remove(const void* keys, int64_t count) {
    free_rows_.reserve(values_.shape()[0]);  // so that no row is lost if memory runs out
    Visit<kKeyTypes>(spec_.key_dtype, [&]<typename Key>() {
      auto& index = std::get<Index<Key>>(indexes_);
      for (const Key& key : std::span(static_cast<const Key*>(keys), count)) {
        const auto entry = index.find(key);
        if (entry == index.end()) continue;
        free_rows_.push_back(entry->second);
        index.erase(entry);
        key_bytes_ -= BytesOf(key);
        ReleaseMemory(BytesOf(key));
      }
    });
  }

  absl::StatusOr<Entries> Export() const {
    ASSIGN_OR_RETURN(Array keys, Allocate(spec_.key_dtype, {size()}));
    ASSIGN_OR_RETURN(Array values,
                     Allocate(spec_.value_dtype, WithRows(size(), spec_.value_shape)));
    // Removing a key reorders the index, so the rows give their order.
    std::vector<int64_t> positions(used_rows(), 1);
    for (const int64_t row : free_rows_) positions[row] = 0;
    int64_t next = 0;
    for (int64_t& position : positions) next += std::exchange(position, next);
    Visit<kKeyTypes>(spec_.key_dtype, [&]<typename Key>() {
      for (const auto& [key, row] : std::get<Index<Key>>(indexes_)) {
        const auto typed = static_cast<Key>(key);
        CopyElements(spec_.key_dtype, &typed, 1, &keys.mutable_elements<Key>()[positions[row]]);
        CopyElements(spec_.value_dtype, Row(values_.data(), row), width_,
                     Row(values.mutable_data(), positions[row]));
      }
    });
    return Entries{std::move(keys), std::move(values)};
  }

 private:
  const void* Row(const void* rows, int64_t row) const {
    return static_cast<const std::byte*>(rows) + row * row_bytes_;
  }
  void* Row(void* rows, int64_t row) const {
    return static_cast<std::byte*>(rows) + row * row_bytes_;
  }
  int64_t used_rows() const { return size() + std::ssize(free_rows_); }

  absl::Status Reserve(int64_t rows) {
    const int64_t capacity = values_.shape()[0];
    if (rows <= capacity) return absl::OkStatus();
    const Shape shape = WithRows(std::max(rows, 2 * capacity), spec_.value_shape);
    ASSIGN_OR_RETURN(Array grown, Allocate(spec_.value_dtype, shape));
    CopyElements(spec_.value_dtype, values_.data(), used_rows() * width_, grown.mutable_data());
    values_ = std::move(grown);
    return absl::OkStatus();
  }

  absl::Status CheckSame(const void* keys, int64_t i, const void* held, const void* given) const {
    const Array first = Array::Borrow(spec_.value_dtype, spec_.value_shape, held);
    const Array second = Array::Borrow(spec_.value_dtype, spec_.value_shape, given);
    if (Identical(first, second)) return absl::OkStatus();
    const Array key = Array::Borrow(spec_.key_dtype, {}, Advance(spec_.key_dtype, keys, i));
    return FailedPrecondition(
        "HashTable has different value for same key. Key {} has {} and trying to add value {}",
        SummarizeStart(key, 1), SummarizeStart(first, 1), SummarizeStart(second, 1));
  }

  const Spec& spec_;
  const int64_t width_;
  const int64_t row_bytes_;
  void (*const copy_rows_)(std::span<const void* const>, int64_t, void*);
  std::tuple<Index<int64_t>, Index<std::string>> indexes_;  // one stays empty
  Array values_;                                            // its first dimension is the capacity
  std::vector<int64_t> free_rows_;                          // those of removed keys
  size_t key_bytes_ = 0;
};

Table::Table(Spec spec) : spec_(std::move(spec)), contents_(std::make_unique<Contents>(spec_)) {}

Table::~Table() = default;

std::shared_lock<std::shared_mutex> Table::LockForReading() const {
  if (is_initialized()) return {};
  return std::shared_lock(mutex_);
}

int64_t Table::size() const {
  const std::shared_lock lock = LockForReading();
  return contents_->size();
}

absl::Status Table::Find(const void* keys, int64_t count, const void* defaults,
                         bool default_per_key, void* values) const {
  const std::shared_lock lock = LockForReading();
  if (!spec_.is_mutable && !is_initialized()) return FailedPrecondition("Table not initialized.");
  contents_->Find(keys, count, defaults, default_per_key, values);
  return absl::OkStatus();
}

absl::StatusOr<Table::Entries> Table::Export() const {
  const std::shared_lock lock = LockForReading();
  if (!spec_.is_mutable && !is_initialized()) return FailedPrecondition("Table not initialized.");
  return contents_->Export();
}

absl::Status Table::Import(const void* keys, int64_t count, const void* values) {
  if (!is_initialized()) {
    auto fresh = std::make_unique<Contents>(spec_);
    RETURN_IF_ERROR(fresh->Insert(keys, count, values));
    const std::lock_guard lock(mutex_);
    if (!is_initialized()) {
      contents_.swap(fresh);
      imported_ = count;
      initialized_.store(!spec_.is_mutable, std::memory_order_release);
      return absl::OkStatus();
    }
  }
  // TensorFlow compares no more than this.
  if (count == imported_ || count == contents_->size()) return absl::OkStatus();
  return FailedPrecondition("Table was already initialized with different data: {} keys, not {}",
                            imported_, count);
}

absl::Status Table::Insert(const void* keys, int64_t count, const void* values) {
  if (!spec_.is_mutable) return Unimplemented("Insert is not supported by a constant table");
  const std::lock_guard lock(mutex_);
  return contents_->Insert(keys, count, values);
}

absl::Status Table::Remove(const void* keys, int64_t count) {
  if (!spec_.is_mutable) return Unimplemented("Remove is not supported by a constant table");
  const std::lock_guard lock(mutex_);
  contents_->Remove(keys, count);
  return absl::OkStatus();
}

}  // namespace tracefn::internal
