//===- Simplify.h - A vetted set of folding patterns ----------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_SIMPLIFY_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_SIMPLIFY_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::tensorcore {

/// Keeps the patterns of `offered` whose class names are in `names`. MLIR
/// exposes its patterns only in bundles.
RewritePatternSet choosePatterns(RewritePatternSet offered,
                                 ArrayRef<StringRef> names);

/// Adds the patterns of our own, which keep the normal form as types refine.
void populateNormalFormPatterns(RewritePatternSet &patterns);

/// Folds a function that is in normal form, with the vetted patterns and
/// `patterns`. The number of rewrites is bounded, so patterns that undo each
/// other cost time but cannot hang.
void simplify(Operation *function, RewritePatternSet patterns);

inline void simplify(Operation *function) {
  simplify(function, RewritePatternSet(function->getContext()));
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_SIMPLIFY_H
