// What a SavedModel says of a ragged or sparse tensor, which its graph knows only as dense parts.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/core/dtype.h"
#include "tracefn/runtime/core/shape.h"

namespace tracefn::internal {

struct CompositeInfo {
  DType dtype = DType::kInvalid;
  Shape shape = Shape::UnknownRank();
  int ragged_rank = 0;  // 0 for a sparse tensor
  DType splits_dtype = DType::kInt64;

  bool is_ragged() const { return ragged_rank > 0; }
  // Of its flat values and row splits, or of its indices, values and dense shape.
  std::vector<DType> ComponentDTypes() const;
  // Whether there can be such a tensor.
  bool IsValid() const;
};

// To and from a TypeSpecProto. None for a type of another kind, or one that is not valid.
std::string TypeSpecBytes(const CompositeInfo& info);
std::optional<CompositeInfo> ParseTypeSpec(std::string_view bytes);

// A composite among the flat arguments of a function.
struct CompositeArgument {
  size_t first = 0;
  CompositeInfo info;
};

// Those of `function`, by a SavedObjectGraph. None if that is silent, damaged, or has a type whose
// number of components it does not state.
std::vector<CompositeArgument> CompositeArgumentsOf(std::string_view object_graph,
                                                    std::string_view function);

}  // namespace tracefn::internal
