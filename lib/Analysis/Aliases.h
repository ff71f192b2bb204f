//===- Aliases.h - The values that reach a buffer -------------------------===//

#ifndef TENSORCORE_ANALYSIS_ALIASES_H
#define TENSORCORE_ANALYSIS_ALIASES_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tensorcore {

/// `buffer`, and each value that may refer to its memory: views, tensor maps,
/// and what a choice between them gives.
SetVector<Value> getAliases(Value buffer);

/// The buffers that `view` may be cut from: several if a choice gives it.
SmallVector<Value> findBuffers(Value view);

/// The ops of `block`, in order, that use one of those or hold an op that does.
/// Freeing is no use.
SmallVector<Operation *> findUsersIn(Block *block, Value buffer);

/// The source of the views, if any, that show all of it as `view`.
Value skipWholeViews(Value view);

struct BufferUse {
  /// Whether what it held at the start of its block may be read.
  bool read = false;
  bool written = false;
};

/// What the memory effects of ops do to `buffer`, through all its aliases.
BufferUse getBufferUse(Value buffer);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ANALYSIS_ALIASES_H
