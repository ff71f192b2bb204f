//===- ScalarFolder.h - Scalar ops on constants ---------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_SCALARFOLDER_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_SCALARFOLDER_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tensorcore::fusion {

/// Folds copies of ops, because a fold may look at the op's real operands, and
/// may change the op.
class ScalarFolder {
public:
  /// The result of `op` for `operands`, or null if it is undefined or unknown.
  TypedAttr fold(Operation *op, ArrayRef<Attribute> operands) {
    // MLIR folds only the roundings that lose nothing.
    if (auto narrow = dyn_cast<arith::TruncFOp>(op);
        narrow && !narrow.getRoundingmode() &&
        narrow.getType().getIntOrFloatBitWidth() >= 16)
      return FloatAttr::get(narrow.getType(),
                            cast<FloatAttr>(operands[0]).getValueAsDouble());
    Operation *&copy = copies[op];
    if (!copy) {
      scratch.push_back(copy = op->clone());
      for (OpOperand &operand : copy->getOpOperands())
        operand.set(scratch.addArgument(operand.get().getType(), op->getLoc()));
    }
    SmallVector<OpFoldResult, 1> results;
    if (failed(copy->fold(operands, results)) || results.size() != 1)
      return {};
    auto result = dyn_cast<Attribute>(results[0]);
    for (auto [operand, value] : llvm::zip(copy->getOperands(), operands))
      if (results[0] == OpFoldResult(operand))
        result = value;
    return isa_and_present<IntegerAttr, FloatAttr>(result)
               ? cast<TypedAttr>(result)
               : nullptr;
  }

private:
  Block scratch;
  DenseMap<Operation *, Operation *> copies;
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_SCALARFOLDER_H
