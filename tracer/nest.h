// A structure of tensors, as the code that does not know its type sees it. Not for users.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "tracefn/tracer/function.h"

namespace tracefn::internal {

// Holds any Traceable value. Copies share it.
class Nest {
 public:
  Nest() = default;
  template <typename T>
  static Nest Of(T value) {
    return Nest(std::make_shared<T>(std::move(value)), &kOps<T>);
  }

  // T must be the type that it was made of.
  template <typename T>
  const T& get() const {
    return *static_cast<const T*>(value_.get());
  }
  const std::shared_ptr<const void>& value() const { return value_; }

  // The tokens point into the value.
  void AddTokens(KeyTokens& tokens) const { ops_->flatten(value_.get(), tokens); }
  // The same structure, with tensors that it takes from `tensors`.
  Nest With(std::span<Tensor> tensors) const { return ops_->rebuild(value_.get(), tensors.data()); }
  // Another value of the same type.
  Nest Holding(std::shared_ptr<const void> value) const { return Nest(std::move(value), ops_); }

 private:
  struct Ops {
    void (*flatten)(const void* value, KeyTokens& tokens);
    Nest (*rebuild)(const void* value, Tensor* tensors);
  };
  template <typename T>
  static void FlattenAs(const void* value, KeyTokens& tokens) {
    Flatten<T>(*static_cast<const T*>(value), tokens);
  }
  template <typename T>
  static Nest RebuildAs(const void* value, Tensor* tensors) {
    TensorQueue queue{tensors};
    return Of<T>(Rebuild<T>(*static_cast<const T*>(value), queue));
  }
  template <typename T>
  static constexpr Ops kOps = {FlattenAs<T>, RebuildAs<T>};

  Nest(std::shared_ptr<const void> value, const Ops* ops) : value_(std::move(value)), ops_(ops) {}

  std::shared_ptr<const void> value_;
  const Ops* ops_ = nullptr;
};

// Calls `f`, and holds what it returns as an R, or for void as tf::none.
template <typename R, typename F, typename... Arguments>
Nest InvokeToNest(F& f, Arguments&&... arguments) {
  if constexpr (std::is_void_v<R>) {
    InvokeAs<void>(f, std::forward<Arguments>(arguments)...);
    return Nest::Of(none);
  } else {
    static_assert(Traceable<R>, "control flow carries tensors, values, and structures of them");
    return Nest::Of<R>(InvokeAs<R>(f, std::forward<Arguments>(arguments)...));
  }
}

// With tensors in place of its numbers, strings and variables.
template <typename T>
Nest ToNest(const T& value) {
  const auto get = [&]() -> const T& { return value; };
  return InvokeToNest<ResultFor<T>>(get);
}

template <typename R>
R FromNest([[maybe_unused]] const Nest& nest) {
  if constexpr (!std::is_void_v<R>) return nest.get<R>();
}

// A user's callable. The code that takes one says what its arguments are.
using NestFunction = std::function<Nest(std::span<const Nest> arguments)>;

}  // namespace tracefn::internal
