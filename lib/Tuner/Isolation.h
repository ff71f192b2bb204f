//===- Isolation.h - An op as a function of its own -----------------------===//

#ifndef TENSORCORE_LIB_TUNER_ISOLATION_H
#define TENSORCORE_LIB_TUNER_ISOLATION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tensorcore/Check/HostArray.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Problem.h"

namespace mlir::tensorcore::tuner {

/// A copy of an op, whose function takes all that it uses as arguments.
struct IsolatedOp {
  IsolatedOp(ContractionOp original, const Problem &problem);

  /// The arguments of a call with about these sizes.
  std::vector<ArrayLayout> layOut(Sizes sizes) const;

  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
  ContractionOp op;

private:
  const Problem &problem;
  /// What each argument stands for.
  SmallVector<Value> originals;
};

} // namespace mlir::tensorcore::tuner

#endif // TENSORCORE_LIB_TUNER_ISOLATION_H
