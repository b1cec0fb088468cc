// From a path or buffers to a model whose graph is ready to be imported.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "tracefn/runtime/formats/meta_graph.h"
#include "tracefn/runtime/formats/model_files.h"
#include "tracefn/runtime/graph/import.h"

namespace tracefn::internal {

using Tags = std::span<const std::string>;  // as for PickMetaGraph

// `path` is a GraphDef, a MetaGraphDef, or a SavedModel's folder or file. Errors name it.
//
// These two read the graph's file alone, so they serve for a model that cannot run. `message`
// must lie on an arena.
absl::Status ReadMetaGraphDef(const std::string& path, Tags tags, proto::MetaGraphDef& message);
absl::StatusOr<MetaGraph> ReadModel(const std::string& path, Tags tags);

// Also gives the graph its environment, points it to its assets, restores its checkpoint and runs
// its init op. The checkpoint of the MetaGraphDef NAME.meta is NAME, if that is there.
absl::StatusOr<MetaGraph> LoadModel(const std::string& path, Tags tags, const Registry& registry);

// The same from memory, which is not needed afterwards: from a graph's file alone, or from the
// files of a SavedModel by their paths in its folder.
absl::StatusOr<MetaGraph> LoadModelFromBuffer(std::string_view content, Tags tags,
                                              const Registry& registry);
absl::StatusOr<MetaGraph> LoadModelFromBuffers(const FileViews& files, Tags tags,
                                               const Registry& registry);

// DescribeFeed, which asks the signatures for a dtype that the graph does not tell.
absl::StatusOr<Feed> DescribeLoadedFeed(const MetaGraph& model, std::string_view tensor,
                                        const Registry& registry);

// Whether `tensor` is a placeholder that need not be fed.
bool HasDefault(const SourceGraph& source, std::string_view tensor);

// Import, for a graph that may be TensorFlow 1's.
absl::StatusOr<Graph> ImportLoaded(const SourceGraph& source, const Endpoints& endpoints,
                                   const Registry& registry);

}  // namespace tracefn::internal
