//===- PixelMerging.h - Two pixels as one of twice the channels -----------===//

#ifndef TENSORCORE_KERNELS_CONV_LAYOUT_PIXELMERGING_H
#define TENSORCORE_KERNELS_CONV_LAYOUT_PIXELMERGING_H

#include "Kernels/Conv/ImplicitGemm.h"

namespace mlir::tensorcore::gemm {

/// Rewrites a convolution on memrefs so that its products take neighbouring
/// pixels as one, where that pays and its copies fit in `workspaceLimit`.
/// Returns the op that stands afterwards.
FailureOr<ContractionOp> mergePixels(const ImplicitGemm &conv,
                                     int64_t workspaceLimit);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_CONV_LAYOUT_PIXELMERGING_H
