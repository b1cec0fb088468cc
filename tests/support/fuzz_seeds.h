// Hands the graphs that tests run to the graph fuzzer.
#pragma once

#include <span>

#include "tracefn/runtime/graph/import.h"

namespace tracefn::internal {

// A case of the fuzzer is a binary GraphDef. Each placeholder has what it is fed in the attribute
// `value`. The inputs of the node kFetchesNode are fetched, and its control inputs run.
inline constexpr char kFetchesNode[] = "fetches";

// Writes a case to the folder that TRACEFN_SEED_FOLDER names, if it is set. Large graphs are left
// out, and so are most of those that a test has already given with the same ops.
void OfferFuzzSeed(const SourceGraph& source, const Endpoints& endpoints,
                   std::span<const Array> inputs);

}  // namespace tracefn::internal
