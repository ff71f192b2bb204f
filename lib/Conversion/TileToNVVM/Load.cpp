//===- Load.cpp - From global to shared memory ----------------------------===//

#include "Thread.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

LogicalResult tile::lower(Thread &t, PrefetchOp op) {
  NVVM::PrefetchOp::create(t.b, NVVM::PrefetchCacheLevelAttr(),
                           NVVM::CacheEvictionPriorityAttr(),
                           t.get(op.getMap()), Value(), /*tensormap=*/true);
  return success();
}

LogicalResult tile::lower(Thread &t, LoadOp op) {
  if (!op.getBarriers() || !op.getIndex())
    return op.emitOpError("has no barrier; run tensorcore-lower-rings first");
  SharedTile tile = op.getBuffer().getType().getTile();
  Layout layout = tile.getLayout();
  int64_t sharers = op.getSharers();
  Boxes boxes = *tile.splitIntoBoxes(sharers);

  Int share = t.getRank() % sharers;
  Value mask =
      sharers > 1 ? Int(t.b, (1 << sharers) - 1, /*bits=*/16) : Value();
  BasicCoord<Int> origin{t.getInt(op.getRow()) + share * boxes.step.row,
                         t.getInt(op.getColumn()) + share * boxes.step.column};
  Value start =
      t.advance(t.get(op.getBuffer()),
                share * (layout.offsetOf(boxes.step) * tile.elementBytes));
  Value barrier = getBarrier(t, op.getBarriers(), op.getIndex());
  // Without clusters, ptxas makes a call of a copy that may leave the block.
  bool ownBlockOnly = !t.chip.has(Feature::Clusters);

  for (Coord at{0, 0}; at.column < boxes.share.column;
       at.column += boxes.box.column) {
    for (at.row = 0; at.row < boxes.share.row; at.row += boxes.box.row) {
      Value to = t.advance(start, layout.offsetOf(at) * tile.elementBytes);
      if (!ownBlockOnly)
        to = LLVM::AddrSpaceCastOp::create(
            t.b, t.getPointerType(NVVM::NVVMMemorySpace::SharedCluster), to);
      BasicCoord<Int> from = origin + at;
      NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
          t.b, to, t.get(op.getSource()), ValueRange{from.column, from.row},
          barrier, /*im2colOffsets=*/ValueRange(), mask,
          /*l2CacheHint=*/Value(), NVVM::TMALoadMode::TILE, ownBlockOnly,
          NVVM::CTAGroupKindAttr(), /*predicate=*/Value());
    }
  }
  return success();
}
