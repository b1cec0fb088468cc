// From the arguments of a function with a sliding window to its op's attributes. A window along one
// axis becomes one along two, whose height is 1.
#pragma once

#include "tracefn/ops/conv/window.h"
#include "tracefn/tracer/ops/internal/compose.h"
#include "tracefn/tracer/ops/window.h"

namespace tracefn::internal {

// NWC or NCW, NHWC or NCHW, NDHWC or NCDHW. An empty name puts the channels last.
DataFormat RequireFormat(std::string_view name, int spatial_rank);

// A list with one entry, one for each spatial axis or one for each axis, as the op takes it.
Ints ForEachAxis(const IntList& list, DataFormat format, std::string_view what);

// The attributes `data_format`, `padding`, and if there are any, `explicit_paddings`.
Attrs LayoutAttrs(DataFormat format, const WindowPadding& padding);

}  // namespace tracefn::internal
