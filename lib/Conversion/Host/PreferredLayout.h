//===- PreferredLayout.h - How a buffer should lie ------------------------===//

#ifndef TENSORCORE_CONVERSION_HOST_PREFERREDLAYOUT_H
#define TENSORCORE_CONVERSION_HOST_PREFERREDLAYOUT_H

#include "mlir/IR/Value.h"

namespace mlir::tensorcore {

struct PreferredLayout {
  /// From the outermost dimension to the contiguous one.
  SmallVector<int64_t> order;
  /// In bytes, of the start and of the rows.
  int64_t alignment;
};

/// The layout in which the first contraction that minds needs no copy of
/// `buffer`. If none minds, it is the one that the type suggests.
PreferredLayout findPreferredLayout(Value buffer);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_PREFERREDLAYOUT_H
