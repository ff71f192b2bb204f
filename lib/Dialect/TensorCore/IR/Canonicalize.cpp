//===- Canonicalize.cpp - The dialect's canonical forms -------------------===//

#include "Builder/Linalg.h"
#include "Dialect/TensorCore/IR/TensorCore.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// Folds casts of an op's operands that hide static sizes. The higher benefit
/// preempts the tensor dialect's pattern, which crashes on an empty region.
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

void tensorcore::eraseAll(ArrayRef<Operation *> ops) {
  SetVector<Operation *> candidates;
  auto erase = [&](Operation *op) {
    candidates.remove(op);
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp())
        candidates.insert(source);
    op->erase();
  };
  llvm::for_each(llvm::reverse(ops), erase);
  while (!candidates.empty()) {
    Operation *op = candidates.pop_back_val();
    if (isOpTriviallyDead(op) &&
        (isa<UnpackOp>(op) || !isa<DestinationStyleOpInterface>(op) ||
         isElementwise(op)))
      erase(op);
  }
}
