//===- Combiner.h - Reductions that threads can share ---------------------===//

#ifndef TENSORCORE_ANALYSIS_COMBINER_H
#define TENSORCORE_ANALYSIS_COMBINER_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tensorcore {

/// An associative and commutative op that folds terms into a result.
struct Combiner {
  Value combine(ImplicitLocOpBuilder &b, Value x, Value y) const;
  Value getNeutral(ImplicitLocOpBuilder &b) const;
  /// Adds what the result held, and rounds to its type.
  Value finish(ImplicitLocOpBuilder &b, Value init, Value total) const;

  Operation *op;
  Value term;
  /// Of partial results. Narrower floats are held in f32, and rounded once.
  Type type;
};

/// One for each result, or none.
SmallVector<Combiner> matchCombiners(linalg::LinalgOp op);

} // namespace mlir::tensorcore

#endif // TENSORCORE_ANALYSIS_COMBINER_H
