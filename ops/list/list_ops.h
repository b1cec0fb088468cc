// Tensor lists, tensor arrays and optionals: the ops that keep tensors for loops and conditionals.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kEmptyTensorList;
extern const OpDef kFakeParam;
extern const OpDef kOptionalFromValue;
extern const OpDef kOptionalGetValue;
extern const OpDef kOptionalHasValue;
extern const OpDef kOptionalNone;
extern const OpDef kTensorArrayCloseV3;
extern const OpDef kTensorArrayConcatV3;
extern const OpDef kTensorArrayGatherV3;
extern const OpDef kTensorArrayReadV3;
extern const OpDef kTensorArrayScatterV3;
extern const OpDef kTensorArraySizeV3;
extern const OpDef kTensorArraySplitV3;
extern const OpDef kTensorArrayV3;
extern const OpDef kTensorArrayWriteV3;
extern const OpDef kTensorListConcat;
extern const OpDef kTensorListConcatV2;
extern const OpDef kTensorListElementShape;
extern const OpDef kTensorListFromTensor;
extern const OpDef kTensorListGather;
extern const OpDef kTensorListGetItem;
extern const OpDef kTensorListLength;
extern const OpDef kTensorListPopBack;
extern const OpDef kTensorListPushBack;
extern const OpDef kTensorListReserve;
extern const OpDef kTensorListResize;
extern const OpDef kTensorListScatter;
extern const OpDef kTensorListScatterIntoExistingList;
extern const OpDef kTensorListScatterV2;
extern const OpDef kTensorListSetItem;
extern const OpDef kTensorListSplit;
extern const OpDef kTensorListStack;

OpList ListOps();

}  // namespace tracefn::internal
