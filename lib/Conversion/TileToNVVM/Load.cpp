//===- Load.cpp - TMA loads and prefetches --------------------------------===//

#include "Conversion/TileToNVVM/Lowerings.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

LogicalResult tile::lower(Thread &t, PrefetchMapOp op) {
  NVVM::PrefetchOp::create(t.b, NVVM::PrefetchCacheLevelAttr(),
                           NVVM::CacheEvictionPriorityAttr(),
                           t.get(op.getMap()), Value(), /*tensormap=*/true);
  return success();
}

static void prefetch(Thread &t, Value address) {
  // A prefetch is only a hint, so chips that lack it can skip it.
  if (t.chip.has(Feature::Prefetch))
    NVVM::PrefetchOp::create(
        t.b,
        NVVM::PrefetchCacheLevelAttr::get(t.b.getContext(),
                                          NVVM::PrefetchCacheLevel::L2),
        NVVM::CacheEvictionPriorityAttr(), address, Value());
}

LogicalResult tile::lower(Thread &t, PrefetchArrayOp op) {
  const View &view = t.getView(op.getSource());
  Int block(t.b, NVVM::BlockIdXOp::create(t.b, t.b.getI32Type()));
  Int offset =
      (block.cast(64) * (t.kernel.getWarps() * kWarpSize) + t.id.cast(64)) *
      kLineBytes;
  int64_t bytes = op.getSource().getType().getNumElements() * view.elementBytes;
  emitIf(t.b, offset < bytes,
         [&] { prefetch(t, t.advance(view.pointer, offset)); });
  return success();
}

LogicalResult tile::lower(Thread &t, PrefetchLineOp op) {
  prefetch(t, t.getElementAddress(op.getSource(), t.getInts(op.getIndices())));
  return success();
}

/// Calls `visit` for each box of this block's share of a tile, with the box's
/// offset in the tile and its indices.
static void forEachBox(Thread &t, LoadOp op,
                       function_ref<void(Int, SmallVector<Int>)> visit) {
  SharedTile tile = op.getBuffer().getType().getTile();
  Layout layout = tile.getLayout();
  int64_t multicast = op.getMulticast();
  Boxes boxes = *op.getTile().splitIntoBoxes(multicast);
  Coord first{op.getRows() ? op.getRows()->front() : 0, 0};
  Int share = t.getRank() % multicast;
  Int start = share * (layout.offsetOf(boxes.step) * tile.getElementBytes());
  SmallVector<Int> origin = t.getInts(op.getIndices());
  SmallVector<Int> coordinates = origin;
  int64_t pitch = boxes.box.row * (boxes.alternate ? multicast : 1);

  for (Coord at{0, 0}; at.column < boxes.share.column;
       at.column += boxes.box.column) {
    for (at.row = 0; at.row < boxes.share.row; at.row += pitch) {
      coordinates.back() =
          origin.back() + share * boxes.step.column + at.column;
      coordinates.end()[-2] =
          origin.end()[-2] + share * boxes.step.row + at.row;
      int64_t left = (boxes.share.row - at.row) / boxes.box.row;
      bool isForAll = !boxes.alternate || left >= multicast;
      emitIf(t.b, isForAll ? Int(t.b, 1, /*bits=*/1) : share < left, [&] {
        visit(start + layout.offsetOf(first + at) * tile.getElementBytes(),
              coordinates);
      });
    }
  }
}

LogicalResult tile::lower(Thread &t, LoadOp op) {
  // The cache policy that `createpolicy.fractional.L2::evict_first` makes.
  constexpr int64_t kEvictFirstPolicy = 0x12F0'0000'0000'0000;
  if (!op.getBarriers() || !op.getIndex())
    return op.emitOpError("has no barrier; run tensorcore-lower-rings first");
  int64_t multicast = op.getMulticast();
  Value mask =
      multicast > 1 ? Int(t.b, (1 << multicast) - 1, /*bits=*/16) : Value();
  Value barrier = getBarrier(t, op.getBarriers(), op.getIndex());
  // On a chip without clusters, ptxas turns a copy to `shared::cluster` into a
  // function call.
  bool ownBlockOnly = !t.chip.has(Feature::Clusters);
  bool im2col = !op.getIndexing().empty();

  auto load = [&](Int offset, SmallVector<Int> indices) {
    if (im2col)
      indices = t.emitIndexing(op.getIndexing(), {indices[0], indices[1]});
    // TMA takes the innermost dimension first.
    SmallVector<Value> offsets;
    for (size_t axes = im2col ? indices.size() / 2 - 1 : 0; axes > 0; --axes)
      offsets.push_back(indices.pop_back_val().cast(16));
    SmallVector<Value> coordinates(indices.rbegin(), indices.rend());
    Value to = t.advance(t.get(op.getBuffer()), offset);
    if (!ownBlockOnly)
      to = LLVM::AddrSpaceCastOp::create(
          t.b, t.getPointerType(NVVM::NVVMMemorySpace::SharedCluster), to);
    NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
        t.b, to, t.get(op.getSource()), coordinates, barrier, offsets, mask,
        op.getEvictFirst() ? Int(t.b, kEvictFirstPolicy, 64) : Value(),
        im2col ? NVVM::TMALoadMode::IM2COL : NVVM::TMALoadMode::TILE,
        ownBlockOnly, NVVM::CTAGroupKindAttr(),
        /*predicate=*/Value());
  };
  forEachBox(t, op, load);
  return success();
}
