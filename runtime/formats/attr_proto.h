// Attribute values, to and from their message.
#pragma once

#include "tracefn/proto/graph.pb.h"
#include "tracefn/runtime/formats/encoded_attr.h"

namespace tracefn::internal {

// What cannot be decoded, or not cheaply, becomes an EncodedAttr.
AttrValue ToAttrValue(const proto::AttrValue& message);
void ToProto(const AttrValue& value, proto::AttrValue& message);

}  // namespace tracefn::internal
