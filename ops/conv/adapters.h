// Convolvers that hand the work to others, in another form.
#pragma once

#include "tracefn/ops/conv/convolver.h"

namespace tracefn::internal {

// The transpose of `forward`: it reads what that writes, and writes what that reads. The epilogue
// and the filter's scale are for the result, and must be the same for all pixels.
ConvolverPtr MakeTransposedConvolver(const ConvProblem& forward, const FilterSource& filter,
                                     int threads);

// A batch of images, of any number of spatial axes.
struct ImageSizes {
  int64_t batch = 1;
  int64_t pixels = 1;  // of one image
  int64_t channels = 1;

  int64_t size() const { return batch * pixels * channels; }
};

// `inner` for images whose channels come first.
ConvolverPtr WithChannelsFirst(ConvolverPtr inner, DType dtype, ImageSizes input,
                               ImageSizes output);

// A float32 `inner` for operands of a 16-bit float type.
ConvolverPtr WithNarrowFloats(ConvolverPtr inner, DType dtype, int64_t input_size,
                              int64_t filter_size, int64_t output_size);

}  // namespace tracefn::internal
