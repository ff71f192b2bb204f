//===- Advisor.h - Prices epilogues for fusion ----------------------------===//

#ifndef TENSORCORE_KERNELS_GEMM_COST_ADVISOR_H
#define TENSORCORE_KERNELS_GEMM_COST_ADVISOR_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::tensorcore::gemm {

/// Lets `tensorcore-fuse` ask the cost model whether an epilogue pays.
void registerEpilogueAdvisor(DialectRegistry &registry);

} // namespace mlir::tensorcore::gemm

#endif // TENSORCORE_KERNELS_GEMM_COST_ADVISOR_H
