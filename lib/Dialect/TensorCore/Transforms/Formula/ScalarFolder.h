//===- ScalarFolder.h - Scalar ops on constants ---------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_SCALARFOLDER_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_SCALARFOLDER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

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
    if (!copy)
      copy = cloneAlone(op);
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

  /// Like `fold`, but also for math on 16-bit floats, which kernels compute in
  /// f32 too.
  TypedAttr evaluate(Operation *op, ArrayRef<Attribute> operands) {
    Type type = op->getResult(0).getType();
    // MLIR has no fold for this op.
    if (isa<math::RsqrtOp>(op))
      return FloatAttr::get(
          type, 1 / std::sqrt(cast<FloatAttr>(operands[0]).getValueAsDouble()));
    if (!isa<math::MathDialect>(op->getDialect()) ||
        !isa<BFloat16Type, Float16Type>(type) ||
        llvm::count(op->getOperandTypes(), type) != llvm::size(operands))
      return fold(op, operands);
    Type wide = Float32Type::get(op->getContext());
    Operation *&copy = widened[op];
    if (!copy) {
      copy = cloneAlone(op);
      for (Value each : llvm::concat<Value>(ValueRange(copy->getOperands()),
                                            ValueRange(copy->getResults())))
        each.setType(wide);
    }
    auto convert = [](Type to, Attribute value) -> TypedAttr {
      return value
                 ? FloatAttr::get(to, cast<FloatAttr>(value).getValueAsDouble())
                 : nullptr;
    };
    return convert(
        type, fold(copy, llvm::map_to_vector(operands,
                                             [&](Attribute each) -> Attribute {
                                               return convert(wide, each);
                                             })));
  }

private:
  Operation *cloneAlone(Operation *op) {
    scratch.push_back(op->clone());
    for (OpOperand &operand : scratch.back().getOpOperands())
      operand.set(scratch.addArgument(operand.get().getType(), op->getLoc()));
    return &scratch.back();
  }

  Block scratch;
  DenseMap<Operation *, Operation *> copies, widened;
};

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FORMULA_SCALARFOLDER_H
