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
  struct Row {
    Variable owner;  // it keeps that address from being reused
    std::vector<Variable> slots;
  };

  void Claim(size_t row, const Variable& owner) {
    positions[&VariableAccess::cell(owner)] = row;
    rows[row].owner = owner;
  }

  std::vector<std::string> slot_names;
  std::mutex mutex;
  std::vector<Row> rows;
  HashMap<const VariableCell*, size_t> positions;  // among the rows
  size_t first_free_row = 0;                       // none before it lacks an owner
};

std::vector<std::vector<Variable>> Optimizer::Slots::operator*() const {
  const std::lock_guard lock(state->mutex);
  std::vector<std::vector<Variable>> all;
  all.reserve(state->rows.size());
  for (const State::Row& row : state->rows) all.push_back(row.slots);
  return all;
}

Optimizer::Optimizer(std::string name, double rate, std::vector<std::string> slot_names,
                     SourceLocation location)
    : Module(std::move(name), location), slots{std::make_shared<State>()} {
  Require(std::isfinite(rate), "learning_rate", rate, "finite", location);
  slots.state->slot_names = std::move(slot_names);
  const auto scope = name_scope();
  learning_rate =
      Variable({rate, location}, {.name = "learning_rate", .trainable = false, .dtype = float32});
  iterations = Variable({0, location}, {.name = "iteration", .trainable = false, .dtype = int64});
}

std::vector<Variable> Optimizer::SlotsOf(const Variable& variable) const {
  State& state = *slots.state;
  if (state.slot_names.empty()) return {};
  if (HandleOf(variable).is_symbolic()) {
    throw ValueError(
        AtLine(fmt::format("{} keeps slots for each variable, so '{}' cannot be a parameter of the "
                           "traced function: capture it, or pass the module that holds it",
                           name(), variable.name()),
               thread_state.call_site));
  }
  const std::lock_guard lock(state.mutex);
  const auto found = state.positions.find(&VariableAccess::cell(variable));
  if (found != state.positions.end()) return state.rows[found->second].slots;
  size_t& row = state.first_free_row;
  while (row < state.rows.size() && state.rows[row].owner.has_value()) ++row;
  if (row == state.rows.size()) {
    const init_scope eagerly;
    const auto scope = name_scope();
    state.positions.reserve(row + 1);  // a row without its owner would go to another variable
    state.rows.push_back({{}, MakeSlots(variable, state.slot_names)});
  } else {
    CheckRestoredSlots(variable, state.rows[row].slots);
  }
  state.Claim(row, variable);
  return state.rows[row].slots;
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
  return optimizer.slots.state->slot_names.size();
}

std::vector<Variable> OptimizerAccess::Owners(const optimizers::Optimizer& optimizer) {
  auto& state = *optimizer.slots.state;
  const std::lock_guard lock(state.mutex);
  std::vector<Variable> owners;
  owners.reserve(state.rows.size());
  for (const auto& row : state.rows) owners.push_back(row.owner);
  return owners;
}

void OptimizerAccess::AddSlots(const optimizers::Optimizer& optimizer, const Variable& owner,
                               std::vector<Variable> slots) {
  auto& state = *optimizer.slots.state;
  const std::lock_guard lock(state.mutex);
  state.positions.reserve(state.rows.size() + 1);
  state.rows.push_back({{}, std::move(slots)});
  if (owner.has_value()) state.Claim(state.rows.size() - 1, owner);
}

}  // namespace tracefn::internal
