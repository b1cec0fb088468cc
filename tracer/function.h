// tf::function: runs a callable as a graph, which it traces once for each kind of arguments.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tracefn/tracer/concrete_function.h"
#include "tracefn/tracer/structure.h"

namespace tracefn {

struct FunctionOptions {
  std::string name = "function";
  // The parameters' names, for placeholders and messages. Those left out are args_0, args_1...
  std::vector<std::string> args = {};
  // One spec for each dense, ragged or sparse tensor among the arguments, in order. They then cause
  // no retrace: one that does not fit is a TypeError, and plain data gets the spec's dtype.
  TypeSpecs input_signature = {};
  // A new trace leaves open the dimensions in which it differs from earlier ones.
  bool reduce_retracing = false;
  // Past this many, the trace that has been unused for longest is dropped.
  int max_traces = 1024;
  // The most that a call may use, the caller's included. 0 means config::num_threads().
  int threads = 0;
  // Results equal those of eager calls bit for bit, at some cost in speed.
  bool exact = false;
};

// An argument in which a new trace differs from the nearest earlier one.
struct RetraceReason {
  int64_t trace = 0;  // counted from 1, so 2 for the first retrace
  std::string argument = {};
  std::string old_key = {};
  std::string new_key = {};

  bool operator==(const RetraceReason& other) const = default;
};

// "trace 2: x was float32 Tensor, shape=(1, 2) and is float32 Tensor, shape=(3, 2)".
std::string to_string(const RetraceReason& reason);
std::ostream& operator<<(std::ostream& stream, const RetraceReason& reason);

namespace internal {

class FunctionState;

// One call, as the code that does not know its types sees it.
class Invocation {
 public:
  // Runs the body with `tensors` in place of those among the arguments. Returns its result, and the
  // tokens of that in `result`.
  virtual std::shared_ptr<const void> RunBody(std::span<Tensor> tensors, KeyTokens& result) = 0;
  // Makes the call's result from one that RunBody returned, with `tensors` in place of its own.
  virtual void SetResult(const void* pattern, std::span<Tensor> tensors) = 0;

  KeyTokens arguments;
  SourceLocation location;

 protected:
  ~Invocation() = default;
};

// A call that has not run, for tf::compare. Its two functions treat nested functions alike.
struct InspectedCall {
  std::shared_ptr<const Concrete> trace;  // the one that it would run
  std::span<const Tensor> inputs;
  std::function<std::vector<Tensor>()> run_eagerly;
  std::function<std::shared_ptr<const Concrete>()> retrace;  // which leaves the caches alone
};
using Inspector = std::function<void(const InspectedCall&)>;

struct FunctionAccess {
  static void Inspect(const auto& function, const Inspector& inspector, const auto&... arguments) {
    function.InspectCall(inspector, arguments...);
  }
};

// Hands out tensors in turn, but none for a leaf that has no value.
struct TensorQueue {
  Tensor operator()(const auto& leaf) {
    return TensorToken(leaf).type == &kTokenType<Tensor> ? Tensor() : std::move(*next++);
  }
  Tensor* next;
};

template <typename Signature, typename Body, typename... Given>
class TypedInvocation;

template <typename R, typename... Parameters, typename Body, typename... Given>
class TypedInvocation<R(Parameters...), Body, Given...> final : public Invocation {
 public:
  explicit TypedInvocation(Body& body, const Given&... given) : body_(body), given_(given...) {
    (Flatten<Parameters>(given, arguments), ...);
    (NoteLocation(given), ...);
  }

  std::shared_ptr<const void> RunBody(std::span<Tensor> tensors, KeyTokens& tokens) override {
    [[maybe_unused]] TensorQueue queue{tensors.data()};
    auto rebuilt = std::apply(
        [&](const Given&... given) {
          return std::tuple<Parameters...>{Rebuild<Parameters>(given, queue)...};
        },
        given_);
    std::shared_ptr<const Stored> result;
    if constexpr (std::is_void_v<R>) {
      std::apply(body_, std::move(rebuilt));
      result = std::make_shared<Stored>();
    } else {
      result = std::make_shared<Stored>(std::apply(body_, std::move(rebuilt)));
    }
    Flatten<Stored>(*result, tokens);
    return result;
  }

