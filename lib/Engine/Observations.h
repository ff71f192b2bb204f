//===- Observations.h - Callbacks from inside a call ----------------------===//

#ifndef TENSORCORE_ENGINE_OBSERVATIONS_H
#define TENSORCORE_ENGINE_OBSERVATIONS_H

#include "Runtime/Call.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "llvm/Support/Error.h"

namespace mlir::tensorcore {

/// The ops of a bufferized function that become kernels.
SmallVector<Operation *> getKernelOps(func::FuncOp function);

class Observations {
public:
  using Callback =
      std::function<llvm::Error(runtime::Device &, ArrayRef<TcArray>)>;

  /// Inserts an op that passes `values` to `callback` when a call reaches the
  /// builder's insertion point.
  void insert(OpBuilder &b, Location loc, ValueRange values, Callback callback);

  /// Returns the observer that runs the callbacks. A launch without it runs
  /// none.
  runtime::Observer getObserver(runtime::Device &device) const;

private:
  std::vector<Callback> callbacks;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_ENGINE_OBSERVATIONS_H
