// Reads a TensorFlow checkpoint: PREFIX.index, and the shards PREFIX.data-00000-of-0000N.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/formats/table_file.h"
#include "tracefn/runtime/op/tensor_info.h"
#include "tracefn/runtime/state/environment.h"

namespace tracefn::internal {

// Immutable. Errors name the file and the tensor.
class Checkpoint {
 public:
  // Reads the index alone.
  static absl::StatusOr<Checkpoint> Open(std::shared_ptr<const ModelFiles> files,
                                         std::string prefix);

  // `slice` is empty for the whole tensor. Otherwise it is spelt as for RestoreV2: the whole shape,
  // and then "start,length" or "-" for each axis, as in "1000 4 0,500:-". It need not match the
  // slices in which the tensor is stored.
  //
  // Describe gives the dtype and shape that Read will. It checks that the bytes are there, and
  // reads none of them. Read verifies their checksum.
  absl::StatusOr<TensorInfo> Describe(std::string_view key, std::string_view slice = {}) const;
  absl::StatusOr<Array> Read(std::string_view key, std::string_view slice = {}) const;

  // Of its tensors, sorted.
  std::vector<std::string> keys() const;

 private:
  struct Layout;

  Checkpoint() = default;
  absl::StatusOr<Layout> Locate(std::string_view key, std::string_view slice) const;
  absl::Status Blame(std::string_view key, const absl::Status& status) const;

  std::shared_ptr<const ModelFiles> files_;
  std::string prefix_;
  int shards_ = 0;
  TableEntries index_;
};

}  // namespace tracefn::internal
