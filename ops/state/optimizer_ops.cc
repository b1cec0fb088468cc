#include "tracefn/ops/state/optimizer_ops.h"

#include <algorithm>
#include <cmath>

#include "tracefn/ops/simd/optimizer_steps.h"
#include "tracefn/ops/state/operand.h"
#include "tracefn/runtime/core/visit.h"
#include "tracefn/runtime/op/shape_rules.h"
#include "tracefn/runtime/op/signature.h"

namespace tracefn::internal {
namespace {

// The variable and its slots are the first inputs. All the others but the gradient are scalars.
struct Layout {
  StepRule rule;
  int variables;
  int gradient;
  double nanos_per_element;
};
constexpr Layout kMomentum = {StepRule::kMomentum, 2, 3, 0.2};
constexpr Layout kAdam = {StepRule::kAdam, 3, 9, 0.35};

const Layout& LayoutOf(const OpDef& op) { return &op == &kResourceApplyAdam ? kAdam : kMomentum; }

absl::Status CheckSuits(const VariableCell& variable, const Shape& shape, DType dtype,
                        const Shape& gradient) {
  RETURN_IF_ERROR(CheckVariableDType(variable, dtype));
  if (Compatible(shape, gradient)) return absl::OkStatus();
  return InvalidArgument("variable '{}' and grad do not have the same shape: {} and {}",
                         variable.name(), shape, gradient);
}

absl::Status InferStep(InferContext& context) {
  const Layout& layout = LayoutOf(context.op());
  for (int i = 0; i < context.num_inputs(); ++i) {
    if (i == layout.gradient) continue;
    RETURN_IF_ERROR(CheckRank(context.shape(i), 0, context.op().signature().inputs[i].name));
    if (const VariableCell* variable = ConstantVariable(context.value(i))) {
      RETURN_IF_ERROR(CheckSuits(*variable, variable->shape(), context.dtype(layout.gradient),
                                 context.shape(layout.gradient)));
    }
  }
  return absl::OkStatus();
}

// Holds the locks of the variable and its slots while `change` writes their elements.
class JointUpdate {
 public:
  using Change = absl::FunctionRef<void(const StepArrays<void>&)>;

  JointUpdate(DType dtype, const Shape& shape, Change change)
      : dtype_(dtype), shape_(shape), change_(change) {}

  absl::Status Run(const RunArgs& args, int count) {
    std::array<Target, 3> all;
    for (int i = 0; i < count; ++i) {
      all[i] = {dynamic_cast<VariableCell*>(args.in<Handle>(i)->get()), i};
      if (all[i].first == nullptr) return InvalidArgument("the resource is not a variable");
      if (std::ranges::count(all, all[i].first, &Target::first) > 1) {
        return InvalidArgument("variable '{}' is given twice", all[i].first->name());
      }
    }
    // Locks that are always taken in one order cannot deadlock.
    std::ranges::sort(all, std::ranges::greater(), &Target::first);
    return Lock(std::span(all).first(count));
  }

 private:
  using Target = std::pair<VariableCell*, int>;

  absl::Status Lock(std::span<const Target> rest) {
    if (rest.empty()) {
      change_(elements_);
      return absl::OkStatus();
    }
    return rest[0].first->Update([&](Array& value) {
      RETURN_IF_ERROR(CheckSuits(*rest[0].first, value.shape(), dtype_, shape_));
      elements_[rest[0].second] = value.mutable_data();
      return Lock(rest.subspan(1));
    });
  }

  const DType dtype_;
  const Shape& shape_;
  const Change change_;
  StepArrays<void> elements_ = {};
};

template <typename T>
StepFactors<Widened<T>> ReadFactors(const RunArgs& args, StepRule rule, bool nesterov) {
  const auto scalar = [&](int input) { return static_cast<Widened<T>>(*args.in<T>(input)); };
  if (rule == StepRule::kMomentum) return {rule, nesterov, scalar(2), scalar(4)};
  const auto rate = scalar(5) * std::sqrt(1 - scalar(4)) / (1 - scalar(3));
  return {rule, nesterov, rate, scalar(6), scalar(7), scalar(8)};
}

// Sixteen-bit floats are stepped as float32, a tile at a time.
template <typename T>
void RunLoop(StepLoop<Widened<T>> loop, const StepFactors<Widened<T>>& factors,
             const StepArrays<T>& arrays, int variables, const T* gradient, int64_t count) {
  if constexpr (std::is_same_v<T, Widened<T>>) {
    loop(factors, arrays, gradient, count);
  } else {
    constexpr int64_t kTile = 256;
    float wide[4][kTile];
    for (int64_t begin = 0; begin < count; begin += kTile) {
      const int64_t length = std::min(kTile, count - begin);
      for (int64_t i = 0; i < length; ++i) {
        wide[3][i] = static_cast<float>(gradient[begin + i]);
        for (int k = 0; k < variables; ++k) wide[k][i] = static_cast<float>(arrays[k][begin + i]);
      }
      loop(factors, {wide[0], wide[1], wide[2]}, wide[3], length);
      for (int k = 0; k < variables; ++k) {
        for (int64_t i = 0; i < length; ++i) arrays[k][begin + i] = T(wide[k][i]);
      }
    }
  }
}

absl::StatusOr<KernelPtr> PrepareStep(PrepareContext& context) {
  const Layout layout = LayoutOf(context.op());
  const Shape& shape = context.shape(layout.gradient);
  const int64_t size = shape.num_elements();
  const bool nesterov = context.attr<bool>("use_nesterov");
  return Visit<kFloatingTypes>(context.dtype(layout.gradient), [&]<typename T>() {
    const auto run = [=, loop = ActiveStepLoop<Widened<T>>()](const RunArgs& args) {
      const auto factors = ReadFactors<T>(args, layout.rule, nesterov);
      const auto change = [&](const StepArrays<void>& elements) {
        args.parallel.ForRanges(size, layout.nanos_per_element, [&](int64_t from, int64_t to, int) {
          StepArrays<T> arrays = {};
          for (int k = 0; k < layout.variables; ++k)
            arrays[k] = static_cast<T*>(elements[k]) + from;
          RunLoop<T>(loop, factors, arrays, layout.variables, args.in<T>(layout.gradient) + from,
                     to - from);
        });
      };
      return JointUpdate(kDTypeOf<T>, shape, change).Run(args, layout.variables);
    };
    return MakeKernel({.nanos = layout.nanos_per_element * static_cast<double>(size)}, run);
  });
}

constexpr OpDef Step(std::string_view name, std::string_view inputs) {
  return {.name = name,
          .inputs = inputs,
          .attrs = "T: floating, use_locking: bool = false, use_nesterov: bool = false",
          .traits = kEffect,
          .infer = InferStep,
          .prepare = PrepareStep};
}

}  // namespace

constinit const OpDef kResourceApplyAdam =
    Step("ResourceApplyAdam",
         "var: resource, m: resource, v: resource, beta1_power: T, beta2_power: T, lr: T, "
         "beta1: T, beta2: T, epsilon: T, grad: T");

constinit const OpDef kResourceApplyKerasMomentum = Step(
    "ResourceApplyKerasMomentum", "var: resource, accum: resource, lr: T, grad: T, momentum: T");

OpList OptimizerOps() {
  static constexpr const OpDef* kOps[] = {&kResourceApplyAdam, &kResourceApplyKerasMomentum};
  return kOps;
}

}  // namespace tracefn::internal
