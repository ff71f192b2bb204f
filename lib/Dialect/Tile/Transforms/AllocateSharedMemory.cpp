//===- AllocateSharedMemory.cpp - Offsets in shared memory ----------------===//

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"
#include "tensorcore/Dialect/Tile/Transforms/Passes.h"

namespace mlir::tensorcore::tile {
#define GEN_PASS_DEF_ALLOCATESHAREDMEMORYPASS
#include "tensorcore/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore::tile

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static void allocate(Operation *function, KernelAttr kernel) {
  SmallVector<AllocOp> arrays;
  function->walk([&](AllocOp op) { arrays.push_back(op); });
  auto getTile = [](AllocOp op) { return op.getType().getBuffer().getTile(); };
  // Sizes are multiples of alignments, so this order needs no padding.
  llvm::stable_sort(arrays, [&](AllocOp a, AllocOp b) {
    return getTile(a).getAlignment() > getTile(b).getAlignment();
  });

  int64_t bytes = 0;
  for (AllocOp op : arrays) {
    op.setOffset(bytes);
    bytes += op.getType().getSize() * getTile(op).getBytes();
  }
  function->walk([&](BarriersOp op) {
    op.setOffset(bytes);
    bytes += op.getType().getSize() * kBarrierBytes;
  });
  if (bytes > 0)
    setKernelAttr(function,
                  KernelAttr::get(kernel.getContext(), kernel.getWarps(),
                                  kernel.getCluster(), bytes,
                                  kernel.getDependentLaunch(),
                                  kernel.getBlocksPerSm()));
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
