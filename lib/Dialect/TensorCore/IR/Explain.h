//===- Explain.h - The reasons for decisions ------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_IR_EXPLAIN_H
#define TENSORCORE_DIALECT_TENSORCORE_IR_EXPLAIN_H

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/IR/Remarks.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tensorcore {

/// The category of the analysis remarks in which passes give their reasons.
inline constexpr llvm::StringLiteral kRemarkCategory = "tensorcore";

/// The attribute of a helper op that a pass created for another op. It
/// overrides the topic of the helper's explanations.
inline constexpr StringLiteral kTopicName = "topic";

inline void setTopic(Operation *op, StringRef topic) {
  op->setDiscardableAttr(kTopicName, StringAttr::get(op->getContext(), topic));
}

/// Emits an explanation as a remark. The variants of an op share its location,
/// so the remark's function field names the variant.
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
