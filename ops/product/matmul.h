// What MatMul, the BatchMatMuls and their fused form share.
#pragma once

#include <array>
#include <string_view>

#include "tracefn/ops/product/batched_product.h"
#include "tracefn/runtime/op/context.h"

namespace tracefn::internal {

// Which batch axes the two operands may have.
enum class Batching : uint8_t { kNone, kEqual, kBroadcast };

struct MatMulForm {
  Batching batching = Batching::kNone;
  std::array<bool, 2> transpose = {};  // by operand
};

// For kMatMul and the three kBatchMatMuls.
Batching BatchingOf(const OpDef& op);
std::string_view TransposeAttr(const OpDef& op, int operand);

absl::StatusOr<Shape> MatMulShape(const Shape& a, const Shape& b, MatMulForm form);

// The product of the context's first two inputs. It has one batch axis for each of the output's.
BatchedProduct DescribeMatMul(const PrepareContext& context, MatMulForm form);

// The stride of a dense array along `axis` of the `rank` axes to which it is broadcast.
int64_t BroadcastStride(const Shape& shape, int axis, int rank);

}  // namespace tracefn::internal
