//===- RandomArguments.h - Valid random arguments -------------------------===//

#ifndef TENSORCORE_CHECK_RANDOMARGUMENTS_H
#define TENSORCORE_CHECK_RANDOMARGUMENTS_H

#include "Arrays/HostArray.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tensorcore {

/// Traces a dimension of a cast or of a temporary back to the array that it
/// comes from.
OperandDim getSizeOrigin(OperandDim at);

/// Fills argument `index` of a bufferized function with random data. Group
/// sizes, lengths, indices, codes and sparsity metadata get valid values.
void drawArgument(func::FuncOp function, ArrayRef<ArrayLayout> layouts,
                  size_t index, HostArray &array, uint64_t seed);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CHECK_RANDOMARGUMENTS_H
