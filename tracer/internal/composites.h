// Ragged and sparse tensors in the keys of traces and in the signatures of functions.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tracefn/tracer/composite.h"
#include "tracefn/tracer/internal/trace_key.h"

namespace tracefn::internal {

struct CompositeInfo;

// The dense tensors, ragged tensors and sparse tensors among `parts`, in order, each with its own.
std::vector<KeyParts> LeavesOf(KeyParts parts);
// Of one of those.
TypeSpec SpecOf(KeyParts leaf);

// TypeError, in TensorFlow's words, unless `allowed` covers `given`.
void CheckCast(const TypeSpec& given, const TypeSpec& allowed, std::string_view context,
               SourceLocation location);

// A ragged or sparse input or output of a function.
struct NamedComposite {
  TypeSpec spec;                   // with the name
  std::vector<size_t> components;  // positions among the flat inputs or outputs
};
using Composites = std::vector<NamedComposite>;

// Those among `parts`, whose tensors are called `names`.
Composites CompositesOf(KeyParts parts, std::span<const std::string> names);

// Null if none has that name, or a component at that position.
const NamedComposite* FindComposite(const Composites& composites, std::string_view name);
const NamedComposite* CompositeWith(const Composites& composites, size_t position);

// `flat`, with each composite in place of its components.
std::vector<TypeSpec> Structured(std::span<const TensorSpec> flat, const Composites& composites);

// To and from what a SavedModel says. The spec must not be dense.
CompositeInfo InfoOf(const TypeSpec& spec);
TypeSpec SpecOf(const CompositeInfo& info);

// What a component of a composite output is called: "NAME/0", "NAME/indices".
std::string ComponentName(std::string_view name, TypeSpec::Kind kind, size_t component);

// `symbol`, the placeholder of `part`, which also knows its elements if it is a dense shape.
Tensor WithKnownDenseShape(Tensor symbol, KeyParts parts, const KeyPart& part);

}  // namespace tracefn::internal
