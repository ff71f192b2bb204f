//===- Explain.h - The reasons for decisions ------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EXPLAIN_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_EXPLAIN_H

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/IR/Remarks.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tensorcore {

/// The category of the analysis remarks in which passes give their reasons.
inline constexpr llvm::StringLiteral kRemarkCategory = "tensorcore";

/// On an op that a pass made for another, the topic of all its reasons.
inline constexpr StringLiteral kTopicName = "topic";

inline void setTopic(Operation *op, StringRef topic) {
  op->setDiscardableAttr(kTopicName, StringAttr::get(op->getContext(), topic));
}

/// Variants of an op share its place, so the remark's function names the
/// variant.
void emitExplanation(Operation *op, StringRef topic, const std::string &text);

/// Gives the reason for a decision, which `--explain` prints.
template <typename... Args>
void explain(Operation *op, StringRef topic, const char *format,
             Args &&...args) {
  emitExplanation(op, topic,
                  llvm::formatv(format, std::forward<Args>(args)...));
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_IR_EXPLAIN_H
