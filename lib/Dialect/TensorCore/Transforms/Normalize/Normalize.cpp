//===- Normalize.cpp - The first stage ------------------------------------===//

#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/Transforms/Normalize/Simplify.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_NORMALIZEPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// The work of most passes grows with the square of a rank, or faster.
static WalkResult checkRanks(Operation *op) {
  constexpr int64_t kMaxRank = 48;
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (auto array = dyn_cast<ShapedType>(type);
          array && array.hasRank() && array.getRank() > kMaxRank)
        return emitError(op->getLoc(), "an array has a rank of ")
               << array.getRank() << ", and the limit is " << kMaxRank;
  return WalkResult::advance();
}

void tensorcore::convertElementwiseOps(Operation *root) {
  // MLIR's pass folds first, which makes a dynamic constant of `x ^ x`.
  RewritePatternSet patterns(root->getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  walkAndApplyPatterns(root, std::move(patterns));
}

namespace {
struct Normalize : tensorcore::impl::NormalizePassBase<Normalize> {
  void runOnOperation() override {
    if (getOperation().walk(checkRanks).wasInterrupted())
      return signalPassFailure();
    convertElementwiseOps(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      splitRankReducingSlices(function);
      resolveSizes(function);
      function.walk(splitNegativePad);
      function.walk(splitPartialWrites);
      simplify(function);
    }
  }
};
} // namespace
