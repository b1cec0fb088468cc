// Encodes a TensorFlow checkpoint of one shard. checkpoint.h reads it.
#pragma once

#include <list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tracefn/runtime/core/array.h"
#include "tracefn/runtime/formats/replace_files.h"

namespace tracefn::internal {

// By key, which must not be empty. No tensor is a resource or a variant.
using CheckpointTensors = std::map<std::string, Array>;

// The same tensors always give the same bytes. Numbers are not copied.
class EncodedCheckpoint {
 public:
  explicit EncodedCheckpoint(CheckpointTensors tensors);
  EncodedCheckpoint(const EncodedCheckpoint&) = delete;

  // The shard and then the index. They refer to this object.
  std::vector<NewFile> Files(const std::string& prefix) const;

 private:
  const CheckpointTensors tensors_;
  std::list<std::string> encoded_strings_;
  std::vector<std::string_view> shard_;
  std::string index_;
};

// Whether `path` is PREFIX.data-?????-of-?????.
bool IsShardOf(std::string_view prefix, std::string_view path);

}  // namespace tracefn::internal
