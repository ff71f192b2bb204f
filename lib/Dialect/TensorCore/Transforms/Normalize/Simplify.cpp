//===- Simplify.cpp - A vetted set of folding patterns --------------------===//

#include "Dialect/TensorCore/Transforms/Normalize/Simplify.h"
#include "Builder/Linalg.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SIMPLIFYPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// The canonicalization patterns that are right on the normal form. Among those
/// left out, FoldInsertPadIntoFill ignores a slice's step, FoldFillWithCopy
/// drops a cast, EraseIdentityLinalgOp takes part of a tensor for all of it,
/// and IndexCastOfIndexCast drops a truncation.
static constexpr StringRef kChosenPatterns[] = {
    // These patterns propagate static sizes through casts of tensors.
    "ChainedTensorCast", "ConvertToStaticExpandShape", "ExtractFromTensorCast",
    "ExtractSliceOpCastFolder", "FoldCasts", "FoldCollapseOfCastOp",
    "FoldEmptyTensorWithCastOp", "FoldSourceTensorCast", "FoldStaticPadding",
    "FoldTargetTensorCast", "FoldTensorCastConsumerOp",
    "FoldTensorCastProducerOp", "InferConcatOperandTypes",
    "InferConcatResultType", "InferStaticShapeOfOperands",
    "InsertSliceOpCastFolder", "InsertSliceOpConstantArgumentFolder",
    "InsertSliceOpSourceCastInserter",
    "OpWithOffsetSizesAndStridesConstantArgumentFolder",
    "ReplaceEmptyTensorStaticShapeDims", "TensorCastExtractSlice",
    // These patterns propagate static sizes through casts of memrefs.
    "CollapseShapeOpMemRefCastFolder", "ReinterpretCastOpConstantFolder",
    "SimplifyAllocConst", "SubViewOpMemRefCastFolder",
    // These patterns take a size from an earlier value.
    "DimOfCastOp", "DimOfToTensorFolder", "FoldEmptyTensorWithDimOp",
    // These patterns merge two ops into one.
    "ComposeCollapseOfExpandOp", "ComposeExpandOfCollapseOp",
    "ComposeReassociativeReshapeOps", "FoldConsecutiveConstantPadding",
    "FoldFillWithPad", "FoldFillWithTensorReshape", "FoldFillWithTranspose",
    "FoldReshapeWithConstant", "FoldTransposeWithTranspose",
    "ToBufferToTensorFolding",
    // These patterns erase an op that does nothing.
    "EraseSelfCopy", "FoldEmptyCopy", "FoldSelfCopy", "FoldStaticZeroPadding",
    "SimplifyDeadAlloc", "SingleInputConcatOp", "TrivialSubViewOpFolder",
    // These patterns simplify a branch whose condition is known or has no
    // effect.
    "ConvertTrivialIfToSelect", "RemoveEmptyElseBranch",
    "RemoveStaticCondition", "ReplaceIfYieldWithConditionOrValue"};

/// The name of a pattern's class, with no namespace and no template arguments.
static StringRef getClassName(const RewritePattern &pattern) {
  StringRef name = pattern.getDebugName().split('<').first;
  return name.substr(name.rfind(':') + 1);
}

RewritePatternSet tensorcore::choosePatterns(RewritePatternSet offered,
                                             ArrayRef<StringRef> names) {
  llvm::erase_if(offered.getNativePatterns(), [&](const auto &pattern) {
    return !llvm::is_contained(names, getClassName(*pattern));
  });
  return offered;
}

void tensorcore::simplify(Operation *function, RewritePatternSet patterns) {
  MLIRContext *context = function->getContext();
  RewritePatternSet canonical(context);
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(canonical);
  for (RegisteredOperationName op : context->getRegisteredOperations())
    op.getCanonicalizationPatterns(canonical, context);
  llvm::move(
      choosePatterns(std::move(canonical), kChosenPatterns).getNativePatterns(),
      std::back_inserter(patterns.getNativePatterns()));
  tensor::populateFoldTensorEmptyPatterns(patterns);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  populateNormalFormPatterns(patterns);

  constexpr int64_t kSweeps = 4, kRewritesPerOp = 32;
  int64_t ops = 0;
  function->walk([&](Operation *) { ++ops; });
  // Every rewrite preserves the semantics, so stopping before convergence is
  // safe.
  (void)applyPatternsGreedily(
      function, std::move(patterns),
      GreedyRewriteConfig()
          .setUseTopDownTraversal()
          .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled)
          .setMaxIterations(kSweeps)
          .setMaxNumRewrites(kRewritesPerOp * ops));
}

namespace {
struct Simplify : tensorcore::impl::SimplifyPassBase<Simplify> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      simplify(function);
  }
};
} // namespace
