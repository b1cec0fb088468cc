// Every protobuf message that the library parses or builds lies on an arena. On the heap, a failed
// allocation leaks a part of it, or leaves a map that crashes its destructor.
#pragma once

#include <google/protobuf/arena.h>

namespace tracefn::internal {

// Moving a message to or from another arena, or the heap, copies it.
template <typename Message>
class OnArena {
 public:
  OnArena() : arena_(first_block_, sizeof(first_block_)) {}
  OnArena(const OnArena&) = delete;
  OnArena& operator=(const OnArena&) = delete;
  ~OnArena() = default;

  Message& operator*() const { return *message_; }
  Message* operator->() const { return message_; }

 private:
  alignas(8) mutable char first_block_[1024];
  mutable google::protobuf::Arena arena_;
  Message* const message_ = Message::default_instance().New(&arena_);
};

}  // namespace tracefn::internal
