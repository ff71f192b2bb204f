//===- HostValues.h - A product's sizes and layouts at run time -----------===//
//
// These emit host code for an op on memrefs. What is static folds away.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_HOSTVALUES_H
#define TENSORCORE_KERNELS_GEMM_HOSTVALUES_H

#include "Builder/Int.h"
#include "Kernels/Gemm/Problem.h"

namespace mlir::tensorcore {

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

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_HOSTVALUES_H
