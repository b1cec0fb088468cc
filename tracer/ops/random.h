// Random tensors, with the numbers that TensorFlow draws from the same seeds.
//
// Without a seed every run differs. With one, eager calls that have the same seed draw from one
// stream, and each node of a traced function from its own. The stateless functions depend on their
// arguments alone; their seed is two integers.
#pragma once

#include <cstdint>
#include <optional>

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn::random {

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

}  // namespace tracefn::random
