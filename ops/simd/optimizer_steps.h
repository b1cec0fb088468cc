// The inner loops of optimizers: one pass over a variable, its slots and its gradient.
#pragma once

#include <array>
#include <cstdint>

namespace tracefn::internal {

enum class StepRule : uint8_t {
  kMomentum,  // has one slot
  kAdam,      // has two
};

template <typename T>
struct StepFactors {
  StepRule rule = StepRule::kMomentum;
  bool nesterov = false;
  T rate = 0;  // for Adam, with the correction of its bias
  T momentum = 0;
  T second_momentum = 0;
  T epsilon = 0;
};

// The variable, and then its slots.
template <typename T>
using StepArrays = std::array<T*, 3>;

// As in TensorFlow, a slot that decays into the subnormals becomes zero: they are slow.
template <typename T>
using StepLoop = void (*)(const StepFactors<T>& factors, StepArrays<T> arrays, const T* gradient,
                          int64_t count);

template <typename T>
StepLoop<T> ActiveStepLoop();
template <>
StepLoop<float> ActiveStepLoop();
template <>
StepLoop<double> ActiveStepLoop();

}  // namespace tracefn::internal
