// Lays out what saved_model.pb holds.
#pragma once

#include "tracefn/runtime/formats/saved_model_writer.h"
#include "tracefn/tracer/save/objects.h"
#include "tracefn/tracer/saved_model.h"

namespace tracefn::internal {

// Adds to `objects` the variables that only the functions hold. The model restores each variable
// from the key that their snapshot has for it.
ExportedModel Export(LiveObjects& objects, const saved_model::Signatures& signatures);

}  // namespace tracefn::internal
