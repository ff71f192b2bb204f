//===- Chain.h - The ops between two GEMMs --------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_CHAIN_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_CHAIN_H

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Dialect/TensorCore/Transforms/Formula/Formula.h"

namespace mlir::tensorcore::fusion {

/// A GEMM whose result reaches an operand of another through an exponential.
struct Chain {
  GemmOp first, second;
  /// The operand of `second` that the chain ends in.
  unsigned side;
  /// `first`, and the ops before `second` that depend on it.
  SetVector<Operation *> ops;
  /// Whether no other op uses their results.
  bool isClosed;
};

SmallVector<Chain> findChains(Extents &extents, GemmOp second);

/// `first`, and the views and linalg ops of its block that depend on it through
/// no other op. The search has a limit, so some may be missing.
SetVector<Operation *> findDependentLinks(GemmOp first);

/// The element of `array` that those `links` compute from the element `product`
/// of a GEMM's result, if they compute one from each. It may split loops.
std::optional<Access> findCounterpart(Formula &formula,
                                      const SetVector<Operation *> &links,
                                      Value array, const Access &product);

/// Erases the ops that are `replaced`, unless more than their sizes are used.
void eraseUnused(Operation *function, const DenseSet<Operation *> &replaced);

/// If every use of the f32 `array` rounds it to one 16-bit type, returns that
/// type and lists the ops that round. It looks past views, copies and the ops
/// for which `passes` holds.
Type findRounding(Value array, SmallVectorImpl<linalg::LinalgOp> &ops,
                  function_ref<bool(Operation *)> passes = {});

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_ATTENTION_CHAIN_H
