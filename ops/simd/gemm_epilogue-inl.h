// A product's epilogue on elements that are already stored. Include this after
// <hwy/foreach_target.h> and <hwy/highway.h>: it is compiled once per target.
#if defined(TRACEFN_OPS_SIMD_GEMM_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRACEFN_OPS_SIMD_GEMM_EPILOGUE_INL_H_
#undef TRACEFN_OPS_SIMD_GEMM_EPILOGUE_INL_H_
#else
#define TRACEFN_OPS_SIMD_GEMM_EPILOGUE_INL_H_
#endif

#include <hwy/highway.h>

#include "tracefn/ops/simd/elementwise-inl.h"
#include "tracefn/ops/simd/gemm_kernels.h"
#include "tracefn/ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tracefn::internal::HWY_NAMESPACE::gemm {

using elementwise::Apply;

// The first `count` lanes. Outside AVX-512 a partial move is slow enough to branch around.
template <class D>
HWY_INLINE hn::Vec<D> LoadUpTo(D d, const float* from, size_t count) {
  if (hn::MaxLanes(d) == 1 || (HWY_TARGET != HWY_AVX3 && count == hn::Lanes(d))) {
    return hn::LoadU(d, from);
  }
  return LoadPartial(d, from, count);
}

template <class D>
HWY_INLINE void StoreUpTo(hn::Vec<D> v, D d, float* to, size_t count) {
  if (hn::MaxLanes(d) == 1 || count == hn::Lanes(d)) return hn::StoreU(v, d, to);
  StorePartial(v, d, to, count);
}

// The operand of a step at an element of the output's rectangle.
HWY_INLINE const float* OperandAt(const GemmOutput& output, int step, int64_t i, int64_t j) {
  return (*output.operands)[step] +
         output.epilogue->steps[step].strides.Offset(output.row + i, output.column + j);
}

template <class D>
HWY_INLINE hn::Vec<D> LoadOperand(D d, const GemmOutput& output, int step, int64_t i, int64_t j,
                                  size_t count) {
  const float* operand = OperandAt(output, step, i, j);
  return output.epilogue->steps[step].strides.column == 0 ? hn::Set(d, *operand)
                                                          : LoadUpTo(d, operand, count);
}

// The steps from `first_step` on, for the `count` elements from (i, j) on.
template <class D>
HWY_INLINE hn::Vec<D> ApplySteps(D d, hn::Vec<D> x, const GemmOutput& output, int first_step,
                                 int64_t i, int64_t j, size_t count) {
  for (int step = first_step; step < output.epilogue->size; ++step) {
    switch (output.epilogue->steps[step].op) {
      case EpilogueOp::kAdd:
        x = x + LoadOperand(d, output, step, i, j, count);
        break;
      case EpilogueOp::kMul:
        x = x * LoadOperand(d, output, step, i, j, count);
        break;
      case EpilogueOp::kRelu:
        x = Apply<Operation::kRelu>(d, x);
        break;
      case EpilogueOp::kRelu6:
        x = Apply<Operation::kRelu6>(d, x);
        break;
      case EpilogueOp::kLeakyRelu:
        x = Apply<Operation::kLeakyRelu>(d, x, hn::Set(d, output.epilogue->steps[step].alpha));
        break;
      case EpilogueOp::kTanh:
        x = Apply<Operation::kTanh>(d, x);
        break;
      case EpilogueOp::kSigmoid:
        x = Apply<Operation::kSigmoid>(d, x);
        break;
    }
  }
  return x;
}

// The steps from `first_step` on, in place.
HWY_NOINLINE inline void FinishFrom(int first_step, const GemmOutput& output) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t i = 0; i < output.rows; ++i) {
    float* const row = output.c + i * output.row_stride;
    for (int64_t j = 0; j < output.columns; j += lanes) {
      const auto count = static_cast<size_t>(HWY_MIN(lanes, output.columns - j));
      const auto x = LoadUpTo(d, row + j, count);
      StoreUpTo(ApplySteps(d, x, output, first_step, i, j, count), d, row + j, count);
    }
  }
}

}  // namespace tracefn::internal::HWY_NAMESPACE::gemm
HWY_AFTER_NAMESPACE();

#endif
