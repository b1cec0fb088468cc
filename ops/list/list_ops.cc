#include "tracefn/ops/list/list_ops.h"

namespace tracefn::internal {

OpList ListOps() {
  static constexpr const OpDef* kOps[] = {
      &kEmptyTensorList,      &kFakeParam,
      &kOptionalFromValue,    &kOptionalGetValue,
      &kOptionalHasValue,     &kOptionalNone,
      &kTensorArrayCloseV3,   &kTensorArrayConcatV3,
      &kTensorArrayGatherV3,  &kTensorArrayReadV3,
      &kTensorArrayScatterV3, &kTensorArraySizeV3,
      &kTensorArraySplitV3,   &kTensorArrayV3,
      &kTensorArrayWriteV3,   &kTensorListConcat,
      &kTensorListConcatV2,   &kTensorListElementShape,
      &kTensorListFromTensor, &kTensorListGather,
      &kTensorListGetItem,    &kTensorListLength,
      &kTensorListPopBack,    &kTensorListPushBack,
      &kTensorListReserve,    &kTensorListResize,
      &kTensorListScatter,    &kTensorListScatterIntoExistingList,
      &kTensorListScatterV2,  &kTensorListSetItem,
      &kTensorListSplit,      &kTensorListStack};
  return kOps;
}

}  // namespace tracefn::internal
