// Reverse-mode differentiation, eagerly and in traces.
#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include "tracefn/tracer/structure.h"

namespace tracefn {

struct GradientTapeOptions {
  // Whether gradient() may be called more than once.
  bool persistent = false;
  // Whether it watches each trainable variable that is used.
  bool watch_accessed_variables = true;
};

// The gradient for a source that the target does not depend on.
enum class UnconnectedGradients { kNone, kZero };

struct GradientOptions {
  // What each tensor of the target is weighted with, in order. None, or no list, stands for ones.
  std::vector<Tensor> output_gradients = {};
  UnconnectedGradients unconnected_gradients = UnconnectedGradients::kNone;
};

namespace internal {

// What a tape can watch: a tensor, or a variable by its handle.
struct Watchable {
  Watchable(const Variable& variable);
  Watchable(Tensor given) : tensor(std::move(given)) {}
  template <std::convertible_to<Tensor> T>
    requires(!std::same_as<T, Variable>)
  Watchable(const T& given) : tensor(given) {}

  Tensor tensor;
  bool is_variable = false;
};

template <typename Structure>
std::vector<Watchable> WatchablesOf(const Structure& structure) {
  std::vector<Watchable> leaves;
  const OnValues collect = {[&](const auto& leaf) { return leaves.emplace_back(leaf).tensor; }};
  Rebuild<ResultFor<Structure>>(structure, collect);
  return leaves;
}

// Like `structure`, with `gradients` in the places of its leaves. That of a ragged or sparse tensor
// has its rows or its entries.
template <typename Structure>
ResultFor<Structure> PackGradients(const Structure& structure, std::vector<Tensor> gradients) {
  OnValues take = {[next = gradients.data()](const auto&) mutable { return std::move(*next++); }};
  return Rebuild<ResultFor<Structure>>(structure, take);
}

}  // namespace internal

// Records the ops of its thread that depend on what it watches: from when it is made until it is
// destroyed or, unless it is persistent, until gradient() is called. It belongs to that thread, and
// to the trace that it was made in, if any. Calls of traced and loaded functions count as ops.
//
//   tf::GradientTape tape;
//   const tf::Tensor loss = tf::reduce_mean(tf::square(tf::matmul(x, w) + b - y));
//   const auto [dw, db] = tape.gradient(loss, std::tuple(w, b));
//
// It keeps the values of the forward pass, and copies those that are borrowed. A tape that is open
// while another computes a gradient records that too, which gives higher orders.
class GradientTape {
 public:
  explicit GradientTape(const GradientTapeOptions& options = {});
  GradientTape(const GradientTape&) = delete;
  GradientTape& operator=(const GradientTape&) = delete;
  ~GradientTape();

  // A tensor, a variable, or a structure of them. It applies to the ops from now on.
  template <typename Structure>
  void watch(const Structure& sources) {
    Watch(internal::WatchablesOf(sources));
  }
  void watch(std::initializer_list<internal::Watchable> sources) { Watch(sources); }
  // In the order in which they came to be watched.
  std::vector<Variable> watched_variables() const;

  // The gradient of the sum of all elements of `target` for each of `sources`, in their structure.
  // It is None, a Tensor without a value, for a source that is not watched, not connected, or not
  // of floats. LookupError if it would have to pass an op that has no rule, such as a traced loop.
  template <typename Target, typename Sources>
  internal::ResultFor<Sources> gradient(const Target& target, const Sources& sources,
                                        const GradientOptions& options = {},
                                        SourceLocation location = SourceLocation::Here()) {
    return internal::PackGradients(
        sources, Gradient(internal::WatchablesOf(target), internal::WatchablesOf(sources), options,
                          location));
  }
  template <typename Target>
  std::vector<Tensor> gradient(const Target& target,
                               std::initializer_list<internal::Watchable> sources,
                               const GradientOptions& options = {},
                               SourceLocation location = SourceLocation::Here()) {
    return Gradient(internal::WatchablesOf(target), sources, options, location);
  }

  // While the result lives, this tape records nothing.
  class Pause;
  [[nodiscard]] Pause stop_recording();

  // Makes it as new: it forgets what it has recorded and watched, and records from here on.
  void reset();

 private:
  struct State;

  void Watch(const std::vector<internal::Watchable>& sources);
  std::vector<Tensor> Gradient(const std::vector<internal::Watchable>& targets,
                               const std::vector<internal::Watchable>& sources,
                               const GradientOptions& options, SourceLocation location);

  const std::shared_ptr<State> state_;
};

class GradientTape::Pause {
 public:
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

 private:
  friend class GradientTape;

  explicit Pause(std::shared_ptr<State> state);

  const std::shared_ptr<State> state_;
};

}  // namespace tracefn
