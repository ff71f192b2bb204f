//===- DeferViews.cpp - Views next to their users -------------------------===//

#include "Builder/DeferViews.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

void tensorcore::deferViews(Operation *root) {
  SmallVector<Operation *> views;
  root->walk([&](Operation *op) {
    if (isa<memref::CastOp, memref::CollapseShapeOp, memref::ExpandShapeOp,
            memref::ReinterpretCastOp, memref::SubViewOp, memref::TransposeOp,
            tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
            tensor::ExtractSliceOp>(op) &&
        op->getParentRegion()->hasOneBlock())
      views.push_back(op);
  });
  for (Operation *view : llvm::reverse(views)) {
    Operation *first = nullptr;
    for (Operation *user : view->getUsers()) {
      user = view->getBlock()->findAncestorOpInBlock(*user);
      first = first && first->isBeforeInBlock(user) ? first : user;
    }
    if (first && first != view->getNextNode())
      view->moveBefore(first);
  }
}
