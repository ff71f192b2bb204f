//===- Peepholes.h - Instructions that LLVM would not choose --------------===//

#ifndef TENSORCORE_LIB_DIALECT_TILE_TRANSFORMS_PEEPHOLES_H
#define TENSORCORE_LIB_DIALECT_TILE_TRANSFORMS_PEEPHOLES_H

#include "mlir/IR/PatternMatch.h"
#include "tensorcore/Hardware/Chip.h"

namespace mlir::tensorcore::tile {

/// These run after the simulator has taken its copy of a kernel.
void populatePeepholePatterns(RewritePatternSet &patterns, const Chip &chip);

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_LIB_DIALECT_TILE_TRANSFORMS_PEEPHOLES_H
