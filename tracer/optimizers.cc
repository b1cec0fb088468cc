#include "tracefn/tracer/optimizers.h"

#include <cmath>
#include <map>
#include <mutex>

#include "tracefn/ops/state/optimizer_ops.h"
#include "tracefn/ops/state/variable_ops.h"
#include "tracefn/runtime/core/hash_table.h"
#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/gradients/backprop.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/thread_state.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/operators.h"

namespace tracefn::optimizers {

using namespace internal;

namespace {

const Tensor& HandleOf(const Variable& variable) { return VariableAccess::handle(variable); }

void Require(bool holds, std::string_view option, double value, std::string_view range,
             SourceLocation location) {
  if (holds) return;
  throw ValueError(AtLine(fmt::format(".{} must be {}, not {}", option, range, value), location));
}

void CheckTrainable(const Variable& variable, SourceLocation location) {
  if (kFloatingTypes.contains(variable.dtype())) return;
  throw ValueError(AtLine(fmt::format("an optimizer needs floats, but variable '{}' is {}",
                                      variable.name(), variable.dtype()),
                          location));
}

std::vector<Variable> MakeSlots(const Variable& variable, const std::vector<std::string>& names) {
  std::string stem = VariableAccess::cell(variable).name();
  std::ranges::replace(stem, '/', '_');
  std::vector<Variable> made;
  for (const std::string& slot : names) {
    const VariableOptions options = {.name = fmt::format("{}_{}", stem, slot), .trainable = false};
    made.emplace_back(zeros_like(variable), options);
  }
  return made;
}

void CheckRestoredSlots(const Variable& variable, const std::vector<Variable>& slots) {
  for (const Variable& slot : slots) {
    const VariableCell& cell = VariableAccess::cell(slot);
    if (VariableAccess::cell(variable).CheckValue(cell.dtype(), cell.shape()).ok()) continue;
    throw ValueError(AtLine(
        fmt::format("the restored slot '{}' is {} of shape {}, and does not suit variable '{}': "
                    "give the optimizer its variables in the same order as before it was saved",
                    slot.name(), slot.dtype(), slot.shape(), variable.name()),
        thread_state.call_site));
  }
}

}  // namespace

struct Optimizer::State {
  std::vector<std::string> slot_names;
  std::mutex mutex;
  HashMap<const VariableCell*, size_t> positions;  // among the slots
  // By row of the slots. It keeps those addresses from being reused.
  std::vector<Variable> owners;
  size_t first_free_row = 0;  // none before it lacks an owner
};

Optimizer::Optimizer(std::string name, double rate, std::vector<std::string> slot_names,
                     SourceLocation location)
    : Module(std::move(name), location),
      state_(std::make_shared<State>()),
      slots(std::make_shared<std::vector<std::vector<Variable>>>()) {
  Require(std::isfinite(rate), "learning_rate", rate, "finite", location);
  state_->slot_names = std::move(slot_names);
  const auto scope = name_scope();
  learning_rate =
      Variable({rate, location}, {.name = "learning_rate", .trainable = false, .dtype = float32});
  iterations = Variable({0, location}, {.name = "iteration", .trainable = false, .dtype = int64});
}

std::vector<Variable> Optimizer::SlotsOf(const Variable& variable) const {
  if (state_->slot_names.empty()) return {};
  if (HandleOf(variable).is_symbolic()) {
    throw ValueError(
        AtLine(fmt::format("{} keeps slots for each variable, so '{}' cannot be a parameter of the "
                           "traced function: capture it, or pass the module that holds it",
                           name(), variable.name()),
               thread_state.call_site));
  }
  const VariableCell* cell = &VariableAccess::cell(variable);
  const std::lock_guard lock(state_->mutex);
  if (const auto found = state_->positions.find(cell); found != state_->positions.end()) {
    return (*slots)[found->second];
  }
  size_t& position = state_->first_free_row;
  while (position < slots->size() && state_->owners[position].has_value()) ++position;
  if (position == slots->size()) {
    const init_scope eagerly;
    const auto scope = name_scope();
    slots->push_back(MakeSlots(variable, state_->slot_names));
    state_->owners.emplace_back();
  } else {
    CheckRestoredSlots(variable, (*slots)[position]);
  }
  state_->positions[cell] = position;
  state_->owners[position] = variable;
  return (*slots)[position];
}

void Optimizer::build(const std::vector<Variable>& variables, SourceLocation location) const {
  const CallSite site(location);
  for (const Variable& variable : variables) CheckTrainable(variable, location);
  for (const Variable& variable : variables) SlotsOf(variable);
}

void Optimizer::apply_gradients(const std::vector<Tensor>& gradients,
                                const std::vector<Variable>& variables,
                                SourceLocation location) const {
  const CallSite site(location);
  if (gradients.size() != variables.size()) {
    throw ValueError(AtLine(fmt::format("apply_gradients got {} gradients for {} variables",
                                        gradients.size(), variables.size()),
                            location));
  }
  if (std::ranges::none_of(gradients, &Tensor::has_value)) {
    throw ValueError(AtLine("No gradients provided for any variable.", location));
  }
  std::map<DType, std::vector<Update>> by_dtype;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Variable& variable = variables[i];
    if (gradients[i].has_value()) {
      CheckTrainable(variable, location);
      CheckGradient(gradients[i], HandleOf(variable),
                    fmt::format("the gradient of '{}'", variable.name()));
      by_dtype[variable.dtype()].push_back({gradients[i], variable, SlotsOf(variable)});
    } else if (kFloatingTypes.contains(variable.dtype())) {
      SlotsOf(variable);  // the order of the slots must not depend on which gradients are None
    }
  }
  const auto scope = name_scope();
  for (const auto& [dtype, updates] : by_dtype) update_step(updates, cast(learning_rate, dtype));
  iterations.assign_add(1);
}

