// Complex numbers, and Fourier transforms of any length. Results keep the input's precision.
#pragma once

#include "tracefn/tracer/ops/arguments.h"

namespace tracefn {

// From two float32 or two float64 tensors, which broadcast.
Tensor complex(const Operand& real, const Operand& imag);

namespace math {

// These also take real numbers.
Tensor real(const Operand& input);
Tensor imag(const Operand& input);
Tensor conj(const Operand& x);
Tensor angle(const Operand& input);  // in [-pi, pi]

}  // namespace math

struct RfftOptions {
  // The size of the real signal along each transformed axis. The input is cut or padded with zeros
  // to suit it, and must then have a known rank. By default it suits the input as it is: for an
  // inverse, the last axis has 2 * (bins - 1) numbers.
  OptionalIntList fft_length = none;
};

namespace signal {

// Of complex numbers, over the last one, two or three axes. The inverses divide by the size.
Tensor fft(const Operand& input);
Tensor fft2d(const Operand& input);
Tensor fft3d(const Operand& input);
Tensor ifft(const Operand& input);
Tensor ifft2d(const Operand& input);
Tensor ifft3d(const Operand& input);

// From n real numbers along the last axis to n / 2 + 1 bins, and back.
Tensor rfft(const Operand& input, const RfftOptions& options = {});
Tensor rfft2d(const Operand& input, const RfftOptions& options = {});
Tensor rfft3d(const Operand& input, const RfftOptions& options = {});
Tensor irfft(const Operand& input, const RfftOptions& options = {});
Tensor irfft2d(const Operand& input, const RfftOptions& options = {});
Tensor irfft3d(const Operand& input, const RfftOptions& options = {});

}  // namespace signal
}  // namespace tracefn
