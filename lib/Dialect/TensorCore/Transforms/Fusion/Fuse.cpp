//===- Fuse.cpp - The order of fusion's steps -----------------------------===//

#include "Builder/Division.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/Transforms/Attention/Attention.h"
#include "Dialect/TensorCore/Transforms/Formula/Access.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_FUSEPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

bool fusion::isScalarMap(Operation *op) {
  return isElementwise(op) &&
         cast<linalg::LinalgOp>(op).hasPureTensorSemantics() &&
         llvm::all_of(op->getRegion(0).front().without_terminator(),
                      [](Operation &inner) {
                        return isScalarOp(&inner) && !mayDivideByZero(&inner) &&
                               !isa<linalg::IndexOp>(inner);
                      });
}

bool fusion::isPlainGemm(GemmOp gemm, size_t extras) {
  return gemm->getNumOperands() == 3 + extras && gemm.getPrologue().empty() &&
         !gemm.getScheduleAttr() &&
         (!gemm.getPrecisionAttr() || gemm.getPrecisionAttr().getMode()) &&
         llvm::all_of(gemm->getOperandTypes(), isIndexable) &&
         llvm::all_of(zipMaps(gemm.getExtras(), gemm.getExtraMapsAttr()),
                      [](ElementInput extra) {
                        return extra.second.isProjectedPermutation();
                      });
}

bool fusion::isCheap(linalg::LinalgOp op) {
  return op.getNumDpsInputs() <= 1 &&
         llvm::all_of(
             op.getBlock()->without_terminator(), [](Operation &inner) {
               return isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp,
                          arith::IndexCastOp, linalg::IndexOp>(inner);
             });
}

AffineMap fusion::getInputMap(linalg::LinalgOp op, OpOperand *input) {
  return op.getMatchingIndexingMap(input).compose(
      inversePermutation(op.getMatchingIndexingMap(op.getDpsInitOperand(0))));
}

Operation *fusion::getOnlyReshape(Value value) {
  Operation *user = value.hasOneUse() ? *value.user_begin() : nullptr;
  return isReshape(user) && user->getBlock() == value.getParentBlock()
             ? user
             : nullptr;
}

Value fusion::repeatReshape(ImplicitLocOpBuilder &b, Operation *reshape,
                            Value array) {
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape))
    return tensorcore::reshape(b, array, expand.getReassociationIndices(),
                               expand.getMixedOutputShape());
  return tensorcore::reshape(
      b, array,
      cast<tensor::CollapseShapeOp>(reshape).getReassociationIndices());
}

namespace {
struct Fuse : tensorcore::impl::FusePassBase<Fuse> {
  using Base::Base;

  void fuseAfter(ContractionOp op, EpilogueAdvisor &advisor) {
    gatherConsumers(op);
    for (ContractionOp fused = op; fused;) {
      op = fused;
      if (!(fused = fuseAcrossColumns(op, selectedOnly, advisor)))
        fused = fuseConsumers(op, selectedOnly, advisor);
    }
    if (auto gemm = dyn_cast<GemmOp>(*op))
      for (ContractionOp part : splitGatedGemm(gemm, selectedOnly))
        fuseAfter(part, advisor);
  }

  template <typename Op>
  SmallVector<Op> listOnTensors() {
    return collectHostOps<Op>(getOperation(),
                              [](Op op) { return op->getNumResults() > 0; });
  }

  void runOnOperation() override {
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    // The steps that rewrite every linalg op take only these functions.
    auto whole = ArrayRef(functions).take_front(
        contractionsOnly || selectedOnly ? 0 : functions.size());
    for (func::FuncOp function : whole) {
      expandOuterProducts(function);
      sinkViews(function);
      foldConstants(function, /*isEarly=*/true);
    }
    if (attention && !selectedOnly)
      llvm::for_each(functions, raiseAttentions);
    for (func::FuncOp function : whole) {
      simplifyAttentions(function);
      concatenateParts(function);
      sinkViews(function);
      if (!batchInvariant)
        reassociate(function);
    }
    std::unique_ptr<EpilogueAdvisor> advisor =
        EpilogueAdvisor::create(&getContext(), batchInvariant);
    // An epilogue first takes what needs no second result. The rest waits until
    // the ops have fused with each other, which may leave one.
    for (ContractionOp op : listOnTensors<ContractionOp>())
      while (op && !whole.empty())
        op = fuseConsumers(op, selectedOnly, *advisor, /*maxResults=*/1);
    for (func::FuncOp function : whole) {
      fuseElementwise(function, batchInvariant);
      if (pickLabels(function))
        fuseElementwise(function, batchInvariant);
      if (!batchInvariant)
        shrinkToUses(function);
      scatterAppends(function);
    }
    for (ContractionOp op : listOnTensors<ContractionOp>())
      fuseAfter(op, *advisor);
    // Whether these pay depends on the batch, and can change the schedule.
    if (!batchInvariant)
      for (ContractionOp op : listOnTensors<ContractionOp>())
        fuseColumnSums(op, selectedOnly, *advisor);
    for (PrologueOp op : listOnTensors<PrologueOp>())
      fuseProducer(op, selectedOnly);
    for (func::FuncOp function : whole) {
      foldConstants(function, /*isEarly=*/false);
      separateDestinations(function);
    }
  }
};
} // namespace
