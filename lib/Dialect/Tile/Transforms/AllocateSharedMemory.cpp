//===- AllocateSharedMemory.cpp - Offsets in shared memory ----------------===//

#include "Dialect/Tile/IR/Tile.h"
#include "Dialect/Tile/Transforms/Passes.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::tensorcore::tile {
#define GEN_PASS_DEF_ALLOCATESHAREDMEMORYPASS
#include "Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore::tile

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static LogicalResult allocate(Operation *function, KernelAttr kernel) {
  // A buffer's size is a multiple of its alignment, which grows with its
  // swizzle. So with the widest first, none needs padding.
  int64_t bytes = 0;
  for (int64_t swizzle : kSwizzles) {
    function->walk([&](AllocOp op) {
      SharedTile tile = op.getType().getBuffer().getTile();
      if (tile.swizzle != swizzle)
        return;
      op.setOffset(bytes);
      bytes += op.getType().getSize() * tile.getBytes();
    });
  }
  function->walk([&](BarriersOp op) {
    op.setOffset(bytes);
    bytes += op.getType().getSize() * kBarrierBytes;
  });
  if (bytes == 0)
    return success();

  // The search has chosen the schedule for the planned total.
  if (int64_t planned = kernel.getSharedBytes(); planned && planned != bytes)
    return emitError(function->getLoc(), "the kernel allocates ")
           << bytes << " bytes of shared memory, but " << planned
           << " were planned";
  if (auto module = dyn_cast<gpu::GPUModuleOp>(function->getParentOp());
      module && module.getTargetsAttr()) {
    FailureOr<const Chip *> chip = getChip(module);
    if (failed(chip))
      return failure();
    if (bytes > (*chip)->sharedBytesPerBlock)
      return emitError(function->getLoc(), "the kernel allocates ")
             << bytes << " bytes of shared memory, and " << (*chip)->name
             << " has " << (*chip)->sharedBytesPerBlock;
  }
  setKernelAttr(
      function,
      KernelAttr::get(kernel.getContext(), kernel.getWarps(),
                      kernel.getCluster(), bytes, kernel.getDependentLaunch(),
                      kernel.getBlocksPerSm(), kernel.getPersistent()));
  return success();
}

namespace {
struct AllocateSharedMemory
    : tile::impl::AllocateSharedMemoryPassBase<AllocateSharedMemory> {
  void runOnOperation() override {
    getOperation().walk([&](FunctionOpInterface function) {
      if (KernelAttr kernel = getKernelAttr(function);
          kernel && failed(allocate(function, kernel)))
        signalPassFailure();
    });
  }
};
} // namespace
