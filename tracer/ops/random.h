// Random tensors, with the numbers that TensorFlow draws from the same seeds.
//
// Traced code draws what eager code would in its place. Without a seed every run differs. Draws
// that have the same `seed` of their own share one stream. The stateless functions depend on their
// arguments alone; their seed is two integers.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tracefn/tracer/module.h"
#include "tracefn/tracer/ops/arguments.h"

namespace tracefn::random {

// Restarts all streams of the process, for functions that are already traced too. It acts at once,
// also in a trace. std::nullopt goes back to entropy.
void set_seed(std::optional<int64_t> seed);

// In [minval, maxval).
struct UniformOptions {
  OptionalOperand minval = none;  // zero
  OptionalOperand maxval = none;  // one, but integers must have it
  DType dtype = float32;
  std::optional<int64_t> seed = {};
};
Tensor uniform(const IntList& shape, const UniformOptions& options = {});

struct NormalOptions {
  OptionalOperand mean = none;    // zero
  OptionalOperand stddev = none;  // one
  DType dtype = float32;
  std::optional<int64_t> seed = {};
};
Tensor normal(const IntList& shape, const NormalOptions& options = {});
// Draws again where a value is two standard deviations or more from the mean.
Tensor truncated_normal(const IntList& shape, const NormalOptions& options = {});

struct StatelessUniformOptions {
  OptionalOperand minval = none;
  OptionalOperand maxval = none;
  DType dtype = float32;
};
Tensor stateless_uniform(const IntList& shape, const IntList& seed,
                         const StatelessUniformOptions& options = {});

struct StatelessNormalOptions {
  OptionalOperand mean = none;
  OptionalOperand stddev = none;
  DType dtype = float32;
};
Tensor stateless_normal(const IntList& shape, const IntList& seed,
                        const StatelessNormalOptions& options = {});
Tensor stateless_truncated_normal(const IntList& shape, const IntList& seed,
                                  const StatelessNormalOptions& options = {});

// Draws `num_samples` classes for each row of `logits`, which is [batch, classes].
struct CategoricalOptions {
  DType dtype = int64;  // or int32
  std::optional<int64_t> seed = {};
};
Tensor categorical(const Operand& logits, const Operand& num_samples,
                   const CategoricalOptions& options = {});

struct StatelessCategoricalOptions {
  DType dtype = int64;
};
Tensor stateless_categorical(const Operand& logits, const Operand& num_samples, const IntList& seed,
                             const StatelessCategoricalOptions& options = {});

// A stream of its own, which set_seed leaves alone. Its state is a variable: copies share it, and
// it is saved with the module that holds it.
class Generator : public Module {
 public:
  static Generator from_seed(int64_t seed);
  static Generator from_non_deterministic_state();
  void reset_from_seed(int64_t seed) const;

  Tensor uniform(const IntList& shape, const StatelessUniformOptions& options = {}) const;
  Tensor normal(const IntList& shape, const StatelessNormalOptions& options = {}) const;
  Tensor truncated_normal(const IntList& shape, const StatelessNormalOptions& options = {}) const;

 private:
  explicit Generator(const std::vector<int64_t>& state);

  Variable _state_var;  // named as in TensorFlow's checkpoints
  TRACEFN_FIELDS(_state_var);
};

}  // namespace tracefn::random
