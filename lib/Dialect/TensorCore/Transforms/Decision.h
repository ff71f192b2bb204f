//===- Decision.h - What the deciding passes share ------------------------===//

#ifndef TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_DECISION_H
#define TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_DECISION_H

#include "mlir/IR/Remarks.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h"

namespace mlir::tensorcore {

/// Gives the reason for a decision, which `--explain` prints.
template <typename... Args>
void explain(Operation *op, StringRef topic, const char *format,
             Args &&...args) {
  remark::analysis(op->getLoc(),
                   remark::RemarkOpts::name(topic).category(kRemarkCategory))
      << llvm::formatv(format, std::forward<Args>(args)...).str();
}

/// Calls `decide` on every op, also after a failure, so that one run reports
/// all that is wrong.
inline LogicalResult decideEach(ModuleOp module,
                                function_ref<LogicalResult(GemmOp)> decide) {
  bool ok = true;
  module.walk([&](GemmOp op) { ok &= succeeded(decide(op)); });
  return success(ok);
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_DECISION_H
