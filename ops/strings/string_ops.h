// Ops on strings.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kAsString;
extern const OpDef kDecodeBase64;
extern const OpDef kDecodeRaw;
extern const OpDef kEncodeBase64;
extern const OpDef kReduceJoin;
extern const OpDef kRegexFullMatch;
extern const OpDef kRegexReplace;
extern const OpDef kStaticRegexFullMatch;
extern const OpDef kStaticRegexReplace;
extern const OpDef kStringJoin;
extern const OpDef kStringLength;
extern const OpDef kStringLower;
extern const OpDef kStringNGrams;
extern const OpDef kStringSplit;
extern const OpDef kStringSplitV2;
extern const OpDef kStringStrip;
extern const OpDef kStringToHashBucket;
extern const OpDef kStringToHashBucketFast;
extern const OpDef kStringToHashBucketStrong;
extern const OpDef kStringToNumber;
extern const OpDef kStringUpper;
extern const OpDef kSubstr;
extern const OpDef kUnicodeDecode;
extern const OpDef kUnicodeDecodeWithOffsets;
extern const OpDef kUnicodeEncode;

OpList StringOps();

}  // namespace tracefn::internal
