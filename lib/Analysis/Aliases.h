//===- Aliases.h - Values that refer to a buffer --------------------------===//

#ifndef TENSORCORE_ANALYSIS_ALIASES_H
#define TENSORCORE_ANALYSIS_ALIASES_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tensorcore {

/// Returns `buffer` and every value that may refer to its memory: views, tensor
/// maps, the results of selects, and the block arguments and results to which
/// branches and loops forward any of those.
SetVector<Value> getAliases(Value buffer);

/// The buffers that `view` may be a view of. There may be several if it comes
/// from a select, a branch or a loop, and they need not dominate `view`.
SmallVector<Value> findBuffers(Value view);

/// The ops of `block`, in order, that use an alias of `buffer` or contain an op
/// that does. A `memref.dealloc` does not count as a use.
SmallVector<Operation *> findUsersIn(Block *block, Value buffer);

/// Looks through the casts, reshapes and transposes that define `view`, which
/// all keep every element of their source.
Value skipWholeViews(Value view);

struct BufferUse {
  /// Whether the contents that the buffer had on entry to its block may be
  /// read.
  bool read = false;
  bool written = false;
};

/// Summarizes the memory effects of all ops on `buffer` and its aliases.
BufferUse getBufferUse(Value buffer);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ANALYSIS_ALIASES_H
