//===- Chain.h - The ops between two GEMMs --------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_CHAIN_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_CHAIN_H

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Formula/Formula.h"

namespace mlir::tensorcore::fusion {

/// A GEMM whose result reaches an operand of another through an exponential.
struct Chain {
  /// Erases the chain, once nothing uses the second GEMM.
  void erase() const;

  GemmOp first, second;
  /// The operand of `second` that the chain ends in.
  unsigned side;
  /// `first`, and the ops before `second` that depend on it.
  SetVector<Operation *> ops;
  /// Whether no other op uses their results.
  bool isClosed;
};

SmallVector<Chain> findChains(Extents &extents, GemmOp second);

/// If every use of the f32 `array`, past views and copies, rounds it to one
/// 16-bit type, returns that type and lists the ops that round.
Type findRounding(Value array, SmallVectorImpl<linalg::LinalgOp> &ops);

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_CHAIN_H
