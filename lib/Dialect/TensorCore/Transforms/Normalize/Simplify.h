//===- Simplify.h - Patterns that were chosen -----------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_SIMPLIFY_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_SIMPLIFY_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::tensorcore {

/// Those of `offered` whose classes have these names. MLIR hands its patterns
/// out only in bundles.
RewritePatternSet choosePatterns(RewritePatternSet offered,
                                 ArrayRef<StringRef> names);

/// Adds the patterns of our own, which keep the normal form as types refine.
void populateNormalFormPatterns(RewritePatternSet &patterns);

/// Folds a function that is in normal form, with `patterns` beside the chosen
/// ones. Patterns that undo each other cost time, but cannot hang it.
void simplify(Operation *function, RewritePatternSet patterns);

inline void simplify(Operation *function) {
  simplify(function, RewritePatternSet(function->getContext()));
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_NORMALIZE_SIMPLIFY_H
