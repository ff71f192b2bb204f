//===- RandomArguments.h - Contents that a function accepts ---------------===//

#ifndef TENSORCORE_CHECK_RANDOMARGUMENTS_H
#define TENSORCORE_CHECK_RANDOMARGUMENTS_H

#include "Arrays/HostArray.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tensorcore {

/// Follows the size of a cast or of a temporary to where it comes from.
OperandDim getSizeOrigin(OperandDim at);

/// Fills argument `index` of a function on memrefs. The sizes of groups,
/// lengths, indices, codes and the positions of a sparse operand come out
/// valid.
void drawArgument(func::FuncOp function, ArrayRef<ArrayLayout> layouts,
                  size_t index, HostArray &array, uint64_t seed);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_RANDOMARGUMENTS_H
