//===- Decision.h - What the deciding passes share ------------------------===//

#ifndef TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_DECISION_H
#define TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_DECISION_H

#include "mlir/IR/Remarks.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Explain.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Search.h"

namespace mlir::tensorcore {

/// "M 1 to 16: " for an op that has bounds, and otherwise nothing.
inline std::string describeVariant(ContractionOp op) {
  std::string text;
  if (BoundsAttr bounds = op.getBoundsAttr())
    for (auto [name, ends] :
         {std::pair("batch", bounds.getBatch()), std::pair("M", bounds.getM()),
          std::pair("N", bounds.getN()), std::pair("K", bounds.getK())})
      if (ends && (ends[0] > 0 || ends[1] < kMaxSide))
        text += llvm::formatv(
            "{0}{1} {2} {3}", text.empty() ? "" : ", ", name, ends[0],
            ends[1] < kMaxSide ? "to " + std::to_string(ends[1]) : "and up");
  return text.empty() ? text : "for " + text + ": ";
}

/// Variants share their place, so each reason says which one it is about.
template <typename... Args>
void explain(ContractionOp op, StringRef topic, const char *format,
             Args &&...args) {
  explain(op.getOperation(), topic, "{0}{1}", describeVariant(op),
          llvm::formatv(format, std::forward<Args>(args)...).str());
}

/// Calls `decide` on every op, also after a failure, so that one run reports
/// all that is wrong.
inline LogicalResult
decideEach(ModuleOp module, function_ref<LogicalResult(ContractionOp)> decide) {
  SmallVector<ContractionOp> ops;
  module.walk([&](ContractionOp op) { ops.push_back(op); });
  return success(llvm::count_if(ops, [&](ContractionOp op) {
                   return failed(decide(op));
                 }) == 0);
}

inline FailureOr<Policy> readPolicy(ModuleOp module, int64_t workspaceLimit,
                                    bool batchInvariant,
                                    StringRef calibration) {
  llvm::Expected<Calibration> constants = Calibration::read(calibration);
  if (!constants)
    return emitError(module.getLoc(), "cannot read the calibration ")
           << llvm::toString(constants.takeError());
  return Policy{workspaceLimit, batchInvariant, *constants};
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_LIB_DIALECT_TENSORCORE_TRANSFORMS_DECISION_H
