#include "tracefn/ops/strings/string_ops.h"

namespace tracefn::internal {

OpList StringOps() {
  static constexpr const OpDef* kOps[] = {
      &kAsString,
      &kDecodeBase64,
      &kDecodeRaw,
      &kEncodeBase64,
      &kReduceJoin,
      &kRegexFullMatch,
      &kRegexReplace,
      &kStaticRegexFullMatch,
      &kStaticRegexReplace,
      &kStringJoin,
      &kStringLength,
      &kStringLower,
      &kStringNGrams,
      &kStringSplit,
      &kStringSplitV2,
      &kStringStrip,
      &kStringToHashBucket,
      &kStringToHashBucketFast,
      &kStringToHashBucketStrong,
      &kStringToNumber,
      &kStringUpper,
      &kSubstr,
      &kUnicodeDecode,
      &kUnicodeDecodeWithOffsets,
      &kUnicodeEncode,
  };
  return kOps;
}

}  // namespace tracefn::internal
