#pragma once

#include "tracefn/tracer/inspect/diagram.h"

namespace tracefn::internal {

struct Flops {
  double count = 0;
  bool is_complete = true;  // false if some shapes are not known
  bool has_loops = false;
};

// Two for each term of the needed products and convolutions, as they are defined. It needs no
// kernel, so it serves for a graph that cannot run. Every branch counts, and each loop once.
Flops CountFlops(const Diagram& diagram);

}  // namespace tracefn::internal
