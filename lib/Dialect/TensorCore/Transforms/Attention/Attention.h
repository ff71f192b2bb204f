//===- Attention.h - Forming and simplifying attentions -------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_ATTENTION_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_ATTENTION_H

#include "mlir/IR/Operation.h"

namespace mlir::tensorcore::fusion {

/// Replaces each two GEMMs that have a softmax between them with an
/// `attention`, and its backward pass with an `attention_grad`. A near miss
/// gets a remark that says why.
void raiseAttentions(Operation *function);

/// Makes each attention read its K/V heads once and not through copies, and
/// moves what it can of its bias into its own clauses.
void simplifyAttentions(Operation *function);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_ATTENTION_H
