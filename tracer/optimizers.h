// Optimizers, with the formulas and the defaults of Keras 3.
#pragma once

#include <memory>
#include <vector>

#include "tracefn/tracer/module.h"

namespace tracefn::internal {
struct OptimizerAccess;
}

namespace tracefn::optimizers {

// A module, so a checkpoint holds its step count, its learning rate and its slots. Copies share all
// of these. Safe to use from several threads: the update of each variable is atomic.
class Optimizer : public Module {
 public:
  // A float32 scalar. Assigning it reaches traced functions without a retrace.
  Variable learning_rate;
  // An int64 scalar: how many steps it has taken.
  Variable iterations;

  // One step. A variable whose gradient is None is left alone. ValueError, and no step, if all are
  // None, if the counts differ, or if a gradient has another dtype or shape than its variable.
  void apply_gradients(const std::vector<Tensor>& gradients, const std::vector<Variable>& variables,
                       SourceLocation location = SourceLocation::Here()) const;

  // Makes the slots that `variables` lack, which apply_gradients otherwise does, in any trace too.
  // Slots that were restored without their variables go to those in the order in which they come:
  // ValueError if one does not suit.
  void build(const std::vector<Variable>& variables,
             SourceLocation location = SourceLocation::Here()) const;

 protected:
  struct Update {
    Tensor gradient;
    Variable variable;
    std::vector<Variable> slots;
  };

  // Each variable gets one slot of zeros for each of `slot_names`.
  Optimizer(std::string name, double rate, std::vector<std::string> slot_names,
            SourceLocation location);

 private:
  friend struct internal::OptimizerAccess;
  struct State;

  // The slots as a field. It gives a copy of their list, which another thread may be extending.
  struct Slots {
    explicit operator bool() const { return true; }
    std::vector<std::vector<Variable>> operator*() const;  // by variable

    std::shared_ptr<State> state;
  };

  // The updates are valid and of one dtype, which `rate` has too. `iterations` does not yet count
  // this step.
  virtual void update_step(const std::vector<Update>& updates, const Tensor& rate) const = 0;

  std::vector<Variable> SlotsOf(const Variable& variable) const;

  Slots slots;
  TRACEFN_FIELDS(iterations, learning_rate, slots);
};

struct SGDOptions {
  double learning_rate = 0.01;
  double momentum = 0;  // in [0, 1]
  bool nesterov = false;
};

// velocity = momentum * velocity - learning_rate * gradient, and then variable += velocity, or with
// `nesterov`, variable += momentum * velocity - learning_rate * gradient.
class SGD final : public Optimizer {
 public:
  explicit SGD(const SGDOptions& options = {}, SourceLocation location = SourceLocation::Here());

 private:
  void update_step(const std::vector<Update>& updates, const Tensor& rate) const override;

  SGDOptions options_;
};

struct AdamOptions {
  double learning_rate = 0.001;
  double beta_1 = 0.9;  // both in [0, 1)
  double beta_2 = 0.999;
  double epsilon = 1e-7;
};

// m and v are the moving averages of the gradient and of its square. In step t, counted from 1,
// variable -= learning_rate * sqrt(1 - beta_2^t) / (1 - beta_1^t) * m / (sqrt(v) + epsilon).
class Adam final : public Optimizer {
 public:
  explicit Adam(const AdamOptions& options = {}, SourceLocation location = SourceLocation::Here());

 private:
  void update_step(const std::vector<Update>& updates, const Tensor& rate) const override;

  AdamOptions options_;
};

}  // namespace tracefn::optimizers

namespace tracefn::internal {

struct OptimizerAccess {
  static size_t SlotsPerVariable(const optimizers::Optimizer& optimizer);
  // For each row of its slots, the variable that they belong to, or none if that is yet to come.
  static std::vector<Variable> Owners(const optimizers::Optimizer& optimizer);
  static void AddSlots(const optimizers::Optimizer& optimizer, const Variable& owner,
                       std::vector<Variable> slots);
};

}  // namespace tracefn::internal
