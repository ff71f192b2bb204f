//===- LinalgToTile.cpp - SIMT kernels and their launches -----------------===//

#include "Builder/ArrayTypes.h"
#include "Builder/Linalg.h"
#include "Builder/SourceOps.h"
#include "Codegen/Kernel.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Simt/IR/Loops.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Simt/ArrayOps.h"
#include "Kernels/Simt/Kernel.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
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

static LogicalResult lowerArrayOp(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (op->getNumResults())
    return emitRefusal(op) << "for tensors; run tensorcore-bufferize first";
  for (Type type : op->getOperandTypes())
    if (failed(
            checkArrayType(op->getLoc(), "an operand", cast<MemRefType>(type))))
      return failure();
  if (failed(prepareBody(b, op->getRegion(0).front())) ||
      failed(llvm::TypeSwitch<Operation *, LogicalResult>(op)
                 .Case<ScanOp, ScatterOp, SortOp>(
                     [&](auto typed) { return emitKernels(b, typed); })))
    return failure();
  op->erase();
  return success();
}

/// Lowers a group, a linalg op or a copy.
static LogicalResult lowerNest(Operation *op,
                               const LinalgToTilePassOptions &options) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  bool composes = isa<host::FusedOp>(op) || Loops::get(op);
  FailureOr<Nest> nest = composes ? Nest::compose(b, op) : buildOwnNest(b, op);
  if (failed(nest))
    return failure();
  if (nest->hasWork(b).getConstant() == 0)
    return success();
  if (!composes) {
    Block &body = op->getRegion(0).front();
    emitIf(b, nest->hasWork(b), [&] {
      emitReductionInOrder(b, *nest, Body(body, body.back().getOperands()));
    });
  } else if (nest->reductions.empty()) {
    emitElementwise(b, *nest);
  } else {
    emitReduction(b, *nest, options);
  }
  return success();
}

/// Lowers the ops of `group`, and merges the launches of those that have just
/// one.
static LogicalResult lowerMerged(host::MergedOp group,
                                 const LinalgToTilePassOptions &options) {
  SmallVector<host::LaunchOp> launches;
  for (Operation &op : llvm::make_early_inc_range(*group.getBody())) {
    if (!isa<host::FusedOp>(op) && !Loops::get(&op))
      return op.emitOpError("cannot share a launch");
    op.moveBefore(group);
    Operation *previous = op.getPrevNode();
    if (failed(lowerNest(&op, options)))
      return failure();
    op.erase();
    SmallVector<host::LaunchOp> own;
    for (Operation *made = group->getPrevNode(); made != previous;
         made = made->getPrevNode())
      made->walk([&](host::LaunchOp launch) { own.push_back(launch); });
    if (own.size() == 1 && own[0]->getBlock() == group->getBlock())
      launches.push_back(own[0]);
  }
  ImplicitLocOpBuilder b(group.getLoc(), group);
  mergeLaunches(b, launches);
  return success();
}

/// Erases the kernels that only merged launches needed.
static void eraseUnusedKernels(ModuleOp module,
                               const DenseSet<Operation *> &kept) {
  DenseSet<Attribute> used;
  for (auto launch : collectHostOps<host::LaunchOp>(module))
    used.insert(launch.getKernel().getLeafReference());
  for (auto kernels : module.getOps<gpu::GPUModuleOp>())
    for (auto kernel :
         llvm::make_early_inc_range(kernels.getOps<gpu::GPUFuncOp>()))
      if (!kept.contains(kernel) && !used.contains(kernel.getNameAttr()))
        kernel.erase();
}

namespace {
struct LinalgToTile : tensorcore::impl::LinalgToTilePassBase<LinalgToTile> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    DenseSet<Operation *> given;
    for (auto kernels : module.getOps<gpu::GPUModuleOp>())
      given.insert_range(llvm::make_pointer_range(*kernels.getBody()));

    // These ops come first, because their code has fills and copies.
    SetVector<Operation *> parents;
    for (Operation *op : collectHostOps<Operation *>(module, isArrayOp)) {
      if (isa<host::FusedOp, host::MergedOp>(op->getParentOp()))
        continue;
      parents.insert(op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>());
      if (failed(lowerArrayOp(op)))
        return signalPassFailure();
    }

    SmallVector<Operation *> ops;
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<host::FusedOp, host::MergedOp, linalg::LinalgOp, memref::CopyOp>(
              op))
        ops.push_back(op);
      else if (!isa<gpu::GPUModuleOp, gpu::LaunchOp>(op))
        return WalkResult::advance();
      return WalkResult::skip();
    });
    LinalgToTilePassOptions options{workspaceLimit, batchInvariant};
    for (Operation *op : ops) {
      parents.insert(op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>());
      auto merged = dyn_cast<host::MergedOp>(op);
      if (failed(merged ? lowerMerged(merged, options)
                        : lowerNest(op, options)))
        signalPassFailure();
      else
        op->erase();
    }
    eraseUnusedKernels(module, given);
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
