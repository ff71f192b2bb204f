//===- ToTile.cpp - Has each family emit its kernels ----------------------===//

#include "Builder/Scalars.h"
#include "Conversion/Passes.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Schedule/KernelFamily.h"
#include "Schedule/Siblings.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_TENSORCORETOTILEPASS
#include "Conversion/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static LogicalResult lowerToLaunches(ScheduledOp op) {
  Operation *root = getLaunchRoot(op);
  for (ScheduledOp each : getLaunchedOps(root)) {
    if (failed(requireBuffers(each)))
      return failure();
    for (Region &region : each->getRegions())
      if (!region.empty() && failed(verifyScalarOps(region.front())))
        return failure();
  }
  std::unique_ptr<KernelFamily> family = KernelFamily::describe(op);
  if (host::RecomputedOp group = getRecomputed(op))
    root = group;
  ImplicitLocOpBuilder b(op.getLoc(), root);
  if (!family || failed(family->emit(b)))
    return failure();
  root->erase();
  return success();
}

namespace {
struct TensorCoreToTile
    : tensorcore::impl::TensorCoreToTilePassBase<TensorCoreToTile> {
  void runOnOperation() override {
    auto ops =
        llvm::filter_to_vector(getLaunchedOps(getOperation()), leadsLaunch);
    for (ScheduledOp op : ops)
      if (failed(lowerToLaunches(op)))
        return signalPassFailure();
    // Folding leaves many constants behind.
    IRRewriter rewriter(&getContext());
    if (!ops.empty())
      (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};
} // namespace
