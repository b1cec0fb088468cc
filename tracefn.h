// tf.function for C++: the whole API.
//
//   #include <tracefn/tracefn.h>
//   namespace tf = tracefn;
#pragma once

// X11 defines these as macros.
#pragma push_macro("Always")
#pragma push_macro("Bool")
#pragma push_macro("Complex")
#pragma push_macro("False")
#pragma push_macro("None")
#pragma push_macro("Status")
#pragma push_macro("Success")
#pragma push_macro("True")
#undef Always
#undef Bool
#undef Complex
#undef False
#undef None
#undef Status
#undef Success
#undef True

#include "tracefn/tracer/checkpoint.h"
#include "tracefn/tracer/comparison.h"
#include "tracefn/tracer/concrete_function.h"
#include "tracefn/tracer/config.h"
#include "tracefn/tracer/control_flow.h"
#include "tracefn/tracer/custom_gradient.h"
#include "tracefn/tracer/dtypes.h"
#include "tracefn/tracer/dump.h"
#include "tracefn/tracer/errors.h"
#include "tracefn/tracer/function.h"
#include "tracefn/tracer/gradient_tape.h"
#include "tracefn/tracer/graph.h"
#include "tracefn/tracer/index.h"
#include "tracefn/tracer/literal.h"
#include "tracefn/tracer/model.h"
#include "tracefn/tracer/module.h"
#include "tracefn/tracer/name_scope.h"
#include "tracefn/tracer/operand.h"
#include "tracefn/tracer/ops/array.h"
#include "tracefn/tracer/ops/conv.h"
#include "tracefn/tracer/ops/debugging.h"
#include "tracefn/tracer/ops/gather.h"
#include "tracefn/tracer/ops/generate.h"
#include "tracefn/tracer/ops/image.h"
#include "tracefn/tracer/ops/linalg.h"
#include "tracefn/tracer/ops/math.h"
#include "tracefn/tracer/ops/nn.h"
#include "tracefn/tracer/ops/operators.h"
#include "tracefn/tracer/ops/pool.h"
#include "tracefn/tracer/ops/print.h"
#include "tracefn/tracer/ops/random.h"
#include "tracefn/tracer/ops/reduce.h"
#include "tracefn/tracer/ops/signal.h"
#include "tracefn/tracer/ops/sort.h"
#include "tracefn/tracer/ops/strings.h"
#include "tracefn/tracer/ops/training.h"
#include "tracefn/tracer/optimizers.h"
#include "tracefn/tracer/outputs.h"
#include "tracefn/tracer/profile.h"
#include "tracefn/tracer/ragged/elementwise.h"
#include "tracefn/tracer/ragged/ops.h"
#include "tracefn/tracer/ragged/ragged_tensor.h"
#include "tracefn/tracer/raw_op.h"
#include "tracefn/tracer/register_op.h"
#include "tracefn/tracer/runner.h"
#include "tracefn/tracer/saved_model.h"
#include "tracefn/tracer/session.h"
#include "tracefn/tracer/sparse/ops.h"
#include "tracefn/tracer/sparse/sparse_tensor.h"
#include "tracefn/tracer/structure.h"
#include "tracefn/tracer/tensor.h"
#include "tracefn/tracer/tensor_array.h"
#include "tracefn/tracer/tensor_shape.h"
#include "tracefn/tracer/type_spec.h"
#include "tracefn/tracer/variable.h"

#pragma pop_macro("Always")
#pragma pop_macro("Bool")
#pragma pop_macro("Complex")
#pragma pop_macro("False")
#pragma pop_macro("None")
#pragma pop_macro("Status")
#pragma pop_macro("Success")
#pragma pop_macro("True")
