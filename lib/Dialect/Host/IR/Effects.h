//===- Effects.h - Which memrefs may share memory -------------------------===//

#ifndef TENSORCORE_DIALECT_HOST_IR_EFFECTS_H
#define TENSORCORE_DIALECT_HOST_IR_EFFECTS_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tensorcore::host {

/// The allocation, constant or argument that `view` refers to, or null if that
/// depends on the call.
Value findBuffer(Value view);

/// Whether `x` and `y` may share memory, given that one of them is written.
/// Distinct arguments never do, because a call refuses a written argument that
/// overlaps another.
bool mayOverlap(Value x, Value y);

/// Like `mayOverlap`, but also tells apart disjoint slices of one array.
bool mayShareElements(Value x, Value y);

/// Whether `op`, or an op in its regions, may write one of `values`.
bool mayWrite(Operation *op, ValueRange values);

/// Whether an op after `first` and before `last`, which share a block, may
/// write one of `values`.
bool isWrittenBetween(ValueRange values, Operation *first, Operation *last);

/// The operands of `op`, and the values that its regions take from outside.
SetVector<Value> getUsedValues(Operation *op);

/// Whether `op` and `other` give the same results in either order, or at once.
bool commute(Operation *op, Operation *other);

/// Whether a host op neither reads nor writes the elements of any array.
bool leavesArraysAlone(Operation *op);

} // namespace mlir::tensorcore::host

#endif // TENSORCORE_DIALECT_HOST_IR_EFFECTS_H
