#include "tracefn/ops/signal/signal_ops.h"

namespace tracefn::internal {

OpList SignalOps() {
  static constexpr const OpDef* kOps[] = {&kAngle,   &kAudioSpectrogram,
                                          &kComplex, &kComplexAbs,
                                          &kConj,    &kDecodeWav,
                                          &kFFT,     &kFFT2D,
                                          &kFFT3D,   &kIFFT,
                                          &kIFFT2D,  &kIFFT3D,
                                          &kIRFFT,   &kIRFFT2D,
                                          &kIRFFT3D, &kImag,
                                          &kMfcc,    &kRFFT,
                                          &kRFFT2D,  &kRFFT3D,
                                          &kReal};
  return kOps;
}

}  // namespace tracefn::internal
