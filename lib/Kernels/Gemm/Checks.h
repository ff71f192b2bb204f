//===- Checks.h - What the host checks before a product -------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_CHECKS_H
#define TENSORCORE_KERNELS_GEMM_CHECKS_H

#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Convolution.h"
#include "Kernels/Gemm/HostValues.h"

namespace mlir::tensorcore {

/// Requires that the output has a pixel for each window of the image.
LogicalResult checkGeometry(ImplicitLocOpBuilder &b, const Convolution &conv);

/// Requires that dynamic sizes agree, and lie where `problem` has them.
LogicalResult checkSizes(ImplicitLocOpBuilder &b, ContractionOp op,
                         const Problem &problem);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_CHECKS_H
