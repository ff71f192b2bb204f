//===- Combiner.h - Reductions that can run in parallel -------------------===//

#ifndef TENSORCORE_ANALYSIS_COMBINER_H
#define TENSORCORE_ANALYSIS_COMBINER_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tensorcore {

/// The associative and commutative op with which a reduction combines its
/// terms.
struct Combiner {
  Value combine(ImplicitLocOpBuilder &b, Value x, Value y) const;
  Value getNeutral(ImplicitLocOpBuilder &b) const;
  /// Combines `total` with the result's initial value, and rounds to its type.
  Value finalize(ImplicitLocOpBuilder &b, Value init, Value total) const;

  Operation *op;
  Value term;
  /// The type of partial results. Floats narrower than f32 accumulate in f32,
  /// and are rounded once.
  Type type;
};

/// Returns the combiner with which `yielded` adds a term to the argument `old`.
std::optional<Combiner> matchCombiner(BlockArgument old, Value yielded);

/// Returns the combiner of each result of `op`, or nothing if any result lacks
/// one.
SmallVector<Combiner> matchCombiners(linalg::LinalgOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ANALYSIS_COMBINER_H
