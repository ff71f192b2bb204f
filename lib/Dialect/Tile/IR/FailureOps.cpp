//===- FailureOps.cpp - Bad data that only a kernel sees ------------------===//

#include "ABI/FailureRecord.h"
#include "Dialect/Tile/IR/Tile.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

LogicalResult ReportOp::verify() {
  constexpr int64_t kMaxValues = runtime::FailureRecord::kMaxValues;
  if (llvm::size(getValues()) > kMaxValues)
    return emitOpError("has room for only ") << kMaxValues << " values";
  return success();
}
