//===- Prefetch.h - Asking early for what fused ops read ------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_EMIT_PREFETCH_H
#define TENSORCORE_KERNELS_GEMM_EMIT_PREFETCH_H

#include "Codegen/TileScheduler.h"

namespace mlir::tensorcore {

/// Asks L2 for biases and scales, before the operands' tiles queue up for
/// memory. Every thread of the launch runs this.
void warmExtras(const Product &product);

/// Asks L2 for the work's tile of each input that the epilogue stages. A team
/// runs this.
void touchInputs(const Product &product, const Work &work);

} // namespace mlir::tensorcore

#endif // TENSORCORE_KERNELS_GEMM_EMIT_PREFETCH_H
