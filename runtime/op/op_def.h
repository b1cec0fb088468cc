// The one definition of an op, which serves eager calls, tracing and plans.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "tracefn/runtime/core/status.h"

namespace tracefn::internal {

class InferContext;
class Kernel;
class PrepareContext;
struct Rule;
struct Signature;

using KernelPtr = std::unique_ptr<const Kernel>;

// What passes may ask about an op. With none, its outputs depend on its inputs alone, and it does
// nothing else.
enum OpTrait : uint32_t {
  // It prints, asserts or changes a resource: a function that records it promises to run it, in
  // program order.
  kEffect = 1 << 0,
  // Two runs may differ, so it is neither folded nor merged with its like.
  kStateful = 1 << 1,
  // Output i is input i, unchanged and unchecked.
  kForwardsInputs = 1 << 2,
  // Its outputs only rearrange the inputs that share their type attribute, so it can run on
  // symbols. That is how dimensions pass through Pack or StridedSlice.
  kMovesElements = 1 << 3,
  // Its output shapes depend on the data: its kernel allocates every output by RunArgs::Allocate.
  kSizesOutputs = 1 << 4,
  // Fusion rules may treat it as a function of corresponding elements.
  kElementwise = 1 << 5,
  // Its one output is a new resource. Import runs it once for each `container` and `shared_name`
  // (or node name, which it passes as the `shared_name`) of a model, and the handle is a constant.
  kMakesResource = 1 << 6,
};

// constinit const OpDef kSum = {
//     .name = "Sum",
//     .inputs = "input: T, reduction_indices: known Tidx",
//     .outputs = "output: T",
//     .attrs = "keep_dims: bool = false, T: number, Tidx: index = int32",
//     .infer = InferReduction,
//     .prepare = PrepareSum};
//
// Names, order and defaults are TensorFlow's, since they are written into graphs. An op that only
// rules make has a name that starts with an underscore, and is in no registry.
//
// An argument is `name: type`, where the type is a dtype, a type attribute, a `types` attribute, or
// `N*T` for a list with its length in the attribute N. `known` marks an input whose value `prepare`
// needs, such as an axis or a shape.
//
// An attribute is `name: kind` or `name: kind = default`. The kinds are int, float, bool, bytes,
// shape, tensor and func; the lists ints, floats, strings, shapes, funcs and types; and for a type
// attribute the dtypes that it allows, joined by `|`: dtype names, floating, signed, unsigned,
// integer, index, real, complex, number or any (which leaves out resource and variant). Defaults
// look like 3, 0.5, true, 'text', int32, [] and [1 2]; a shape's is ? (unknown rank).
struct OpDef {
  std::string_view name;
  std::string_view inputs = {};
  std::string_view outputs = {};
  std::string_view attrs = {};
  uint32_t traits = 0;

  // Checks attributes, shapes and known inputs, and sets the output shapes. Counts, kinds and
  // dtypes are already checked. Any part of any shape or value may be unknown, except just before
  // `prepare`: then the result must be static too, but for an op that sizes its outputs.
  absl::Status (*infer)(InferContext&) = nullptr;

  // Picks the algorithm, once per input shapes. `infer` has passed. Not called if the op has
  // outputs, all are empty, and it has no effect.
  absl::StatusOr<KernelPtr> (*prepare)(PrepareContext&) = nullptr;

  // The rewrites that start from a node of this op.
  std::span<const Rule* const> rules = {};

  // Backs signature(); leave it alone.
  mutable std::atomic<const Signature*> parsed = nullptr;

  bool Has(uint32_t any_of_traits) const { return (traits & any_of_traits) != 0; }
  // The three strings above, parsed on first use.
  const Signature& signature() const;
};

// What a family of ops gives the registry.
using OpList = std::span<const OpDef* const>;

}  // namespace tracefn::internal
