//===- Matrices.h - What types tell of how operands lie -------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_MATRICES_H
#define TENSORCORE_KERNELS_GEMM_MATRICES_H

#include "Kernels/Gemm/Problem.h"

namespace mlir::tensorcore {

// Each describes `array`, as a view of it of type `view` shows it.

Matrix describeFactor(Value array, MemRefType view, bool kIsLast,
                      bool mayTranspose, bool needsKMajor = false);
Matrix describeResult(Value array, MemRefType view, bool transposed);

/// Whether the op multiplies in the 16-bit type of its `a`, and folds no sums.
bool multipliesIn16Bits(ContractionOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_MATRICES_H
