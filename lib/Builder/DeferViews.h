//===- DeferViews.h - Views next to their users ---------------------------===//

#ifndef TENSORCORE_BUILDER_DEFERVIEWS_H
#define TENSORCORE_BUILDER_DEFERVIEWS_H

#include "mlir/IR/Operation.h"

namespace mlir::tensorcore {

/// Moves each cast, reshape and slice under `root` down to its first user. Any
/// higher, it would look like an earlier use of its source, which ends an
/// epilogue there or makes a temporary live longer.
void deferViews(Operation *root);

} // namespace mlir::tensorcore

#endif // TENSORCORE_BUILDER_DEFERVIEWS_H
