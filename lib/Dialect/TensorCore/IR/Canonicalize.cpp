//===- Canonicalize.cpp - The dialect's canonical forms -------------------===//

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"
#include "tensorcore/Dialect/TensorCore/IR/TensorCore.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// Gives an op the static sizes that casts of its operands hide. It must win
/// over the tensor dialect's pattern for this, which crashes on an empty
/// region.
struct FoldCasts : OpInterfaceRewritePattern<ScheduledOp> {
  explicit FoldCasts(MLIRContext *context)
      : OpInterfaceRewritePattern(context, /*benefit=*/2) {}

  LogicalResult matchAndRewrite(ScheduledOp op,
                                PatternRewriter &rewriter) const override {
    if (!tensor::hasFoldableTensorCastOperand(op))
      return failure();
    SmallVector<Type> types(op->getResultTypes());
    SmallVector<Value> operands =
        tensor::getUpdatedOperandsAfterCastOpFolding(op, types);
    Operation *folded = rewriter.clone(*op);
    folded->setOperands(operands);
    SmallVector<Value> results;
    for (auto [result, type] : llvm::zip_equal(folded->getResults(), types)) {
      Type old = result.getType();
      result.setType(type);
      results.push_back(
          rewriter.createOrFold<tensor::CastOp>(op.getLoc(), old, result));
    }
    rewriter.replaceOp(op, results);
    return success();
  }
};
} // namespace

void TensorCoreDialect::getCanonicalizationPatterns(
    RewritePatternSet &patterns) const {
  patterns.add<FoldCasts>(getContext());
}
