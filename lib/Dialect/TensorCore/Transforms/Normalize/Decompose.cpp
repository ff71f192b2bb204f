//===- Decompose.cpp - Composite ops as generics --------------------------===//

#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/Transforms/Normalize/Normalize.h"
#include "Dialect/TensorCore/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

/// Expands a softmax, which computes in f32 or wider and rounds once.
static void decomposeSoftmax(linalg::SoftmaxOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value x = op.getInput();
  if (!isa<FloatType>(getElementTypeOrSelf(x)) ||
      !isa<FloatType>(getElementTypeOrSelf(op.getOutput())) ||
      !(op.hasPureTensorSemantics() || op.hasPureBufferSemantics()))
    return;
  Type wide = getAccumulatorType(getElementTypeOrSelf(x));
  AffineMap all = b.getMultiDimIdentityMap(op.getInputOperandRank());
  AffineMap rows = all.dropResult(int64_t(op.getDimension()));

  Value rowMax = getOutput(buildGeneric(
      b, {{x, all}},
      {buildFilled(b, x, rows, b.getFloatAttr(wide, -HUGE_VAL)), rows},
      [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return arith::MaximumFOp::create(b, convertFloat(b, e[0], wide), e[1]);
      }));
  Value powers = getOutput(buildGeneric(
      b, {{x, all}, {rowMax, rows}},
      {allocateLike(b, x, getSizes(b, x), wide), all},
      [&](ImplicitLocOpBuilder &b, ValueRange e) -> Value {
        return math::ExpOp::create(
            b, arith::SubFOp::create(b, convertFloat(b, e[0], wide), e[1]));
      }));
  Value sum = getOutput(buildGeneric(
      b, {{powers, all}}, {buildFilled(b, x, rows, b.getZeroAttr(wide)), rows},
      [](ImplicitLocOpBuilder &b, ValueRange e) {
        return emitAdd(b, e[0], e[1]);
      }));
  op->replaceAllUsesWith(buildGeneric(
      b, {{powers, all}, {sum, rows}}, {op.getOutput(), all},
      [](ImplicitLocOpBuilder &b, ValueRange e) {
        return convertFloat(b, arith::DivFOp::create(b, e[0], e[1]),
                            e[2].getType());
      }));
  op.erase();
}

static void decomposeGather(tensor::GatherOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  ArrayRef<int64_t> picked = op.getGatherDims();
  int64_t batch = op.getIndicesType().getRank() - 1;
  int64_t rank = op.getSourceType().getRank(), loops = op.getType().getRank();
  bool keepsDims = loops == batch + rank;

  SmallVector<OpFoldResult> sizes = getSizes(b, op.getIndices());
  sizes.pop_back();
  for (auto [dim, size] : llvm::enumerate(getSizes(b, op.getSource())))
    if (!llvm::is_contained(picked, dim) || keepsDims)
      sizes.push_back(llvm::is_contained(picked, dim) ? b.getIndexAttr(1)
                                                      : size);
  AffineMap all = b.getMultiDimIdentityMap(loops);
  SmallVector<ElementInput> coordinates;
  for (size_t index : llvm::seq(picked.size()))
    coordinates.emplace_back(
        op.getIndices(), all.getSliceMap(0, batch).insertResult(
                             b.getAffineConstantExpr(int64_t(index)), batch));

  auto body = [&](ImplicitLocOpBuilder &b, ValueRange given) {
    SmallVector<Value> at;
    for (int64_t dim = 0, loop = batch; dim < rank; ++dim) {
      bool isPicked = llvm::is_contained(picked, dim);
      at.push_back(isPicked
                       ? getValueOrCreateCastToIndexLike(
                             b, b.getLoc(), b.getIndexType(),
                             given[llvm::find(picked, dim) - picked.begin()])
                       : linalg::IndexOp::create(b, loop));
      loop += !isPicked || keepsDims;
    }
    return readElement(b, op.getSource(), at);
  };
  Value empty = allocateLike(b, op, sizes, op.getType().getElementType());
  op.replaceAllUsesWith(
      getOutput(buildGeneric(b, coordinates, {empty, all}, body)));
  op.erase();
}

namespace {
struct Decompose : tensorcore::impl::DecomposePassBase<Decompose> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    convertElementwiseOps(module);
    llvm::for_each(collectHostOps<linalg::LinalgOp>(module),
                   expandAffineIndices);
    llvm::for_each(collectHostOps<linalg::SoftmaxOp>(module), decomposeSoftmax);
    llvm::for_each(collectHostOps<tensor::GatherOp>(module), decomposeGather);
    llvm::for_each(collectHostOps<linalg::GenericOp>(module), decomposeArgMax);
  }
};
} // namespace
