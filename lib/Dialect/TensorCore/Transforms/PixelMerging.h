//===- PixelMerging.h - Two pixels as one of twice the channels -----------===//

#ifndef TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_PIXELMERGING_H
#define TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_PIXELMERGING_H

#include "tensorcore/Dialect/TensorCore/Transforms/ImplicitGemm.h"

namespace mlir::tensorcore {

/// Rewrites a convolution on memrefs so that its products take neighbouring
/// pixels as one, where that pays and its copies fit in `workspaceLimit`.
/// Returns the op that stands afterwards.
FailureOr<ContractionOp> mergePixels(const ImplicitGemm &conv,
                                     int64_t workspaceLimit);

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_PIXELMERGING_H
