// Conditionals and loops that depend on tensors. Eagerly they call their callables as `if` and
// `while` would. In a trace they call each once, and record a node that decides in every call.
//
// Results and loop variables are what a tf::function may return: tensors, TensorArrays, and
// structures of them, in which numbers and strings become tensors. A callable may use any tensor or
// variable of the code around it. A tensor that it makes may leave it only as its result: any other
// use is an InaccessibleTensorError.
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <tuple>
#include <vector>

#include "tracefn/tracer/nest.h"
#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

struct WhileLoopOptions {
  // The shape that each tensor among the loop variables keeps, in order. A TensorArray takes a
  // place, which is ignored. By default each keeps the shape with which it enters.
  std::vector<TensorShape> shape_invariants = {};
  // An integer scalar. The loop ends after so many turns, without an error.
  OptionalOperand maximum_iterations = none;
};

struct ScanOptions {
  bool reverse = false;  // starts at the last row; results stay in the order of the rows
};

namespace internal {

Nest Cond(const Operand& pred, const NestFunction& true_fn, const NestFunction& false_fn);
Nest SwitchCase(const Operand& branch_index, std::span<const NestFunction> branches);
// Both are given the loop variables, and the condition returns a Tensor.
Nest WhileLoop(const NestFunction& condition, const NestFunction& body, const Nest& variables,
               const WhileLoopOptions& options, SourceLocation location);
// `fn` is given a row.
Nest MapFn(const NestFunction& fn, const Nest& elems, SourceLocation location);
// `fn` is given the accumulator and a row.
Nest Scan(const NestFunction& fn, const Nest& elems, const std::optional<Nest>& initializer,
          const ScanOptions& options, SourceLocation location);

template <typename F, typename... Arguments>
using ResultOf = ResultFor<std::invoke_result_t<F&, Arguments...>>;

// Refers to `f`, which is given a copy of each argument.
template <typename R, typename... Arguments, typename F>
NestFunction Erased(F& f) {
  return [&f]([[maybe_unused]] std::span<const Nest> arguments) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return InvokeToNest<R>(f, Arguments(arguments[I].template get<Arguments>())...);
    }(std::index_sequence_for<Arguments...>());
  };
}

// The same for one argument, whose members are passed one by one if it is a tuple or a pair.
template <typename R, typename Variables, typename F>
NestFunction ErasedSpreading(F& f) {
  if constexpr (TupleType<Variables>) {
    return [&f](std::span<const Nest> arguments) {
      return std::apply(
          [&]<typename... T>(const T&... members) { return InvokeToNest<R>(f, T(members)...); },
          arguments[0].get<Variables>());
    };
  } else {
    return Erased<R, Variables>(f);
  }
}

}  // namespace internal

// The result of true_fn() if `pred`, a bool tensor of one element, is true, else that of
// false_fn(). Only the branch that is taken runs, with its effects.
//
// In a trace the two must give the same structure and dtypes, or it is a TypeError. A dimension in
// which they differ is open in the result.
template <std::invocable TrueFn, std::invocable FalseFn>
internal::ResultOf<TrueFn> cond(const Operand& pred, TrueFn true_fn, FalseFn false_fn) {
  using R = internal::ResultOf<TrueFn>;
  static_assert(std::is_void_v<R> == std::is_void_v<internal::ResultOf<FalseFn>>,
                "both branches must return a value, or neither");
  return internal::FromNest<R>(
      internal::Cond(pred, internal::Erased<R>(true_fn), internal::Erased<R>(false_fn)));
}

// The same with an int32 scalar that picks a branch. The last one is also the default, which runs
// for any index that is out of range.
template <std::invocable First, std::invocable... Others>
internal::ResultOf<First> switch_case(const Operand& branch_index, First first, Others... others) {
  using R = internal::ResultOf<First>;
  static_assert(((std::is_void_v<R> == std::is_void_v<internal::ResultOf<Others>>) && ...),
                "all branches must return a value, or none");
  const internal::NestFunction branches[] = {internal::Erased<R>(first),
                                             internal::Erased<R>(others)...};
  return internal::FromNest<R>(internal::SwitchCase(branch_index, branches));
}
template <std::invocable F = std::function<Tensor()>>
internal::ResultOf<F> switch_case(const Operand& branch_index, std::vector<F> branch_fns) {
  using R = internal::ResultOf<F>;
  std::vector<internal::NestFunction> branches;
  branches.reserve(branch_fns.size());
  for (F& branch : branch_fns) branches.push_back(internal::Erased<R>(branch));
  return internal::FromNest<R>(internal::SwitchCase(branch_index, branches));
}

// While cond(variables) is true, variables = body(variables). The members of a tuple or a pair are
// passed one by one. The variables keep their structure (ValueError) and dtypes (TypeError), and in
// a trace their shapes (ValueError).
template <typename Cond, typename Body, typename Variables>
internal::ResultFor<Variables> while_loop(Cond cond, Body body, const Variables& loop_vars,
                                          const WhileLoopOptions& options = {},
                                          SourceLocation location = SourceLocation::Here()) {
  using R = internal::ResultFor<Variables>;
  return internal::FromNest<R>(internal::WhileLoop(internal::ErasedSpreading<Tensor, R>(cond),
                                                   internal::ErasedSpreading<R, R>(body),
                                                   internal::ToNest(loop_vars), options, location));
}
// A loop that has only effects, such as assignments.
template <std::invocable Cond, std::invocable Body>
void while_loop(Cond cond, Body body, const WhileLoopOptions& options = {},
                SourceLocation location = SourceLocation::Here()) {
  internal::WhileLoop(internal::Erased<Tensor>(cond), internal::Erased<void>(body),
                      internal::Nest::Of(none), options, location);
}

// Stacks fn(row) for each row of `elems`, a tensor or a structure of tensors with equally many
// rows. The result has the structure and dtypes of what `fn` returns, whose shapes must not change
// from row to row. Where there is no row, `fn` is traced to find them, even eagerly.
template <typename Fn, typename Elems>
auto map_fn(Fn fn, const Elems& elems, SourceLocation location = SourceLocation::Here()) {
  using Row = internal::ResultFor<Elems>;
  using R = internal::ResultOf<Fn, Row>;
  return internal::FromNest<R>(
      internal::MapFn(internal::Erased<R, Row>(fn), internal::ToNest(elems), location));
}

// Stacks each accumulator = fn(accumulator, row). The accumulator keeps the structure, dtypes and
// shapes of `initializer`.
template <typename Fn, typename Elems, typename Accumulator>
internal::ResultFor<Accumulator> scan(Fn fn, const Elems& elems, const Accumulator& initializer,
                                      const ScanOptions& options = {},
                                      SourceLocation location = SourceLocation::Here()) {
  using R = internal::ResultFor<Accumulator>;
  return internal::FromNest<R>(
      internal::Scan(internal::Erased<R, R, internal::ResultFor<Elems>>(fn),
                     internal::ToNest(elems), internal::ToNest(initializer), options, location));
}
// Without an initializer the first row, which must be there, is the first accumulator.
template <typename Fn, typename Elems>
internal::ResultFor<Elems> scan(Fn fn, const Elems& elems, const ScanOptions& options = {},
                                SourceLocation location = SourceLocation::Here()) {
  using R = internal::ResultFor<Elems>;
  return internal::FromNest<R>(internal::Scan(internal::Erased<R, R, R>(fn),
                                              internal::ToNest(elems), {}, options, location));
}

}  // namespace tracefn
