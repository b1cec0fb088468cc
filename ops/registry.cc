#include "tracefn/ops/registry.h"

#include "tracefn/ops/array/array_ops.h"
#include "tracefn/ops/conv/conv_ops.h"
#include "tracefn/ops/debug/debug_ops.h"
#include "tracefn/ops/elementwise/elementwise_ops.h"
#include "tracefn/ops/image/image_ops.h"
#include "tracefn/ops/list/list_ops.h"
#include "tracefn/ops/lookup/lookup_ops.h"
#include "tracefn/ops/parsing/parsing_ops.h"
#include "tracefn/ops/pool/pool_ops.h"
#include "tracefn/ops/product/product_ops.h"
#include "tracefn/ops/ragged/ragged_ops.h"
#include "tracefn/ops/random/random_ops.h"
#include "tracefn/ops/reduce/reduce_ops.h"
#include "tracefn/ops/signal/signal_ops.h"
#include "tracefn/ops/sparse/sparse_ops.h"
#include "tracefn/ops/state/optimizer_ops.h"
#include "tracefn/ops/state/variable_ops.h"
#include "tracefn/ops/strings/string_ops.h"
#include "tracefn/runtime/op/structural.h"

namespace tracefn::internal {

const Registry& AllOps() {
  // Never destroyed, so that it serves static destructors too.
  static const auto* const registry = new Registry({
      ArrayOps(),  ConvOps(),       DebugOps(),       ImageOps(),     PoolOps(),
      ListOps(),   ProductOps(),    ElementwiseOps(), RaggedOps(),    RandomOps(),
      ReduceOps(), LookupOps(),     ParsingOps(),     StringOps(),    SparseOps(),
      SignalOps(), StructuralOps(), VariableOps(),    OptimizerOps(),
  });
  return *registry;
}

}  // namespace tracefn::internal
