#include "tracefn/ops/fusion/embedding_rule.h"

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/fusion/epilogue.h"
#include "tracefn/ops/sparse/sparse_ops.h"
#include "tracefn/runtime/core/array_util.h"

namespace tracefn::internal {
namespace {

bool IsVector(Value value) { return value.shape().rank() == 1; }

bool FuseGatherIntoSum(Graph& graph, Node& sum) {
  const Value rows = sum.input(0);
  const Node* gather = rows.ProducerIf(kGatherV2);
  if (gather == nullptr || rows.SoleReader() == nullptr || rows.dtype() != DType::kFloat32) {
    return false;
  }
  const Array& axis = gather->input(2).constant();
  if (!axis || ReadIndices(axis) != Dims{0} || gather->attr<int64_t>("batch_dims") != 0 ||
      !IsVector(gather->input(1)) || !IsVector(sum.input(1))) {
    return false;
  }
  NodeSpec spec = {
      &kGatherSegmentSum, {}, {gather->input(0), gather->input(1), sum.input(1), sum.input(2)}};
  AppendOrigins(sum, spec);
  spec.attrs.Set("gather_origin", std::ssize(spec.origins));
  AppendOrigins(*gather, spec);
  return graph.Redefine(sum, std::move(spec)).ok();
}

}  // namespace

// It is not exact, since it adds in another order.
constinit const Rule kFuseGatherIntoSum = {.name = "fuse-gather-into-sum",
                                           .phase = Phase::kFuseAnchored,
                                           .exact = false,
                                           .apply = FuseGatherIntoSum};

}  // namespace tracefn::internal
