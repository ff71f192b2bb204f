//===- ArgMax.h - An argmax as associative reductions ---------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_ARGMAX_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_ARGMAX_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tensorcore {

/// If `op` is an argmax or an argmin, which one thread would have to run in
/// order, replaces it with associative reductions.
void decomposeArgMax(linalg::GenericOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_ARGMAX_H