  void SetResult(const void* pattern, std::span<Tensor> tensors) override {
    TensorQueue queue{tensors.data()};
    result_.emplace(Rebuild<Stored>(*static_cast<const Stored*>(pattern), queue));
  }

  R TakeResult() { return static_cast<R>(std::get<0>(*std::move(result_))); }

 private:
  using Stored = std::conditional_t<std::is_void_v<R>, NoneType, R>;

  void NoteLocation(const TensorArgument& argument) { location = argument.location(); }
  void NoteLocation(const auto&) {}

  Body& body_;
  std::tuple<const Given&...> given_;
  std::optional<std::tuple<Stored>> result_;  // an optional cannot hold std::nullopt itself
};

// The type in which a call keeps the argument for a parameter that is declared as a T.
template <typename T, typename Plain = std::remove_cvref_t<T>>
using Held = std::conditional_t<
    ModuleType<Plain>,
    ModuleArgument<std::conditional_t<std::same_as<T, Plain&>, Plain, const Plain>>, Plain>;

// The argument as the body takes it.
template <typename T>
decltype(auto) Unheld(T&& held) {
  if constexpr (kIsA<T, ModuleArgument>) {
    return *held.module;
  } else {
    return std::forward<T>(held);
  }
}
template <typename T>
using Passed = decltype(Unheld(std::declval<T>()));

// Tells the present trace that its callable may change itself, and so cannot be run again.
void NoteMutableCallable();

// Calls `body`, and converts what it returns to an R.
template <typename R, typename Body, typename... Arguments>
R InvokeAs(Body& body, Arguments&&... arguments) {
  if constexpr (!std::is_invocable_v<const Body&, Arguments...>) NoteMutableCallable();
  if constexpr (std::is_void_v<R> ||
                std::is_convertible_v<std::invoke_result_t<Body&, Arguments...>, R>) {
    return static_cast<R>(std::invoke(body, std::forward<Arguments>(arguments)...));
  } else {
    const auto to_tensor = []<typename Leaf>(const Leaf& leaf) -> Tensor {
      if constexpr (std::convertible_to<const Leaf&, Tensor>) {
        return leaf;
      } else {
        return constant(Operand(leaf, {}));
      }
    };
    return Rebuild<R>(std::invoke(body, std::forward<Arguments>(arguments)...), to_tensor);
  }
}

// How a call receives the argument for a parameter of type T.
template <typename T>
using Received =
    std::conditional_t<std::same_as<T, Tensor>, TensorArgument,
                       std::conditional_t<std::same_as<T, std::string>, std::string_view, T>>;

// What get_concrete_function takes for a parameter of type T: also specs in place of tensors.
template <typename Given, typename T>
concept Describes =
    std::same_as<ParameterFor<Given>, T> || std::convertible_to<const Given&, Received<T>> ||
    (CompositeType<T> && std::derived_from<Given, TypeSpec>);

template <typename T, typename Given>
decltype(auto) Receive(const Given& given) {
  if constexpr (std::same_as<ParameterFor<Given>, T> || std::derived_from<Given, TypeSpec>) {
    return given;
  } else if constexpr (std::same_as<T, Tensor>) {
    return TensorArgument(given, {});
  } else {
    return static_cast<Received<T>>(given);
  }
}

// What stands for a parameter of type T, out of an input signature.
template <typename T>
const auto& SpecFor(const TypeSpec& spec) {
  if constexpr (CompositeType<T>) {
    return spec;
  } else {
    return RequireKind(spec, TypeSpec::Kind::kDense).component_specs()[0];
  }
}

template <typename Signature>
inline constexpr bool kIsTraceableSignature = false;
template <typename R, typename... Parameters>
inline constexpr bool kIsTraceableSignature<R(Parameters...)> =
    (std::is_void_v<R> || Traceable<R>) && (Traceable<Held<Parameters>> && ...);

template <typename T, typename Plain = std::remove_cvref_t<T>>
using Declared = std::conditional_t<std::same_as<Plain, TensorArgument>, Tensor,
                                    std::conditional_t<ModuleType<Plain>, T, Plain>>;
template <typename R, typename... Parameters>
auto DeclaredSignature(const std::function<R(Parameters...)>&)
    -> ResultFor<R> (*)(Declared<Parameters>...);

// A callable with one set of parameter types, none of them `auto`.
template <typename F>
concept HasSignature = requires(F f) { std::function(std::move(f)); };
template <HasSignature F>
using SignatureOf =
    std::remove_pointer_t<decltype(DeclaredSignature(std::function(std::declval<F>())))>;

// What all functions have, whatever their types.
class FunctionBase {
 public:
  bool has_value() const noexcept { return state_ != nullptr; }

