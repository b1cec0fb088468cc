// What the convolution ops and their fused forms share.
#pragma once

#include "tracefn/ops/conv/convolver.h"
#include "tracefn/runtime/op/kernel.h"

namespace tracefn::internal {

struct ConvForm {
  int spatial_rank = 2;
  bool depthwise = false;
  // The inputs are then the output's sizes, the filter and the image.
  bool transposed = false;

  int image_input() const { return transposed ? 2 : 0; }
  int num_inputs() const { return transposed ? 3 : 2; }
};

// In every form.
inline constexpr int kFilterInput = 1;

// For the convolution ops and their gradients.
ConvForm ConvFormOf(const OpDef& op);

absl::Status InferConvolution(InferContext& context, ConvForm form);

struct PreparedConv {
  ConvForm form;
  ConvProblem problem;
  ConvolverPtr convolver;

  // From the op's inputs.
  ConvOperands Operands(const void* const* inputs, void* output) const;
};

// The operands of `epilogue` follow the op's own inputs. It and `scale`, which multiplies the
// filter by output channel, are only for float32 with the channels last. The operands of a
// transposed convolution's epilogue must be the same for all pixels.
absl::StatusOr<PreparedConv> PrepareConvolver(const PrepareContext& context, ConvForm form,
                                              const Epilogue& epilogue = {},
                                              const Array& scale = {});

KernelPtr MakeConvKernel(PreparedConv conv);

}  // namespace tracefn::internal
