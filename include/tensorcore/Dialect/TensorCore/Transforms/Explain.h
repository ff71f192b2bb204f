//===- Explain.h - The reasons for decisions ------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_EXPLAIN_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_EXPLAIN_H

#include "mlir/IR/Remarks.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tensorcore {

/// On an op that a pass made for another, the topic of all its reasons.
inline constexpr StringLiteral kTopicName = "topic";

/// Gives the reason for a decision, which `--explain` prints.
template <typename... Args>
void explain(Operation *op, StringRef topic, const char *format,
             Args &&...args) {
  if (auto own = op->getAttrOfType<StringAttr>(kTopicName))
    topic = own;
  remark::analysis(op->getLoc(),
                   remark::RemarkOpts::name(topic).category(kRemarkCategory))
      << llvm::formatv(format, std::forward<Args>(args)...).str();
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_EXPLAIN_H
