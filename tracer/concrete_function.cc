#include "tracefn/tracer/concrete_function.h"

#include <algorithm>
#include <forward_list>

#include "tracefn/runtime/state/variable.h"
#include "tracefn/tracer/internal/apply.h"
#include "tracefn/tracer/internal/concrete.h"
#include "tracefn/tracer/internal/key_text.h"
#include "tracefn/tracer/internal/literals.h"
#include "tracefn/tracer/internal/names.h"
#include "tracefn/tracer/internal/out_of_memory.h"
#include "tracefn/tracer/internal/variables.h"

namespace tracefn {
namespace internal {
namespace {

// Gathers the tensors of one call, input by input.
class Binder {
 public:
  explicit Binder(const Concrete& concrete)
      : concrete_(concrete), inputs_(concrete.inputs().size()) {}

  // A tensor or an operand must outlive the binder.
  void Bind(size_t input, const Tensor& tensor) {
    if (inputs_[input] != nullptr) Fail(fmt::format("got input '{}' twice", InputName(input)));
    concrete_.CheckInput(input, tensor, location_);
    inputs_[input] = &tensor;
  }

  void Bind(size_t input, const AnyArgument& argument) {
    Bind(input, argument.tensor != nullptr ? *argument.tensor
                                           : Converted(input, argument.as_operand(argument.value)));
  }

  void BindByName(std::span<const ConcreteFunction::NamedInput> inputs) {
    const auto is_given = [&](size_t input) {
      return std::ranges::count(inputs, InputName(input), &ConcreteFunction::NamedInput::name) > 0;
    };
    for (const auto& [name, value] : inputs) {
      location_ = value.operand.location();
      const NamedComposite* whole = FindComposite(concrete_.composite_inputs(), name);
      if (value.ragged.is_ragged()) {
        BindWhole(whole, name, AnyArgument(value.ragged));
      } else if (value.sparse.has_value()) {
        BindWhole(whole, name, AnyArgument(value.sparse));
      } else if (whole != nullptr && !is_given(whole->components.back())) {
        BindDense(*whole, value.operand);
      } else {
        const size_t input = InputNamed(name);
        Bind(input, Converted(input, value.operand));
      }
    }
  }

  // One argument for each dense, ragged or sparse input. False if there are not that many.
  bool BindWholes(std::span<const AnyArgument> arguments) {
    const Composites& composites = concrete_.composite_inputs();
    size_t wholes = inputs_.size();
    for (const NamedComposite& whole : composites) wholes -= whole.components.size() - 1;
    const auto is_leaf = [](const AnyArgument& argument) {
      return argument.is_composite || argument.as_operand != nullptr;
    };
    if (arguments.size() != wholes || !std::ranges::all_of(arguments, is_leaf)) return false;
    auto argument = arguments.begin();
    for (size_t input = 0; input < inputs_.size(); ++input) {
      const NamedComposite* whole = CompositeWith(composites, input);
      if (whole == nullptr || whole->components[0] == input) BindLeaf(input, *argument++);
    }
    return true;
  }

  size_t InputNamed(std::string_view name) const {
    const std::vector<std::string>& names = concrete_.input_names();
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      Fail(fmt::format("has no input '{}'; its inputs are {}", name, ListNames(names)));
    }
    return found - names.begin();
  }

  void BindInOrder(std::span<const AnyArgument> arguments) {
    const std::vector<KeyParts> parameters = SplitValues(concrete_.arguments().parts());
    const bool has_bound = arguments.size() == parameters.size();
    if (!has_bound && std::ssize(arguments) != std::ranges::count_if(parameters, HasTensors)) {
      FailOnCount(arguments.size());
    }
    auto argument = arguments.begin();
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (has_bound || HasTensors(parameters[i])) BindParameter(i, parameters[i], *argument++);
    }
  }

  Outputs Call() {
    if (std::ranges::count(inputs_, nullptr) > 0) FailOnMissing();
    CheckVariables();
    CheckDenseShapes();
    Tensors results = concrete_.Call(inputs_, location_);
    return MakeOutputs({std::move_iterator(results.begin()), std::move_iterator(results.end())},
                       concrete_.shared_output_names(), concrete_.shared_composite_outputs());
  }

  [[noreturn]] void FailOnCount(size_t given) const {
    Fail(fmt::format("takes {} tensors ({}), but got {} arguments", inputs_.size(),
                     ListNames(concrete_.input_names()), given));
  }