SGD::SGD(const SGDOptions& options, SourceLocation location)
    : Optimizer("sgd", options.learning_rate,
                std::vector<std::string>(options.momentum != 0 ? 1 : 0, "momentum"), location),
      options_(options) {
  Require(options.momentum >= 0 && options.momentum <= 1, "momentum", options.momentum, "in [0, 1]",
          location);
}

void SGD::update_step(const std::vector<Update>& updates, const Tensor& rate) const {
  for (const auto& [gradient, variable, velocity] : updates) {
    if (velocity.empty()) {
      Apply(kResourceApplyGradientDescent, {HandleOf(variable), rate, gradient});
    } else {
      Apply(kResourceApplyKerasMomentum,
            {HandleOf(variable), HandleOf(velocity[0]), rate, gradient, Operand(options_.momentum)},
            {{"use_nesterov", options_.nesterov}});
    }
  }
}

Adam::Adam(const AdamOptions& options, SourceLocation location)
    : Optimizer("adam", options.learning_rate, {"momentum", "velocity"}, location),
      options_(options) {
  for (const auto& [name, beta] : {std::pair("beta_1", options.beta_1), {"beta_2", options.beta_2}})
    Require(beta >= 0 && beta < 1, name, beta, "in [0, 1)", location);
  Require(options.epsilon >= 0, "epsilon", options.epsilon, "at least 0", location);
}

void Adam::update_step(const std::vector<Update>& updates, const Tensor& rate) const {
  const DType dtype = rate.dtype();
  const Tensor step = cast(iterations + 1, dtype);
  const Tensor beta_1 = constant(options_.beta_1, dtype);
  const Tensor beta_2 = constant(options_.beta_2, dtype);
  const Tensor epsilon = constant(options_.epsilon, dtype);
  const Tensor power_1 = pow(beta_1, step);
  const Tensor power_2 = pow(beta_2, step);
  for (const auto& [gradient, variable, averages] : updates) {
    Apply(kResourceApplyAdam, {HandleOf(variable), HandleOf(averages[0]), HandleOf(averages[1]),
                               power_1, power_2, rate, beta_1, beta_2, epsilon, gradient});
  }
}

}  // namespace tracefn::optimizers

namespace tracefn::internal {

size_t OptimizerAccess::SlotsPerVariable(const optimizers::Optimizer& optimizer) {
  return optimizer.state_->slot_names.size();
}

std::vector<Variable> OptimizerAccess::Owners(const optimizers::Optimizer& optimizer) {
  const std::lock_guard lock(optimizer.state_->mutex);
  return optimizer.state_->owners;
}

void OptimizerAccess::AddSlots(const optimizers::Optimizer& optimizer, const Variable& owner,
                               std::vector<Variable> slots) {
  auto& state = *optimizer.state_;
  const std::lock_guard lock(state.mutex);
  if (owner.has_value()) state.positions[&VariableAccess::cell(owner)] = state.owners.size();
  state.owners.push_back(owner);
  optimizer.slots->push_back(std::move(slots));
}

}  // namespace tracefn::internal
