//===- Appends.cpp - A concat that adds one row to a cache ----------------===//
//
// As a scatter, the row can be written by the epilogue of the GEMM that
// computes it. The rest of the cache is then copied independently of that GEMM.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Simt/IR/Simt.h"
#include "Dialect/TensorCore/Transforms/Formula/Access.h"
#include "Dialect/TensorCore/Transforms/Fusion/Fusion.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::fusion;

static void scatterAppend(tensor::ConcatOp op) {
  RankedTensorType type = op.getType();
  auto dim = int64_t(op.getDim());
  Value cache = op.getInputs().front(), row = op.getInputs().back();
  auto isStatic = [](Type each) {
    return isIndexable(each) && cast<ShapedType>(each).hasStaticShape();
  };
  // Otherwise the row is contiguous, and is written in place through a view.
  bool isStrided = dim + 1 < type.getRank() &&
                   llvm::product_of(type.getShape().take_front(dim)) > 1;
  if (op.getInputs().size() != 2 || !isStatic(type) || !isStrided ||
      !llvm::all_of(op->getOperandTypes(), isStatic) ||
      OperandDim{row, dim}.getSize() != 1 || !isa<BlockArgument>(cache) ||
      !isa<FloatType>(type.getElementType()))
    return;
  // The copy moves to the start, so a temporary would live much longer.
  if (llvm::none_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  b.setInsertionPointAfterValue(cache);
  SmallVector<OpFoldResult> zeros(type.getRank(), b.getIndexAttr(0)),
      ones(type.getRank(), b.getIndexAttr(1));
  Value whole = tensor::InsertSliceOp::create(
      b, cache, tensor::EmptyOp::create(b, type, ValueRange()), zeros,
      getSizes(b, cache), ones);
  Value place = buildSplat(
      b, arith::ConstantIntOp::create(b, type.getDimSize(dim) - 1, 64),
      {b.getIndexAttr(1)});
  b.setInsertionPoint(op);
  auto scatter = simt::ScatterOp::create(b, type, row, place, Value(), whole,
                                         ArrayRef(dim), ArrayRef(dim));
  simt::buildBody(scatter, {type.getElementType(), type.getElementType()},
                  [](ImplicitLocOpBuilder &, ValueRange elements) {
                    return SmallVector<Value>{elements[0]};
                  });
  replaceWithOutputs(op, scatter.getResults());
}

void fusion::scatterAppends(Operation *function) {
  for (tensor::ConcatOp op : llvm::make_early_inc_range(
           function->getRegion(0).getOps<tensor::ConcatOp>()))
    scatterAppend(op);
}
