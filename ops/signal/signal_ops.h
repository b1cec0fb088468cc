// Fourier transforms, the parts of complex numbers, and audio features.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kFFT;
extern const OpDef kFFT2D;
extern const OpDef kFFT3D;
extern const OpDef kIFFT;
extern const OpDef kIFFT2D;
extern const OpDef kIFFT3D;
extern const OpDef kRFFT;
extern const OpDef kRFFT2D;
extern const OpDef kRFFT3D;
extern const OpDef kIRFFT;
extern const OpDef kIRFFT2D;
extern const OpDef kIRFFT3D;

extern const OpDef kAngle;
extern const OpDef kComplex;
extern const OpDef kComplexAbs;
extern const OpDef kConj;
extern const OpDef kImag;
extern const OpDef kReal;

extern const OpDef kAudioSpectrogram;
extern const OpDef kDecodeWav;
extern const OpDef kMfcc;

OpList SignalOps();

}  // namespace tracefn::internal
