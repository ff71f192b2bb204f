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

static void allocate(Operation *function, KernelAttr kernel) {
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
  if (bytes > 0)
    setKernelAttr(
        function,
        KernelAttr::get(kernel.getContext(), kernel.getWarps(),
                        kernel.getCluster(), bytes, kernel.getDependentLaunch(),
                        kernel.getBlocksPerSm(), kernel.getPersistent()));
}

namespace {
struct AllocateSharedMemory
    : tile::impl::AllocateSharedMemoryPassBase<AllocateSharedMemory> {
  void runOnOperation() override {
    getOperation().walk([](FunctionOpInterface function) {
      if (KernelAttr kernel = getKernelAttr(function))
        allocate(function, kernel);
    });
  }
};
} // namespace
