//===- Buffers.h - Which memrefs may share memory ---------------*- C++ -*-===//

#ifndef TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_FUSION_BUFFERS_H
#define TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_FUSION_BUFFERS_H

#include "mlir/IR/Operation.h"

namespace mlir::tensorcore::fusion {

/// Given that one of them is written. A call refuses such arguments if they
/// overlap.
bool mayOverlap(Value x, Value y);

/// Whether an op after `first` and before `last`, which share a block, may
/// write one of `values`.
bool isWrittenBetween(ValueRange values, Operation *first, Operation *last);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_FUSION_BUFFERS_H
