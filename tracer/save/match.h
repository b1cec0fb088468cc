// Matches a checkpoint's objects to live ones, and gives the variables their values.
#pragma once

#include <string>
#include <vector>

#include "tracefn/tracer/checkpoint.h"
#include "tracefn/tracer/save/objects.h"

namespace tracefn::internal {

// The root's child that counts the saves. A match does not mention it.
inline constexpr char kSaveCounter[] = "save_counter";

struct RestoreMatch {
  int64_t restored = 0;
  // Paths: of the variables that got no value, and of the values that went into no variable.
  std::vector<std::string> unmatched;
  std::vector<std::string> unused;
};

// Walks both graphs from their roots, along edges of the same name. A checkpoint of TensorFlow 1
// has no graph, and is matched by the variables' names. Throws as Checkpoint::restore does.
RestoreMatch RestoreObjects(const LiveObjects& live, const std::string& prefix,
                            const train::RestoreOptions& options);

}  // namespace tracefn::internal
