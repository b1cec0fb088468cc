// The protobuf messages behind tf::GraphDef, in the namespace tracefn::proto. Their fields have
// TensorFlow's names and numbers.
#pragma once

// X11 defines these as macros, and protobuf or Abseil uses them as names.
#pragma push_macro("Bool")
#pragma push_macro("None")
#pragma push_macro("Status")
#undef Bool
#undef None
#undef Status

#include "tracefn/proto/graph.pb.h"
#include "tracefn/proto/tensor.pb.h"
#include "tracefn/tracer/graph.h"

#pragma pop_macro("Bool")
#pragma pop_macro("None")
#pragma pop_macro("Status")
