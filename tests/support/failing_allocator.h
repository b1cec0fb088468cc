// Replaces operator new with one that counts, and fails on request. Only one file of a program may
// include this.
#pragma once

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace {

enum class Fault { kNone, kOneAllocation, kAllAllocations, kCancellation };

constinit std::atomic<Fault> fault = Fault::kNone;
constinit std::atomic<int64_t> until_fault = 0;
constinit std::atomic<int64_t> live_blocks = 0;
constinit std::atomic<int64_t> live_bytes = 0;

void* NewOrNull(size_t bytes, size_t alignment) noexcept {
  if (fault == Fault::kOneAllocation && --until_fault == 0) return nullptr;
  if (fault == Fault::kAllAllocations && --until_fault <= 0) return nullptr;
  void* block = nullptr;
  if (posix_memalign(&block, std::max(alignment, alignof(std::max_align_t)), bytes + !bytes) != 0) {
    return nullptr;
  }
  ++live_blocks;
  live_bytes += static_cast<int64_t>(malloc_usable_size(block));
  return block;
}

void* New(size_t bytes, size_t alignment) {
  void* block = NewOrNull(bytes, alignment);
  return block != nullptr ? block : throw std::bad_alloc();
}

void Delete(void* block) noexcept {
  live_blocks -= block != nullptr;
  live_bytes -= static_cast<int64_t>(malloc_usable_size(block));
  std::free(block);
}

}  // namespace

// Sanitizers have their own of each form, which would not call the plain one.
#define REPLACE(new_, delete_)                                                                 \
  void* operator new_(size_t n) { return New(n, 1); }                                          \
  void* operator new_(size_t n, std::align_val_t a) { return New(n, static_cast<size_t>(a)); } \
  void* operator new_(size_t n, const std::nothrow_t&) noexcept { return NewOrNull(n, 1); }    \
  void operator delete_(void* block) noexcept { Delete(block); }                               \
  void operator delete_(void* block, size_t) noexcept { Delete(block); }                       \
  void operator delete_(void* block, std::align_val_t) noexcept { Delete(block); }             \
  void operator delete_(void* block, size_t, std::align_val_t) noexcept { Delete(block); }
REPLACE(new, delete)
REPLACE(new[], delete[])

// For LeakSanitizer: see Allowances::unknown_field_leak.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:UnknownFieldSet::Add"; }