 private:
  [[noreturn]] void FailOnMissing() const {
    std::vector<std::string> missing;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] == nullptr) missing.push_back(InputName(i));
    }
    Fail(fmt::format("is missing its input{} {}", missing.size() > 1 ? "s" : "",
                     ListNames(missing)));
  }

  const Tensor& Converted(size_t input, const Operand& operand) {
    const DType dtype = concrete_.inputs()[input].dtype;
    if (const Input given(operand); given.tensor != nullptr) {
      const bool reads = given.read != nullptr && dtype != DType::kResource;
      return reads ? converted_.emplace_front(*operand.tensor())
                   : converted_.emplace_front(*given.tensor);
    }
    const auto naming_input = [&](const Error& error) {
      return fmt::format("input '{}' of {}: {}", InputName(input), concrete_.name(), error.what());
    };
    try {
      return converted_.emplace_front(
          TensorAccess::Make(ToArray(*operand.literal(), dtype, location_)));
    } catch (const TypeError& error) {
      throw TypeError(naming_input(error));
    } catch (const ValueError& error) {
      throw ValueError(naming_input(error));
    }
  }

  // `input` is the first of the leaf's.
  void BindLeaf(size_t input, const AnyArgument& argument) {
    const NamedComposite* whole = CompositeWith(concrete_.composite_inputs(), input);
    if (argument.is_composite) return BindWhole(whole, InputName(input), argument);
    if (whole != nullptr) return BindDense(*whole, argument.as_operand(argument.value));
    Bind(input, argument);
  }

  void BindWhole(const NamedComposite* whole, std::string_view name, const AnyArgument& argument) {
    KeyTokens tokens;
    argument.flatten(argument.value, tokens);
    const TypeSpec given = SpecOf(TraceKey(tokens.span()).parts());
    if (whole == nullptr) {
      Fail(fmt::format("takes a dense tensor for '{}', but got a {}", InputName(InputNamed(name)),
                       given));
    }
    CheckCast(given, whole->spec, Context(*whole), location_);
    for (size_t i = 0; i < whole->components.size(); ++i) {
      Bind(whole->components[i], TensorOf(tokens.span()[1 + i]));
    }
  }

  // Only nested lists stand for a ragged tensor.
  void BindDense(const NamedComposite& whole, const Operand& operand) {
    const TypeSpec& spec = whole.spec;
    if (operand.literal() == nullptr || spec.ragged_rank() == 0) {
      Fail(fmt::format("takes a {} for '{}', but got a dense tensor", spec, spec.name()));
    }
    const RaggedTensor& rows = from_lists_.emplace_front(ragged::constant(
        *operand.literal(), {spec.dtype(), spec.ragged_rank(), spec.component_specs()[1].dtype()},
        location_));
    BindWhole(&whole, spec.name(), AnyArgument(rows));
  }

  std::string Context(const NamedComposite& whole) const {
    return fmt::format("input '{}' of {}", whole.spec.name(), concrete_.name());
  }

  // A trace takes for granted what it knows of a dense shape, however that is given.
  void CheckDenseShapes() const {
    for (const NamedComposite& whole : concrete_.composite_inputs()) {
      if (whole.spec.kind() != TypeSpec::Kind::kSparse) continue;
      const auto part = [&](size_t i) { return *inputs_[whole.components[i]]; };
      if (part(2).is_symbolic()) continue;
      const SparseTensor given = SparseAccess::Make(part(0), part(1), part(2));
      CheckCast(SparseTensorSpec(given.shape(), given.dtype()), whole.spec, Context(whole),
                location_);
    }
  }

  // Their handles all look alike.
  void CheckVariables() const {
    const KeyParts parts = concrete_.arguments().parts();
    std::vector<const VariableCell*> variables;
    size_t input = 0;
    for (const KeyPart& part : parts) {
      if (!part.token.is_tensor()) continue;
      if (const std::optional<VariableKey> key = VariableKeyAt(parts, part)) {
        const VariableCell* traced = CellOf(TensorAccess::Make(key->described));
        const VariableCell* given = variables.emplace_back(CellOf(*inputs_[input]));
        if (given == nullptr || given->dtype() != traced->dtype() ||
            !Covers(traced->shape(), given->shape())) {
          Fail(fmt::format("needs a {} variable of shape {} for '{}'", traced->dtype(),
                           ToTensorShape(traced->shape()), InputName(input)));
        }
        if (variables[key->first_of_it] != given) {
          Fail(
              fmt::format("was traced with one variable for '{}' and an earlier input, but got two",
                          InputName(input)));
        }
      }
      ++input;
    }
  }

  void BindParameter(size_t position, KeyParts traced, const AnyArgument& argument) {
    if (traced[0].token.is_tensor() && (argument.is_composite || argument.as_operand != nullptr)) {
      return BindLeaf(next_input_++, argument);
    }
    if (traced[0].token.is_composite() &&
        (argument.is_composite || argument.as_operand != nullptr)) {
      BindLeaf(next_input_, argument);
      next_input_ += SpecOf(traced).component_specs().size();
      return;
    }
    KeyTokens tokens;
    if (argument.flatten != nullptr) argument.flatten(argument.value, tokens);
    const TraceKey given(tokens.span());
    const KeyParts bare = given.parts();
    // An optional parameter also takes its value by itself, and std::nullopt.
    if (traced[0].token.kind() == TokenKind::kOptional && !bare.empty() &&
        bare[0].token.kind() != TokenKind::kOptional) {
      if (traced.size() > 1) return BindParameter(position, traced.subspan(1), argument);
      if (bare[0].token.kind() == TokenKind::kNothing) return;
    }
    if (!std::ranges::equal(traced, bare, Alike)) {
      Fail(fmt::format("was traced with {} = {}, but was called with {}",
                       concrete_.parameters()[position], KeyText(traced),
                       bare.empty() ? "a tensor" : KeyText(bare)));
    }
    for (const KeyToken& token : tokens.span()) {
      if (token.kind() == TokenKind::kSpec) Fail("needs tensors, but was called with a TensorSpec");
      if (token.is_tensor()) Bind(next_input_++, TensorOf(token));
    }
  }

  // Here no declared type converts the arguments, so an int must do for a long.
  static bool Alike(const KeyPart& a, const KeyPart& b) {
    if (a.token.kind() != b.token.kind()) return false;
    if (a.token.type == b.token.type) return SameValue(a.token, b.token);
    if (a.token.kind() == TokenKind::kNumber) return KeyText({&a, 1}) == KeyText({&b, 1});
    return a.token.kind() != TokenKind::kObject && a.token.children() == b.token.children();
  }

  const std::string& InputName(size_t input) const { return concrete_.input_names()[input]; }

  [[noreturn]] void Fail(std::string_view what) const {
    throw TypeError(AtLine(fmt::format("{} {}", concrete_.name(), what), location_));
  }

  const Concrete& concrete_;
  absl::InlinedVector<const Tensor*, 8> inputs_;
  std::forward_list<Tensor> converted_;
  std::forward_list<RaggedTensor> from_lists_;
  size_t next_input_ = 0;
  SourceLocation location_;
};