  // How many traces have succeeded, those since dropped included.
  int64_t trace_count() const;
  // The cached traces, oldest first.
  std::string pretty_printed_concrete_signatures() const;
  // Oldest first. Only the last thousand are kept.
  std::vector<RetraceReason> retrace_reasons() const;

 protected:
  FunctionBase() = default;
  FunctionBase(FunctionOptions options, SourceLocation location);

  template <typename Signature, typename Body, typename... Given>
  auto CallAs(Body& body, const Given&... given) const {
    TypedInvocation<Signature, Body, Given...> invocation(body, given...);
    Call(invocation);
    return invocation.TakeResult();
  }
  template <typename Signature, typename Body, typename... Given>
  ConcreteFunction TraceAs(Body& body, const Given&... given) const {
    TypedInvocation<Signature, Body, Given...> invocation(body, given...);
    return GetConcrete(invocation);
  }
  template <typename Signature, typename Body, typename... Given>
  void InspectAs(const Inspector& inspector, Body& body, const Given&... given) const {
    TypedInvocation<Signature, Body, Given...> invocation(body, given...);
    Inspect(invocation, inspector);
  }
  // TypeError unless there is one of `size` specs.
  const TypeSpecs& InputSignature(size_t size) const;

 private:
  FunctionState& state() const;
  void Call(Invocation& invocation) const;
  ConcreteFunction GetConcrete(Invocation& invocation) const;
  void Inspect(Invocation& invocation, const Inspector& inspector) const;

  std::shared_ptr<FunctionState> state_;
};

}  // namespace internal

template <typename Signature>
class Function;

// What tf::function returns. Copies share the callable and its traces. Safe to call from several
// threads; the callable runs on one at a time, unless functions run eagerly.
template <typename R, typename... Parameters>
class Function<R(Parameters...)> : public internal::FunctionBase {
  using Signature = R(internal::Held<Parameters>...);
  static_assert(internal::kIsTraceableSignature<Signature>,
                "a function takes and returns tensors, values, and structures of them");

 public:
  Function() = default;  // no function: anything but has_value() throws ValueError

  template <typename F>
    requires std::invocable<F&, internal::Passed<internal::Held<Parameters>>...>
  explicit Function(F f, FunctionOptions options = {},
                    SourceLocation location = SourceLocation::Here())
      : FunctionBase(std::move(options), location),
        body_([shared =
                   std::make_shared<F>(std::move(f))](internal::Held<Parameters>&&... arguments) {
          return internal::InvokeAs<R>(*shared, internal::Unheld(std::move(arguments))...);
        }) {}

  // Runs the graph that was traced for such arguments, tracing it first if there is none. A failed
  // trace caches nothing. Results own their memory.
  R operator()(const internal::Received<internal::Held<Parameters>>&... arguments) const {
    return CallAs<Signature>(body_, arguments...);
  }

  // The trace that a call would run. A spec may stand for any tensor of its kind.
  template <typename... Given>
    requires(sizeof...(Given) == sizeof...(Parameters) &&
             (internal::Describes<Given, internal::Held<Parameters>> && ...))
  ConcreteFunction get_concrete_function(const Given&... arguments) const {
    return TraceAs<Signature>(body_, internal::Receive<internal::Held<Parameters>>(arguments)...);
  }
  // The trace for the input_signature.
  ConcreteFunction get_concrete_function() const
    requires(sizeof...(Parameters) > 0 && ((std::same_as<internal::Held<Parameters>, Tensor> ||
                                            internal::CompositeType<internal::Held<Parameters>>) &&
                                           ...))
  {
    const TypeSpecs& specs = InputSignature(sizeof...(Parameters));
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return this->template TraceAs<Signature>(
          body_, internal::SpecFor<internal::Held<Parameters>>(specs[I])...);
    }(std::index_sequence_for<Parameters...>());
  }

