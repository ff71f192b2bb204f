//===- ControlFlow.h - Loops, and what waits for the device ---------------===//

#ifndef TENSORCORE_CONVERSION_HOST_CONTROLFLOW_H
#define TENSORCORE_CONVERSION_HOST_CONTROLFLOW_H

#include "Conversion/Host/RuntimeCalls.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tensorcore {

/// The values and the ops of a host function that depend on a `tc_host.fetch`.
class FetchDependents {
public:
  explicit FetchDependents(func::FuncOp function);

  bool contains(Value value) const { return values.contains(value); }
  /// Whether a fetched value decides if the regions of `op` run, or how often.
  bool isSteered(Operation *op) const;
  /// Whether one decides an operand of `op`, or whether `op` runs.
  bool contains(Operation *op) const;

private:
  DenseSet<Value> values;
};

/// Rewrites each `scf.for` as an `scf.while`.
void expandForLoops(func::FuncOp function);

/// Ends each loop once the call has failed. It also guides the run that
/// measures a call, in which each fetch gives 0. That run skips the checks that
/// depend on a fetch, and visits all the regions that one steers, to size the
/// workspace.
void guardControlFlow(func::FuncOp function, ImplicitLocOpBuilder &b,
                      RuntimeCalls &runtime);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CONVERSION_HOST_CONTROLFLOW_H
