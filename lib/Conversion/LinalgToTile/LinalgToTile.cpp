//===- LinalgToTile.cpp - Plain kernels and their launches ----------------===//

#include "Kernel.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_LINALGTOTILEPASS
#include "tensorcore/Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::plain;

static FailureOr<Nest> buildNest(ImplicitLocOpBuilder &b, memref::CopyOp op) {
  auto type = dyn_cast<MemRefType>(op.getSource().getType());
  AffineMap identity = b.getMultiDimIdentityMap(type ? type.getRank() : 0);
  return Nest::build(b, op, op.getSource(), op.getTarget(),
                     {identity, identity}, Body(1));
}

static FailureOr<Nest> buildNest(ImplicitLocOpBuilder &b, linalg::LinalgOp op) {
  Block &block = *op.getBlock();
  if (op.getNumDpsInits() == 0)
    return b.emitError() << "'" << op->getName() << "' has no result";
  if (failed(verifyScalarOps(block)))
    return failure();
  return Nest::build(b, op, op.getDpsInputs(), op.getDpsInits(),
                     op.getIndexingMapsArray(),
                     Body(block, block.getTerminator()->getOperands()));
}

/// Whether it reuses its inputs as a product of matrices does. One with a
/// vector is bound by memory, as any reduction is.
static bool wantsTensorCores(linalg::LinalgOp op) {
  if (isa<linalg::ConvolutionOpInterface>(*op) ||
      linalg::isaConvolutionOpInterface(op))
    return op.getNumDpsInputs() >= 2 &&
           Body(*op.getBlock(), op.getBlock()->getTerminator()->getOperands())
               .reads(1);
  FailureOr<linalg::ContractionDimensions> dims =
      linalg::inferContractionDims(op);
  return succeeded(dims) && !dims->m.empty() && !dims->n.empty() &&
         !dims->k.empty();
}

static LogicalResult lowerPlainOp(Operation *op,
                                  const LinalgToTilePassOptions &options) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  FailureOr<Nest> nest = structured ? buildNest(b, structured)
                                    : buildNest(b, cast<memref::CopyOp>(op));
  if (failed(nest))
    return failure();
  if (structured && wantsTensorCores(structured))
    emitRemark(op->getLoc())
        << "'" << op->getName()
        << "' runs as a plain reduction, without tensor cores or tiling, "
           "which is many times slower than tensorcore.gemm";
  bool reduces = llvm::any_of(nest->loops, [](const Loop &loop) {
    return loop.isReduction && loop.size.getConstant() != 1;
  });
  emitIf(b, nest->hasWork(b), [&] {
    reduces ? emitReduction(b, *nest, options) : emitElementwise(b, *nest);
  });
  op->erase();
  return success();
}

namespace {
struct LinalgToTile : tensorcore::impl::LinalgToTilePassBase<LinalgToTile> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isa<linalg::LinalgOp, memref::CopyOp>(op))
        return isa<gpu::GPUModuleOp, gpu::LaunchOp>(op) ? WalkResult::skip()
                                                        : WalkResult::advance();
      ops.push_back(op);
      return WalkResult::skip();
    });
    SetVector<Operation *> parents;
    for (Operation *op : ops) {
      parents.insert(op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>());
      if (failed(lowerPlainOp(op, {workspaceLimit, batchInvariant})))
        signalPassFailure();
    }
    // Planning leaves arithmetic behind, which the host would run on each call.
    for (Operation *parent : parents)
      parent->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        if (isa<arith::ArithDialect, memref::MemRefDialect>(op->getDialect()) &&
            isOpTriviallyDead(op))
          op->erase();
      });
  }
};
} // namespace
