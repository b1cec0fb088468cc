// How ragged and sparse tensors pass in and out of functions: as the dense tensors that they are
// made of, in the order of TypeSpec::component_specs(). None of this is for users.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>
#include <vector>

#include "tracefn/tracer/key_token.h"
#include "tracefn/tracer/ragged/ragged_tensor.h"
#include "tracefn/tracer/sparse/sparse_tensor.h"
#include "tracefn/tracer/type_spec.h"

namespace tracefn::internal {

template <typename T>
concept CompositeType = RaggedLike<T> || std::same_as<T, SparseTensor>;

// One that is dense, or has no value, gives the token of a tensor.
void FlattenComposite(const MaybeRagged& value, KeyTokens& tokens);
void FlattenComposite(const SparseTensor& value, KeyTokens& tokens);
void FlattenComposite(const TypeSpec& spec, KeyTokens& tokens);

// `spec` itself. TypeError unless it is of that kind.
const TypeSpec& RequireKind(const TypeSpec& spec, TypeSpec::Kind kind);

template <CompositeType T, typename Given>
void FlattenAs(const Given& given, KeyTokens& tokens) {
  if constexpr (std::derived_from<Given, TypeSpec> && !std::same_as<T, MaybeRagged>) {
    RequireKind(given, RaggedLike<T> ? TypeSpec::Kind::kRagged : TypeSpec::Kind::kSparse);
  }
  FlattenComposite(given, tokens);
}

// The value of a spec that has these components. TypeError if it is of the other kind.
MaybeRagged RaggedFromComponents(const TypeSpec& spec, std::vector<Tensor> components);
SparseTensor SparseFromComponents(const TypeSpec& spec, std::vector<Tensor> components);

// A maker of tensors that is given only the values of a composite, which keeps its other parts. If
// it makes no tensor, the composite has no value.
template <typename F>
struct OnValues : F {};
template <typename F>
OnValues(F) -> OnValues<F>;

template <typename F>
inline constexpr bool kIsOnValues = false;
template <typename F>
inline constexpr bool kIsOnValues<OnValues<F>> = true;

// A T like `given`, with make_tensor(component) for each of its components.
template <CompositeType T, typename Given, typename F>
T RebuildComposite(const Given& given, F& make_tensor) {
  constexpr bool kKeepsRest = kIsOnValues<std::remove_const_t<F>>;
  if constexpr (std::derived_from<Given, TypeSpec>) {
    std::vector<Tensor> components;
    for (const TensorSpec& spec : given.component_specs()) components.push_back(make_tensor(spec));
    if constexpr (RaggedLike<T>) {
      return RaggedFromComponents(given, std::move(components));
    } else {
      return SparseFromComponents(given, std::move(components));
    }
  } else if constexpr (RaggedLike<T>) {
    Tensor values = make_tensor(RaggedAccess::flat_values(given));
    if (kKeepsRest && !values.has_value()) return {};
    std::vector<Partition> partitions = RaggedAccess::partitions(given);
    if constexpr (!kKeepsRest) {
      for (Partition& rows : partitions) rows.splits = make_tensor(std::as_const(rows.splits));
    }
    return RaggedAccess::Make(std::move(values), std::move(partitions));
  } else {
    const bool keeps_rest = kKeepsRest || !given.has_value();
    Tensor indices = keeps_rest ? given.indices() : make_tensor(SparseAccess::indices(given));
    Tensor values = make_tensor(SparseAccess::values(given));
    if (keeps_rest && !values.has_value()) return {};
    return SparseAccess::Make(
        std::move(indices), std::move(values),
        keeps_rest ? given.dense_shape() : make_tensor(SparseAccess::dense_shape(given)));
  }
}

}  // namespace tracefn::internal
