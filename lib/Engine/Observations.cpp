//===- Observations.cpp - Callbacks from inside a call --------------------===//

#include "Engine/Observations.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tensorcore;

SmallVector<Operation *> tensorcore::getKernelOps(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isa<ScheduledOp, linalg::LinalgOp, memref::CopyOp>(op))
      ops.push_back(op);
  });
  return ops;
}

void Observations::insert(OpBuilder &b, Location loc, ValueRange values,
                          Callback callback) {
  host::ObserveOp::create(b, loc, callbacks.size(), values);
  callbacks.push_back(std::move(callback));
}

runtime::Observer Observations::getObserver(runtime::Device &device) const {
  return [this, &device](int64_t id, const std::vector<TcArray> &values) {
    // The source may hold observations of its own, which have no callback.
    if (size_t(id) >= callbacks.size())
      return runtime::Status();
    return runtime::Status(llvm::toString(callbacks[id](device, values)));
  };
}
