//===- Isolation.h - An op as a function of its own -----------------------===//

#ifndef TENSORCORE_TUNER_ISOLATION_H
#define TENSORCORE_TUNER_ISOLATION_H

#include "Arrays/HostArray.h"
#include "Schedule/KernelFamily.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tensorcore::tuner {

/// A copy of an op, whose function takes all that it uses as arguments.
struct IsolatedOp {
  explicit IsolatedOp(ScheduledOp original);

  /// The arguments of calls whose sizes stand for the op's.
  std::vector<std::vector<ArrayLayout>> sample() const;

  bool reads(Value argument) const;

  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
  ScheduledOp op;

private:
  std::vector<ArrayLayout> layOut(Shapes &shapes) const;

  /// The family of the original op, where the ranges of its sizes are known.
  std::unique_ptr<KernelFamily> family;
  /// What each argument stands for.
  SmallVector<Value> originals;
};

} // namespace mlir::tensorcore::tuner

#endif // TENSORCORE_TUNER_ISOLATION_H
