// One matrix product of any number type but float32.
#pragma once

#include <cstddef>

#include "tracefn/ops/product/gemm.h"
#include "tracefn/runtime/core/dtype.h"

namespace tracefn::internal {

// An operand has the product's dtype, or is an 8-bit integer where that is an integer or bfloat16.
struct ProductTypes {
  DType a = DType::kFloat32;
  DType b = DType::kFloat32;
  DType c = DType::kFloat32;
  bool conjugate_a = false;
  bool conjugate_b = false;
};

// Sums 16-bit floats in float32, and wraps integers. Takes any strides, and no epilogue. Immutable,
// and the result does not depend on the number of threads.
class GenericGemm {
 public:
  GenericGemm(const GemmProblem& problem, const ProductTypes& types, int threads);

  static double Nanos(const GemmProblem& problem);
  // A multiple of kAlignment.
  size_t scratch_bytes() const;

  void Run(const void* a, const void* b, void* c, std::byte* scratch, Parallel parallel) const;

 private:
  template <typename Sum>
  void RunAs(const void* a, const void* b, void* c, Sum* scratch, Parallel parallel) const;

  GemmProblem p_;
  ProductTypes types_;
  int threads_;
};

}  // namespace tracefn::internal
