// The elementwise ops that a product or a convolution takes in.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "tracefn/ops/simd/gemm_kernels.h"
#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

void AppendOrigins(const Node& node, NodeSpec& spec);

// The operand that `reader` combines with `value` element by element, if that can neither fail nor
// change the value's shape. `reader` must be a BiasAdd or an op that broadcasts its two inputs.
std::optional<Value> OtherOperand(const Node& reader, Value value);

// The only reader of `value`, if a rule may take it in.
Node* FusibleReader(Value value);

// Gathers the steps of a fused op. Their operands and origins go straight into its spec.
class EpilogueBuilder {
 public:
  EpilogueBuilder(Graph& graph, NodeSpec& spec) : graph_(graph), spec_(spec) {}

  void AddBias(Value bias);

  // Takes in the chain of sums, multiplications and activations that follows `value`, as far as
  // there is room and `fits` accepts their operands' shapes. Returns the chain's result.
  Value TakeChain(Value value, absl::FunctionRef<bool(const Shape&)> fits);

  // Sets the attributes `fused_ops`, which names the ops that the steps stand for, and `alphas`,
  // which has one number for each.
  void SetAttrs() const;

 private:
  Graph& graph_;
  NodeSpec& spec_;
  std::vector<std::string> names_;
  std::vector<float> alphas_;
};

// The steps that those two attributes describe, without their strides.
Epilogue EpilogueOf(const std::vector<std::string>& fused_ops, const std::vector<float>& alphas);

}  // namespace tracefn::internal
