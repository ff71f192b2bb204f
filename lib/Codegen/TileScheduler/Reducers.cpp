//===- Reducers.cpp - Adding the partials of a split K --------------------===//

#include "Codegen/TileScheduler/Reducers.h"
#include "Builder/Scalars.h"

using namespace mlir;
using namespace mlir::tensorcore;

//===----------------------------------------------------------------------===//
// In the same kernel
//===----------------------------------------------------------------------===//

PartialAdder::PartialAdder(const TileGrid &grid, tile::FragmentType type,
                           int64_t liveWarps)
    : b(grid.b), grid(grid), schedule(grid.schedule), type(type),
      liveWarps(liveWarps) {
  if (schedule.getReducingBlocks() == 1)
    return;
  SharedTile tile =
      getInbox(schedule, liveWarps, type.getLayout().getSize(Index::Register));
  inbox = tile::IndexOp::create(
      b, allocateBuffers(b, 1, tile, type.getElementType()), Int(b, 0));
  arrival = tile::BarriersOp::create(
      b, tile::BarriersType::get(b.getContext(), 1), 1, IntegerAttr());
}

static Int getClusterRank(ImplicitLocOpBuilder &b, const Schedule &schedule) {
  return Int(b, tile::BlockIdOp::create(b).getId()) %
         schedule.getReducingBlocks();
}

Int PartialAdder::getThread() const {
  return Int(b, tile::ThreadIdOp::create(b)) %
         (schedule.getTileWarps() * kWarpSize);
}

void PartialAdder::start() const {
  if (!inbox)
    return;
  Int isFirst = Int(b, tile::ThreadIdOp::create(b)) == 0;
  emitIf(b, isFirst & (getClusterRank(b, schedule) == 0), [&] {
    tile::BarrierExpectOp::create(
        b, arrival, Int(b, 0),
        cast<tile::BufferType>(inbox.getType()).getTile().getBytes());
  });
}

Int PartialAdder::addInCluster(Fragment &sums) const {
  Int rank = getClusterRank(b, schedule), thread = getThread(), zero(b, 0);
  Type element = type.getElementType();
  int64_t count = llvm::size(sums.elements),
          width = kVectorBytes / getStoredBytes(element);
  emitIf(b, rank != 0, [&] {
    for (int64_t first = 0; first < count; first += width)
      tile::SendOp::create(b, ArrayRef(sums.elements).slice(first, width),
                           inbox, thread, (rank - 1) * count + first, arrival);
  });
  emitUpdateIf(b, rank == 0, {sums.elements}, [&] {
    tile::BarrierWaitOp::create(b, arrival, zero, zero);
    for (Value &sum : sums.elements)
      sum = emitAdd(b, emitZero(b, element), sum);
    for (int64_t first = 0; first < count * (schedule.splitK - 1);
         first += width) {
      auto get = tile::BufferGetOp::create(b, SmallVector<Type>(width, element),
                                           inbox, thread, zero + first);
      for (auto [sum, part] : llvm::zip_first(
               MutableArrayRef(sums.elements).slice(first % count, width),
               get.getElements()))
        sum = emitAdd(b, sum, part);
    }
  });
  return rank == 0;
}

