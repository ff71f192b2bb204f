//===- Fuse.cpp - The order of fusion's steps -----------------------------===//

#include "Builder/Division.h"
#include "Builder/Scalars.h"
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

  void fuseAfter(ContractionOp op) {
    while (ContractionOp fused = fuseConsumers(op, selectedOnly))
      op = fused;
    if (auto gemm = dyn_cast<GemmOp>(*op))
      for (ContractionOp part : splitGatedGemm(gemm, selectedOnly))
        fuseAfter(part);
  }

  void runOnOperation() override {
    auto isOnTensors = [](Operation *op) { return op->getNumResults() > 0; };
    if (attention && !selectedOnly)
      llvm::for_each(collectHostOps<GemmOp>(getOperation(), isOnTensors),
                     fuseAttention);
    for (ContractionOp op :
         collectHostOps<ContractionOp>(getOperation(), isOnTensors))
      fuseAfter(op);
    if (!contractionsOnly && !selectedOnly)
      for (auto function : getOperation().getOps<func::FuncOp>())
        fuseElementwise(function);
    for (PrologueOp op :
         collectHostOps<PrologueOp>(getOperation(), isOnTensors))
      fuseProducer(op, selectedOnly);
  }
};
} // namespace
