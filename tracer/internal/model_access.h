// What a Model holds. Both throw ValueError if it has no value.
#pragma once

#include "tracefn/runtime/exec/program.h"
#include "tracefn/runtime/formats/meta_graph.h"
#include "tracefn/tracer/model.h"

namespace tracefn::internal {

const MetaGraph& MetaGraphOf(const Model& model);
const ProgramOptions& ProgramOptionsOf(const Model& model);

}  // namespace tracefn::internal
