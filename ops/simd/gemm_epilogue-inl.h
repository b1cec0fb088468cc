// A product's epilogue on elements that are already stored. Include this after
// <hwy/foreach_target.h> and <hwy/highway.h>: it is compiled once per target.
#if defined(TRACEFN_OPS_SIMD_GEMM_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TRACEFN_OPS_SIMD_GEMM_EPILOGUE_INL_H_
#undef TRACEFN_OPS_SIMD_GEMM_EPILOGUE_INL_H_
#else
#define TRACEFN_OPS_SIMD_GEMM_EPILOGUE_INL_H_
#endif

#include <hwy/highway.h>

#include <type_traits>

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

// `y` is the step's operand, or else its alpha.
template <EpilogueOp kOp, class D, class V>
HWY_INLINE V ApplyStep(D d, V x, V y) {
  using enum EpilogueOp;
  if constexpr (kOp == kAdd) return x + y;
  if constexpr (kOp == kMul) return x * y;
  if constexpr (kOp == kRelu) return Apply<Operation::kRelu>(d, x);
  if constexpr (kOp == kRelu6) return Apply<Operation::kRelu6>(d, x);
  if constexpr (kOp == kLeakyRelu || kOp == kPRelu) return Apply<Operation::kLeakyRelu>(d, x, y);
  if constexpr (kOp == kTanh) return Apply<Operation::kTanh>(d, x);
  if constexpr (kOp == kSigmoid) return Apply<Operation::kSigmoid>(d, x);
  if constexpr (kOp == kSwish) return x * Apply<Operation::kSigmoid>(d, x);
  if constexpr (kOp == kHardSwish)
    return x * (Apply<Operation::kRelu6>(d, x + hn::Set(d, 3.F)) * y);
}

// Calls body(op), with the op as a constant in the argument's type.
template <class Body>
HWY_INLINE void VisitStep(EpilogueOp op, const Body& body) {
  using enum EpilogueOp;
  switch (op) {
    case kAdd:
      return body(std::integral_constant<EpilogueOp, kAdd>());
    case kMul:
      return body(std::integral_constant<EpilogueOp, kMul>());
    case kRelu:
      return body(std::integral_constant<EpilogueOp, kRelu>());
    case kRelu6:
      return body(std::integral_constant<EpilogueOp, kRelu6>());
    case kLeakyRelu:
      return body(std::integral_constant<EpilogueOp, kLeakyRelu>());
    case kTanh:
      return body(std::integral_constant<EpilogueOp, kTanh>());
    case kSigmoid:
      return body(std::integral_constant<EpilogueOp, kSigmoid>());
    case kSwish:
      return body(std::integral_constant<EpilogueOp, kSwish>());
    case kHardSwish:
      return body(std::integral_constant<EpilogueOp, kHardSwish>());
    case kPRelu:
      return body(std::integral_constant<EpilogueOp, kPRelu>());
  }
}

// All steps, for the element at (i, j).
template <class D>
HWY_INLINE hn::Vec<D> ApplySteps(D d, hn::Vec<D> x, const GemmOutput& output, int64_t i,
                                 int64_t j) {
  for (int index = 0; index < output.epilogue->size; ++index) {
    const EpilogueStep& step = output.epilogue->steps[index];
    const auto y = hn::Set(d, TakesOperand(step.op) ? *OperandAt(output, index, i, j) : step.alpha);
    VisitStep(step.op, [&](auto op) HWY_ATTR { x = ApplyStep<op()>(d, x, y); });
  }
  return x;
}

template <EpilogueOp kOp>
HWY_INLINE void FinishStep(int index, const GemmOutput& output) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  // Copies, which the stores cannot be suspected of changing.
  const GemmOutput to = output;
  const EpilogueStep step = output.epilogue->steps[index];
  const float* const first = TakesOperand(kOp) ? OperandAt(output, index, 0, 0) : nullptr;
  const bool varies = TakesOperand(kOp) && step.strides.column != 0;
  const int64_t whole = to.columns - to.columns % lanes;
  const auto operand_of = [&](int64_t i) {
    return TakesOperand(kOp) ? first + i * step.strides.row : &step.alpha;
  };
  for (int64_t i = 0; i < to.rows; ++i) {
    float* const row = to.c + i * to.row_stride;
    const auto same = hn::Set(d, *operand_of(i));
    for (int64_t j = 0; j < whole; j += lanes) {
      const auto y = varies ? hn::LoadU(d, operand_of(i) + j) : same;
      hn::StoreU(ApplyStep<kOp>(d, hn::LoadU(d, row + j), y), d, row + j);
    }
  }
  const auto rest = static_cast<size_t>(to.columns - whole);
  if (rest == 0 || to.rows == 0) return;
  // A load waits for any partial store whose whole vector it overlaps. So the ends of the rows go
  // last, and each is loaded before the one above is stored.
  auto next = LoadPartial(d, to.c + whole, rest);
  for (int64_t i = 0; i < to.rows; ++i) {
    float* const end = to.c + i * to.row_stride + whole;
    const auto x = next;
    if (i + 1 < to.rows) next = LoadPartial(d, end + to.row_stride, rest);
    const auto y =
        varies ? LoadPartial(d, operand_of(i) + whole, rest) : hn::Set(d, *operand_of(i));
    StorePartial(ApplyStep<kOp>(d, x, y), d, end, rest);
  }
}

// The steps from `first_step` on, in place.
HWY_NOINLINE inline void FinishFrom(int first_step, const GemmOutput& output) {
  for (int index = first_step; index < output.epilogue->size; ++index) {
    VisitStep(output.epilogue->steps[index].op,
              [&](auto op) HWY_ATTR { FinishStep<op()>(index, output); });
  }
}

}  // namespace tracefn::internal::HWY_NAMESPACE::gemm
HWY_AFTER_NAMESPACE();

#endif
