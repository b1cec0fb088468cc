// Reads serialized tf.Example records in place, without building messages. Any bytes are safe.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "tracefn/runtime/core/dtype.h"

namespace tracefn::internal {

// The values of one feature, still encoded in the record.
struct FeatureValues {
  DType dtype = DType::kInvalid;  // string, float32 or int64; kInvalid if there is no list
  std::string_view list;
};

// Calls visit(key, feature) for each feature of `example`. False if the record is malformed.
bool ForEachFeature(std::string_view example,
                    absl::FunctionRef<void(std::string_view, std::string_view)> visit);

// Of a feature that ForEachFeature gave. None if it is malformed.
std::optional<FeatureValues> ValuesOf(std::string_view feature);

// Writes up to `room` of the values, and returns how many there are. None if they are malformed.
std::optional<int64_t> ReadValues(const FeatureValues& values, void* elements, int64_t room);

}  // namespace tracefn::internal