// Whether `arguments` can only be meant as one tensor for each input.
bool AreFlat(std::span<const AnyArgument> arguments, const Concrete& concrete) {
  if (arguments.size() != concrete.inputs().size()) return false;
  const bool is_plain = concrete.arguments().parts().size() == arguments.size();
  return std::ranges::all_of(arguments, [&](const AnyArgument& argument) {
    if (argument.is_composite) return false;
    return argument.is_tensor || (is_plain && argument.as_operand != nullptr);
  });
}

}  // namespace
}  // namespace internal

const internal::Concrete& ConcreteFunction::concrete() const {
  if (!concrete_) throw ValueError("this ConcreteFunction has no value");
  return *concrete_;
}

Outputs ConcreteFunction::Call(std::span<const internal::AnyArgument> arguments) const try {
  internal::Binder binder(concrete());
  if (internal::AreFlat(arguments, concrete())) {
    for (size_t i = 0; i < arguments.size(); ++i) binder.Bind(i, arguments[i]);
  } else if (concrete().result_pattern() != nullptr || !binder.BindWholes(arguments)) {
    binder.BindInOrder(arguments);
  }
  return binder.Call();
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

Outputs ConcreteFunction::operator()(std::initializer_list<NamedInput> inputs) const try {
  internal::Binder binder(concrete());
  binder.BindByName(inputs);
  return binder.Call();
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

Outputs ConcreteFunction::operator()(const std::map<std::string, Tensor>& inputs) const try {
  const internal::KeyParts traced = concrete().arguments().parts();
  if (!traced.empty() && traced[0].token.kind() == internal::TokenKind::kDict) {
    return Call(std::array{internal::AnyArgument(inputs)});  // the map is itself the argument
  }
  internal::Binder binder(concrete());
  for (const auto& [name, tensor] : inputs) binder.Bind(binder.InputNamed(name), tensor);
  return binder.Call();
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

Outputs ConcreteFunction::call_flat(const std::vector<Tensor>& inputs) const try {
  internal::Binder binder(concrete());
  if (inputs.size() != concrete().inputs().size()) binder.FailOnCount(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) binder.Bind(i, inputs[i]);
  return binder.Call();
} catch (const std::bad_alloc& error) {
  internal::ThrowOutOfMemory(error);
}

const std::string& ConcreteFunction::name() const { return concrete().name(); }

std::vector<TensorSpec> ConcreteFunction::inputs() const {
  std::vector<TensorSpec> specs;
  for (const internal::Feed& feed : concrete().inputs()) {
    specs.emplace_back(internal::ToTensorShape(feed.shape), feed.dtype,
                       concrete().input_names()[specs.size()]);
  }
  return specs;
}

std::vector<TensorSpec> ConcreteFunction::outputs() const {
  std::vector<TensorSpec> specs;
  for (const internal::TensorInfo& info : concrete().outputs()) {
    specs.emplace_back(internal::ToTensorShape(info.shape), info.dtype,
                       concrete().output_names()[specs.size()]);
  }
  return specs;
}

std::vector<TypeSpec> ConcreteFunction::structured_inputs() const {
  return internal::Structured(inputs(), concrete().composite_inputs());
}

std::vector<TypeSpec> ConcreteFunction::structured_outputs() const {
  return internal::Structured(outputs(), concrete().composite_outputs());
}

std::string ConcreteFunction::pretty_printed_signature() const {
  return concrete().SignatureText();
}

Graph ConcreteFunction::graph() const { return Graph({concrete_, &concrete().source()}); }

}  // namespace tracefn