void PartialAdder::addSlots(Fragment &sums, const WorkTile &work, Int first,
                            Int count) const {
  // The time goes into waiting for L2, so many loads are in flight at once.
  int64_t registers = llvm::size(sums.elements);
  int64_t atOnce = getPartsAtOnce(schedule, registers);
  Layout layout = type.getLayout();
  Int thread = getThread();
  BasicCoord<Int> warp = layout.apply(Index::Warp, thread / kWarpSize),
                  own = warp + layout.apply(Index::Lane, thread % kWarpSize);
  Int lastRow = (work.end.row - work.origin.row).maxSigned(1) - 1;
  int64_t width = getVectorWidth(layout);
  Value zero = emitZero(b, sums.elements[0].getType());

  auto addSome = [&](Int begin, ValueRange before) {
    SmallVector<tile::GetOp> loads;
    for (int64_t part : llvm::seq(atOnce)) {
      Int slot =
          first + (begin + part).min(count - 1) * schedule.getClusterSize();
      for (int64_t index = 0; index < registers; index += width) {
        BasicCoord<Int> at = own + sums.getOffset(index);
        // A row that was not stored takes the warp's first.
        at.row = (at.row <= lastRow).select(at.row, warp.row);
        loads.push_back(tile::GetOp::create(
            b, SmallVector<Type>(width, zero.getType()), grid.split->partials,
            widenIndices({slot, at.row, at.column}), /*end=*/Value(),
            /*whole=*/true));
      }
    }
    SmallVector<Value> totals(before);
    // The lowering issues adjacent loads together.
    for (tile::GetOp load : loads)
      load->moveBefore(b.getBlock(), b.getInsertionPoint());
    int64_t next = 0;
    for (tile::GetOp load : loads)
      for (Value partial : load.getElements()) {
        auto [part, index] = std::div(next++, registers);
        if (part > 0)
          partial =
              arith::SelectOp::create(b, begin + part < count, partial, zero);
        totals[index] = emitAdd(b, totals[index], partial);
      }
    return totals;
  };
  emitUpdateIf(b, warp.row <= lastRow, {sums.elements}, [&] {
    llvm::copy(emitLoop(b, Int(b, 0), count, atOnce, sums.elements, addSome),
               sums.elements.begin());
  });
}

Int PartialAdder::addIfLast(Fragment &sums, const WorkTile &work) const {
  const SplitK &split = *grid.split;
  tile::StorePartialsOp::create(b, sums.pack(), split.partials, work.slot,
                                (work.end.row - work.origin.row).maxSigned(1));
  int64_t size = schedule.getClusterSize();
  Int block(b, tile::BlockIdOp::create(b).getId());
  Int tile = work.slot / size - block / size, rank = block % size;
  auto [first, count] = split.getRuns(tile);
  if (schedule.splitK > 1)
    count = split.runs / split.cutTiles;
  Int counter = (tile * size + rank).cast(64) * schedule.getTileWarps() +
                (getThread() / kWarpSize).cast(64);
  Int isLast(b, tile::ArriveOp::create(b, b.getI1Type(), split.counters,
                                       counter, count));
  Int slot = split.getSlot(first, tile, rank);
  llvm::fill(sums.elements, emitZero(b, sums.elements[0].getType()));
  emitUpdateIf(b, isLast, {sums.elements},
               [&, count = count] { addSlots(sums, work, slot, count); });
  return isLast;
}

std::pair<Value, Int> PartialAdder::add(Value accumulator,
                                        const WorkTile &work) const {
  if (!schedule.addsPartials()) {
    emitIf(b, work.isPartial, [&] {
      tile::StorePartialsOp::create(b, accumulator, grid.split->partials,
                                    work.slot, /*rows=*/Value());
    });
    return {accumulator, work.isPartial == 0};
  }
  Fragment sums = Fragment::unpack(b, accumulator);
  Int isLive = liveWarps < schedule.getTileWarps()
                   ? getThread() < liveWarps * kWarpSize
                   : Int(b, 1, /*bits=*/1);
  Value isWhole = work.isPartial == 0;
  emitUpdateIf(b, work.isPartial & isLive, {sums.elements, isWhole}, [&] {
    isWhole = inbox ? addInCluster(sums) : addIfLast(sums, work);
  });
  return {sums.pack(), {b, isWhole}};
}

//===----------------------------------------------------------------------===//
// In a second kernel
//===----------------------------------------------------------------------===//

namespace {
/// What a thread of the reduction adds: `width` adjacent elements of each
/// partial, and `slots` of the partials at once.
struct Share {
  int64_t width, slots;
};
} // namespace

