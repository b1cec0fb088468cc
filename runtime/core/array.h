// The runtime's tensor. Users' programs include this header, so it stays free of dependencies.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "tracefn/runtime/core/dtype.h"

namespace tracefn::internal {

class Shape;

// A dtype, a static shape and elements in row-major order, behind one shared pointer. Its maker
// fills it; from then on it is immutable, and any number of threads may share it. The elements
// never move. Small arrays come from a per-thread cache instead of the heap.
class Array {
 public:
  Array() = default;  // no array: tests false

  // Numbers are left uninitialized and strings empty. The shape must be valid. Throws
  // std::bad_alloc, so for a size that a user or a file controls call Allocate (array_util.h).
  Array(DType dtype, const Shape& shape);

  // Reads the caller's memory, which must outlive the array and its views.
  static Array Borrow(DType dtype, const Shape& shape, const void* data);

  Array(const Array& other) noexcept : header_(other.header_) {
    if (header_ != nullptr) header_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Array(Array&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}
  Array& operator=(Array other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Array() {
    if (header_ != nullptr) Release();
  }

  explicit operator bool() const { return header_ != nullptr; }
  DType dtype() const { return header_->dtype; }
  const Shape& shape() const { return *header_->shape; }
  int64_t size() const { return header_->size; }
  size_t bytes() const { return static_cast<size_t>(size()) * SizeOf(dtype()); }
  bool is_borrowed() const { return header_->borrowed; }
  // Whether nothing else can see the elements, so that the holder may write them.
  bool is_unique() const;

  const void* data() const { return header_->data; }
  void* mutable_data() { return header_->data; }
  template <typename T>
  std::span<const T> elements() const {
    return {static_cast<const T*>(data()), static_cast<size_t>(size())};
  }
  template <typename T>
  std::span<T> mutable_elements() {
    return {static_cast<T*>(mutable_data()), static_cast<size_t>(size())};
  }

  // Shares the elements from `offset` on, under another shape.
  Array View(const Shape& shape, int64_t offset = 0) const;
  Array Clone() const;
  // This array, or a copy if it is borrowed.
  Array Owned() const { return is_borrowed() ? Clone() : *this; }

 private:
  struct Header {
    std::atomic<int32_t> references;
    DType dtype;
    bool borrowed;
    int64_t size;
    void* data;
    const Shape* shape;
  };
  struct Block;

  explicit Array(Header* header) : header_(header) {}
  void Release() noexcept;

  Header* header_ = nullptr;
};

}  // namespace tracefn::internal
