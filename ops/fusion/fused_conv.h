// A float32 convolution, with its channels last, and the elementwise ops that follow it.
#pragma once

#include "tracefn/ops/conv/convolution.h"
#include "tracefn/runtime/graph/graph.h"

namespace tracefn::internal {

// Their inputs and attributes are the plain op's, then an operand for each step of the epilogue
// that takes one. An operand has one element, or one for each channel, or if the convolution is not
// transposed, one for each of the output's. `scale` is empty, or multiplies the filter by output
// channel.
extern const OpDef kFusedConv;
extern const OpDef kFusedTransposedConv;

absl::StatusOr<PreparedConv> PrepareFusedConvolver(const PrepareContext& context);

// The node `conv`, which is a plain convolution, as one of those two without steps or scale.
NodeSpec AsFusedConv(const Node& conv);

}  // namespace tracefn::internal
