//===- HostValues.h - A product's sizes and layouts at run time -----------===//
//
// These emit host code for an op on memrefs. What is static folds away.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_HOSTVALUES_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_HOSTVALUES_H

#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"
#include "tensorcore/Support/Int.h"

namespace mlir::tensorcore {

/// Reports an op that is still on tensors, or on arrays that no GPU can hold.
LogicalResult requireBuffers(ScheduledOp op);

/// The size of one of the op's loops.
Int getLoopSize(ImplicitLocOpBuilder &b, ArrayRef<OperandDim> loop);

/// The size that `extent` of the op's own `problem` stands for.
Int getExtent(ImplicitLocOpBuilder &b, ContractionOp op, const Problem &problem,
              Extent extent);

/// An operand of the op, with the batch folded into its rows where `problem`
/// says so.
Value getFoldedView(ImplicitLocOpBuilder &b, Value operand,
                    const Problem &problem);

/// An operand of `problem`, which may be swapped, with its rows along the last
/// dimension. A windowed one is the image that its rows are looked up in.
Value getRowView(ImplicitLocOpBuilder &b, ContractionOp op,
                 const Problem &problem, Operand operand);

/// The same view of an array that lies as that operand does.
Value getRowView(ImplicitLocOpBuilder &b, ContractionOp op,
                 const Problem &problem, Operand operand, Value array);

/// Whether the rows of `view` are contiguous and start on 16-byte boundaries,
/// at strides that TMA can take.
Int hasAlignedRows(ImplicitLocOpBuilder &b, Value view);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_HOSTVALUES_H
