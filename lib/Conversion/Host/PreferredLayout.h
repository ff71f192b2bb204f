//===- PreferredLayout.h - The layout that avoids repacking ---------------===//

#ifndef TENSORCORE_CONVERSION_HOST_PREFERREDLAYOUT_H
#define TENSORCORE_CONVERSION_HOST_PREFERREDLAYOUT_H

#include "mlir/IR/Value.h"

namespace mlir::tensorcore {

struct PreferredLayout {
  /// The dimensions, from the outermost to the contiguous one.
  SmallVector<int64_t> order;
  /// The alignment in bytes of the buffer's start and of its rows.
  int64_t alignment;
};

/// The layout that lets the first layout-sensitive contraction use `buffer`
/// without a copy. If there is no such op, the layout follows the buffer's
/// type.
PreferredLayout findPreferredLayout(Value buffer);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_PREFERREDLAYOUT_H
