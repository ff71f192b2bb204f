//===- LinalgToTile.cpp - SIMT kernels and their launches -----------------===//

#include "Builder/ArrayTypes.h"
#include "Builder/Linalg.h"
#include "Builder/SourceOps.h"
#include "Builder/Views.h"
#include "Codegen/Kernel.h"
#include "Dialect/Host/IR/Effects.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Simt/ArrayOps.h"
#include "Kernels/Simt/Kernel.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_LINALGTOTILEPASS
#include "Kernels/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::simt;

static FailureOr<Nest> buildNest(ImplicitLocOpBuilder &b, memref::CopyOp op) {
  auto type = dyn_cast<MemRefType>(op.getSource().getType());
  AffineMap identity = b.getMultiDimIdentityMap(type ? type.getRank() : 0);
  return Nest::build(b, op, op.getSource(), op.getTarget(),
                     {identity, identity}, Body(1));
}

/// Verifies the ops of `block`, and adds the checks that they need.
static LogicalResult prepareBody(ImplicitLocOpBuilder &b, Block &block,
                                 ValueRange accumulators) {
  // Sizes are read on the host, not in the kernel.
  for (auto size : llvm::make_early_inc_range(block.getOps<memref::DimOp>()))
    if (std::optional<int64_t> dim = getFixedDim(size)) {
      size.replaceAllUsesWith(getSize(b, size.getSource(), *dim).toIndex());
      size.erase();
    }
  for (auto load : block.getOps<memref::LoadOp>())
    if (failed(checkArrayType(load.getLoc(), "an array", load.getMemRefType())))
      return failure();
  if (failed(verifyScalarOps(block)))
    return failure();
  addChecks(b, block, accumulators);
  return success();
}

static LogicalResult lowerArrayOp(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (op->getNumResults())
    return emitRefusal(op) << "for tensors; run tensorcore-bufferize first";
  for (Type type : op->getOperandTypes())
    if (failed(
            checkArrayType(op->getLoc(), "an operand", cast<MemRefType>(type))))
      return failure();
  if (failed(prepareBody(b, op->getRegion(0).front(), {})) ||
      failed(llvm::TypeSwitch<Operation *, LogicalResult>(op)
                 .Case<ScanOp, ScatterOp, SortOp>(
                     [&](auto typed) { return emitKernels(b, typed); })))
    return failure();
  op->erase();
  return success();
}

static FailureOr<Nest> buildNest(ImplicitLocOpBuilder &b, linalg::LinalgOp op) {
  Block &block = *op.getBlock();
  if (op.getNumDpsInits() == 0)
    return b.emitError() << getSourceName(op) << " has no result";
  if (failed(prepareBody(b, block, op.getRegionOutputArgs())))
    return failure();
  return Nest::build(b, op, op.getDpsInputs(), op.getDpsInits(),
                     op.getIndexingMapsArray(),
                     Body(block, block.getTerminator()->getOperands()));
}

static LogicalResult lowerSimtOp(Operation *op,
                                 const LinalgToTilePassOptions &options) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  FailureOr<Nest> nest = structured ? buildNest(b, structured)
                                    : buildNest(b, cast<memref::CopyOp>(op));
  if (failed(nest))
    return failure();
  bool reduces = llvm::any_of(nest->loops, [](const Loop &loop) {
    return loop.isReduction && loop.size.getConstant() != 1;
  });
  emitIf(b, nest->hasWork(b), [&] {
    reduces ? emitReduction(b, *nest, options) : emitElementwise(b, *nest);
  });
  op->erase();
  return success();
}

/// Erases the fills of the group's results that directly precede it, and
/// returns their scalars.
static DenseMap<Value, Value> takeFills(host::FusedOp group) {
  DenseSet<Value> outputs;
  for (auto op : group.getBody()->getOps<linalg::LinalgOp>())
    outputs.insert_range(op.getDpsInits());
  DenseMap<Value, Value> fills;
  for (Operation *next = group->getPrevNode(); next;) {
    Operation *op = std::exchange(next, next->getPrevNode());
    if (host::leavesArraysAlone(op))
      continue;
    auto fill = dyn_cast<linalg::FillOp>(op);
    if (!fill || !outputs.erase(getOutput(fill)) ||
        fill.getInputs()[0].getType() != getElementTypeOrSelf(getOutput(fill)))
      break;
    fills[getOutput(fill)] = fill.getInputs()[0];
    fill.erase();
  }
  return fills;
}

static LogicalResult lowerGroup(host::FusedOp group) {
  RowBuffers buffers{{}, takeFills(group)};
  for (auto op : group.getBody()->getOps<linalg::LinalgOp>())
    for (Value output : op.getDpsInits())
      if (output.getDefiningOp<memref::AllocOp>() &&
          llvm::all_of(output.getUsers(), [&](Operation *user) {
            return user->getParentOp() == group;
          }))
        buffers.inner.insert(output);
  ImplicitLocOpBuilder b(group.getLoc(), group);
  SmallVector<Nest, 0> nests;
  for (Operation &member : *group.getBody()) {
    auto op = dyn_cast<linalg::LinalgOp>(member);
    if (!op)
      return member.emitOpError("cannot be fused");
    FailureOr<Nest> nest = buildNest(b, op);
    if (failed(nest))
      return failure();
    nests.push_back(*nest);
  }
  if (failed(emitRows(b, group, nests, buffers)))
    return failure();
  group.erase();
  return success();
}

namespace {
struct LinalgToTile : tensorcore::impl::LinalgToTilePassBase<LinalgToTile> {
  using Base::Base;

  void runOnOperation() override {
    // Lower the fused groups first, because they absorb the fills before them.
    SetVector<Operation *> parents;
    for (auto group : collectHostOps<host::FusedOp>(getOperation())) {
      parents.insert(group->getParentWithTrait<OpTrait::IsIsolatedFromAbove>());
      if (failed(lowerGroup(group)))
        return signalPassFailure();
    }

    // These ops come next, because their code has fills and copies.
    for (Operation *op :
         collectHostOps<Operation *>(getOperation(), isArrayOp)) {
      parents.insert(op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>());
      if (failed(lowerArrayOp(op)))
        return signalPassFailure();
    }

    SmallVector<Operation *> ops;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<linalg::LinalgOp, memref::CopyOp>(op))
        ops.push_back(op);
      else if (!isa<gpu::GPUModuleOp, gpu::LaunchOp>(op))
        return WalkResult::advance();
      return WalkResult::skip();
    });
    for (Operation *op : ops) {
      parents.insert(op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>());
      if (failed(lowerSimtOp(op, {workspaceLimit, batchInvariant})))
        signalPassFailure();
    }
    // Planning leaves dead arithmetic, which the host would run on each call.
    for (Operation *parent : parents)
      parent->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        if (isa<arith::ArithDialect, memref::MemRefDialect>(op->getDialect()) &&
            isOpTriviallyDead(op))
          op->erase();
      });
  }
};
} // namespace
