//===- CarriedValues.h - What branches and loops pass on ------------------===//

#ifndef TENSORCORE_ANALYSIS_CARRIEDVALUES_H
#define TENSORCORE_ANALYSIS_CARRIEDVALUES_H

#include "mlir/IR/Operation.h"

namespace mlir::tensorcore {

/// One position in the lists of values that an `scf.if`, `scf.for` or
/// `scf.while` passes between its regions.
struct CarriedValue {
  /// The operands of the op or of its terminators that supply the value.
  SmallVector<OpOperand *, 2> sources;
  /// The block arguments and the results that receive it.
  SmallVector<Value, 2> receivers;
};

/// Whether `op` is one of those three ops.
bool isControlFlow(Operation *op);

/// Lists what `op` carries, which is nothing unless it is control flow.
SmallVector<CarriedValue> getCarriedValues(Operation *op);

/// The one value from outside its op that `carried` always equals, or null.
Value findInvariant(const CarriedValue &carried, ArrayRef<CarriedValue> all);

/// The operands that decide which of the regions of `op` run, and how often.
SmallVector<Value> getSteeringValues(Operation *op);

/// Lists the ops of `function` that the host runs, each before those inside it.
SmallVector<Operation *> listHostOps(Operation *function);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ANALYSIS_CARRIEDVALUES_H
