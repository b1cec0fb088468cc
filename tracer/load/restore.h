// Gives a model's variables and tables their values from its checkpoint.
#pragma once

#include <memory>
#include <string>

#include "tracefn/runtime/formats/meta_graph.h"
#include "tracefn/runtime/op/registry.h"
#include "tracefn/runtime/state/environment.h"

namespace tracefn::internal {

// Does what the model's restore op does, with one difference: a tensor that goes straight into a
// variable is only looked up and checked now. It is read when the variable first is, so what no
// call needs, such as an optimizer's slots, costs nothing.
absl::Status Restore(const MetaGraph& model, std::shared_ptr<const ModelFiles> files,
                     const std::string& prefix, const Registry& registry);

}  // namespace tracefn::internal
