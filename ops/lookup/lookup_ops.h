// Ops that make, fill and read lookup tables.
#pragma once

#include "tracefn/runtime/op/op_def.h"

namespace tracefn::internal {

extern const OpDef kHashTableV2;
extern const OpDef kInitializeTableFromTextFileV2;
extern const OpDef kInitializeTableV2;
extern const OpDef kLookupTableExportV2;
extern const OpDef kLookupTableFindV2;
extern const OpDef kLookupTableImportV2;
extern const OpDef kLookupTableInsertV2;
extern const OpDef kLookupTableRemoveV2;
extern const OpDef kLookupTableSizeV2;
extern const OpDef kMutableHashTableOfTensorsV2;
extern const OpDef kMutableHashTableV2;

OpList LookupOps();

}  // namespace tracefn::internal
