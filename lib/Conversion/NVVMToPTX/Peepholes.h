//===- Peepholes.h - Instructions that LLVM would not choose --------------===//

#ifndef TENSORCORE_CONVERSION_NVVMTOPTX_PEEPHOLES_H
#define TENSORCORE_CONVERSION_NVVMTOPTX_PEEPHOLES_H

#include "Hardware/Chip.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::tensorcore::tile {

/// Adds the peephole patterns. They run after the simulator has taken its copy
/// of a kernel.
void populatePeepholePatterns(RewritePatternSet &patterns, const Chip &chip);

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CONVERSION_NVVMTOPTX_PEEPHOLES_H