/// The time goes into waiting for L2, so all of a thread's loads are in flight
/// at once if they can be.
static Share getShare(const TileGrid &grid) {
  constexpr int64_t kMaxWidth = 4, kLikelySlots = 8;
  int64_t slots = grid.schedule.splitK;
  if (grid.schedule.streamK)
    slots = (grid.split->runs.divideCeil(grid.split->cutTiles.max(1)) + 1)
                .getConstant()
                .value_or(kLikelySlots);
  slots = std::min(slots, kMaxLoadedPartials);
  return {std::min<int64_t>(
              kMaxWidth, llvm::bit_floor<uint64_t>(kMaxLoadedPartials / slots)),
          slots};
}

/// Adds one block's partials of `count` runs, from slot `first` on.
static SmallVector<Value> addPartials(const TileGrid &grid, Share share,
                                      Int first, Int count,
                                      BasicCoord<Int> at) {
  ImplicitLocOpBuilder &b = grid.b;
  Value zero = emitZero(b, getElementTypeOrSelf(grid.split->partials));
  SmallVector<Type> types(share.width, zero.getType());
  auto addSome = [&](Int begin, ValueRange before) {
    SmallVector<tile::GetOp> loads;
    for (int64_t index : llvm::seq(share.slots)) {
      Int slot = first + (begin + index).min(count - 1) *
                             grid.schedule.getClusterSize();
      loads.push_back(tile::GetOp::create(
          b, types, grid.split->partials,
          ValueRange{slot.cast(64), at.row.cast(64), at.column.cast(64)}));
      loads.back().setWhole(true);
    }
    SmallVector<Value> totals(before);
    for (auto [index, load] : llvm::enumerate(loads))
      for (auto [total, partial] : llvm::zip_equal(totals, load.getElements()))
        total = emitAdd(b, total,
                        arith::SelectOp::create(
                            b, begin + int64_t(index) < count, partial, zero));
    return totals;
  };
  return emitLoop(b, Int(b, 0), count, share.slots,
                  SmallVector<Value>(share.width, zero), addSome);
}

void tensorcore::launchReduction(
    const TileGrid &grid, KernelSpec spec, bool alongRows,
    function_ref<void(const ReducedVector &)> finish) {
  constexpr int64_t kWarps = 4;
  ImplicitLocOpBuilder &b = grid.b;
  const Schedule &s = grid.schedule;
  const SplitK &split = *grid.split;
  Share share = getShare(grid);
  int64_t perRow = s.tile.column / share.width, perTile = perRow * s.tile.row;
  spec.setThreads(kWarps,
                  split.cutTiles.cast(64) * (perTile * s.getClusterSize()));

  emitKernel(b, spec, [&] {
    Int blockId(b, tile::BlockIdOp::create(b).getId()),
        thread(b, tile::ThreadIdOp::create(b));
    Int id = blockId.cast(64) * (kWarps * kWarpSize) + thread.cast(64);
    Int block = (id / perTile).cast(32), inTile = (id % perTile).cast(32);
    Int tile = block / s.getClusterSize(), rank = block % s.getClusterSize();
    // A warp's stores run along the result's memory. Where that is down the
    // tile, lanes side by side still read whole sectors.
    int64_t across = alongRows ? perRow : 8 / share.width;
    BasicCoord<Int> local{
        inTile / across % s.tile.row,
        (inTile / (across * s.tile.row) * across + inTile % across) *
            share.width};
    TileCoord coord = grid.locate(split.wholeTiles + tile, rank);
    BasicCoord<Int> at = coord.origin + local;
    auto [first, count] = split.getRuns(tile);

    awaitPriorKernel(b, spec.chip);
    Int isInside = (tile < split.cutTiles) & (at.row < coord.end.row) &
                   (at.column < coord.end.column);
    emitIf(b, isInside, [&, first = first, count = count] {
      finish({coord, local, at,
              addPartials(grid, share, split.getSlot(first, tile, rank), count,
                          local)});
    });
  });
}
