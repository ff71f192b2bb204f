//===- Depthwise.h - Convolutions with nothing for tensor cores -----------===//

#ifndef TENSORCORE_KERNELS_CONV_DEPTHWISE_H
#define TENSORCORE_KERNELS_CONV_DEPTHWISE_H

#include "Kernels/Conv/ImplicitGemm.h"

namespace mlir::tensorcore {

/// Launches a plain kernel for one part of an op that `runsPlain`. No array is
/// empty, and the part has pixels.
LogicalResult launchDepthwise(ImplicitLocOpBuilder &b, const ImplicitGemm &conv,
                              const ImplicitGemm::Part &part);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_CONV_DEPTHWISE_H
