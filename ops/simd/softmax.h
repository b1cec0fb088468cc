// Softmax along the rows of a dense float32 matrix.
#pragma once

#include <cstdint>

namespace tracefn::internal {

// `length` is positive, and `out` may be `in`. A row's result does not depend on the other rows. A
// logit of -inf gets the probability 0. A row that holds NaN or +inf, or only -inf, is all NaN.
using SoftmaxRows = void (*)(const float* in, int64_t rows, int64_t length, float* out);

// Each picks the loop that suits rows of `length`, which then takes only those.
SoftmaxRows ChooseSoftmax(int64_t length);
SoftmaxRows ChooseLogSoftmax(int64_t length);

}  // namespace tracefn::internal