 private:
  friend struct internal::FunctionAccess;

  void InspectCall(const internal::Inspector& inspector,
                   const internal::Received<internal::Held<Parameters>>&... arguments) const {
    InspectAs<Signature>(inspector, body_, arguments...);
  }

  std::function<Signature> body_;
};

// The same for a callable with an `auto` parameter: each argument's own type decides its key.
template <typename F>
class GenericFunction : public internal::FunctionBase {
  template <typename... Given>
  using Result = internal::ResultFor<
      std::invoke_result_t<F&, internal::Passed<internal::ParameterFor<Given>>...>>;
  template <typename... Given>
  using Signature = Result<Given...>(internal::ParameterFor<Given>...);

 public:
  explicit GenericFunction(F f, FunctionOptions options = {},
                           SourceLocation location = SourceLocation::Here())
      : FunctionBase(std::move(options), location), body_(std::make_shared<F>(std::move(f))) {}

  template <typename... Given>
    requires internal::kIsTraceableSignature<Signature<Given...>>
  Result<Given...> operator()(const Given&... arguments) const {
    const auto body = BodyReturning<Result<Given...>>();
    return CallAs<Signature<Given...>>(body, arguments...);
  }

  template <typename... Given>
    requires internal::kIsTraceableSignature<Signature<Given...>>
  ConcreteFunction get_concrete_function(const Given&... arguments) const {
    const auto body = BodyReturning<Result<Given...>>();
    return TraceAs<Signature<Given...>>(body, arguments...);
  }

 private:
  friend struct internal::FunctionAccess;

  template <typename... Given>
  void InspectCall(const internal::Inspector& inspector, const Given&... arguments) const {
    const auto body = BodyReturning<Result<Given...>>();
    InspectAs<Signature<Given...>>(inspector, body, arguments...);
  }

  template <typename R>
  auto BodyReturning() const {
    return [this](auto... arguments) {
      return internal::InvokeAs<R>(*body_, internal::Unheld(std::move(arguments))...);
    };
  }

  std::shared_ptr<F> body_;
};

// The declared parameter types decide the cache key: a Tensor's is its dtype and shape, a
// Variable's also which arguments are the same, a Module's its identity, a structure's its form and
// members, and any other type's its value. Pointers and spans do not compile.
//
// What `f` captures is frozen when it is traced: only arguments and variables change from call to
// call.
template <internal::HasSignature F>
  requires(!std::is_function_v<F> && internal::kIsTraceableSignature<internal::SignatureOf<F>> &&
           std::constructible_from<Function<internal::SignatureOf<F>>, F>)
Function<internal::SignatureOf<F>> function(F f, FunctionOptions options = {},
                                            SourceLocation location = SourceLocation::Here()) {
  return Function<internal::SignatureOf<F>>(std::move(f), std::move(options), location);
}

template <typename F>
  requires(std::is_class_v<F> && !internal::HasSignature<F>)
GenericFunction<F> function(F f, FunctionOptions options = {},
                            SourceLocation location = SourceLocation::Here()) {
  return GenericFunction<F>(std::move(f), std::move(options), location);
}

// With the parameter and result types given: tf::function<tf::Tensor(tf::Tensor, int)>(f).
template <typename Signature, typename F>
  requires internal::kIsTraceableSignature<Signature>
Function<Signature> function(F f, FunctionOptions options = {},
                             SourceLocation location = SourceLocation::Here()) {
  return Function<Signature>(std::move(f), std::move(options), location);
}

}  // namespace tracefn

template <>
struct fmt::formatter<tracefn::RetraceReason> : tracefn::internal::FormatsAsString {};
