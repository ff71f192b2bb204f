//===- MainLoop.cpp - The steps that every product kernel is made of ------===//

#include "MainLoop.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

BufferType MainLoop::getBufferType(Operand operand) const {
  return BufferType::get(getSharedTile(problem, schedule, operand),
                         getElementTypeOrSelf(product.views[int(operand)]));
}

MainLoop::MainLoop(const TileOrder &order)
    : b(order.product.b), order(order), product(order.product),
      problem(product.problem), schedule(product.schedule) {
  ring = RingOp::create(
      b, RingType::get(b.getContext(), schedule.stages,
                       {getBufferType(Operand::A), getBufferType(Operand::B)}));
  if (int64_t buffers =
          schedule.getConsumerWarps() * getStagingDepth(problem, schedule))
    staging = AllocOp::create(
        b, ArrayType::get(b.getContext(), buffers, getBufferType(Operand::C)),
        IntegerAttr());
}

BlockWork MainLoop::start() {
  // Groups cannot be read yet.
  std::optional<BlockWork> turns;
  if (!problem.groups)
    turns.emplace(order);

  if (llvm::any_of(product.maps, [](Value map) { return bool(map); }))
    emitIf(b, LeaderOp::create(b), [&] {
      for (Operand operand : {Operand::A, Operand::B})
        if (Value map = product.maps[int(operand)])
          PrefetchOp::create(b, map);
      if (Value map = product.maps[int(Operand::C)])
        emitIf(b, product.alignedResult, [&] { PrefetchOp::create(b, map); });
    });
  if (schedule.load == CopyKind::TMA)
    SyncOp::create(b, /*cluster=*/schedule.getClusterSize() > 1);
  if (problem.target.chip->has(Feature::DependentLaunch))
    AwaitPriorKernelOp::create(b);
  return turns ? *turns : BlockWork(order);
}

/// The indices that an op takes for a tile that starts at `at`.
SmallVector<Value> MainLoop::getIndices(Operand operand, const Work &work,
                                        BasicCoord<Int> at) const {
  if (problem[operand].windowed)
    return {at.row, at.column};
  return product.getIndices(operand, work.entry, at);
}

void MainLoop::buildLookUp(Region &region, Operand operand, const Work &work) {
  if (!problem[operand].windowed)
    return;
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&region, {}, {b.getI32Type(), b.getI32Type()},
                              {b.getLoc(), b.getLoc()});
  BasicCoord<Int> at{{b, body->getArgument(0)}, {b, body->getArgument(1)}};
  tile::YieldOp::create(b, product.maps[int(operand)]
                               ? product.getCoordinates(operand, work.entry, at)
                               : product.getIndices(operand, work.entry, at));
}

void MainLoop::produce(const Work &work, Int step) {
  Int position = work.position + step;
  load(AcquireOp::create(b, ring, position).getBuffers(), work, step);
  CommitOp::create(b, ring, position);
}

void MainLoop::load(ValueRange buffers, const Work &work, Int step,
                    int64_t part, int64_t parts) {
  for (Operand operand : {Operand::A, Operand::B}) {
    Value view = product.views[int(operand)], buffer = buffers[int(operand)];
    BasicCoord<Int> at{operand == Operand::A ? work.origin.row
                                             : work.origin.column,
                       (work.firstStep + step) * schedule.tileK};
    SmallVector<Value> indices = getIndices(
        operand, work, problem[operand].kMajor ? at : at.transpose());
    if (Value map = product.maps[int(operand)]) {
      auto load = LoadOp::create(b, map, indices, buffer, Value(), Value(),
                                 schedule.getSharers(operand));
      buildLookUp(load.getLookUp(), operand, work);
      continue;
    }
    auto isInside = [&](int64_t dim, int64_t side) {
      int64_t size = cast<MemRefType>(view.getType()).getShape().end()[dim];
      return !problem.groups && !problem[operand].windowed &&
             ShapedType::isStatic(size) && size % side == 0;
    };
    Coord tile = getSharedTile(problem, schedule, operand).shape;
    auto copy = CopyOp::create(
        b, view, indices, buffer, part, parts, schedule.load == CopyKind::Async,
        schedule.load == CopyKind::Gather, isInside(-2, tile.row),
        isInside(-1, tile.column));
    buildLookUp(copy.getLookUp(), operand, work);
  }
}

FragmentType MainLoop::getAccumulatorType() const {
  return FragmentType::get(
      b.getContext(), schedule.tile.row, schedule.tile.column, b.getF32Type(),
      schedule.warps.row, schedule.warps.column, schedule.instruction->warps);
}

void MainLoop::storeResult(Value sums, const Work &work) {
  Value view = product.views[int(Operand::C)];
  bool channelsLast =
      cast<MemRefType>(view.getType()).getStridesAndOffset().first.back() == 1;
  auto store = StoreOp::create(
      b, sums, view, getIndices(Operand::C, work, work.origin), work.end.row,
      work.end.column, product.alignedResult, product.maps[int(Operand::C)],
      staging, getStagingDepth(problem, schedule), problem.groups > 0,
      problem[Operand::C].windowed && channelsLast == schedule.swap);
  buildLookUp(store.getLookUp(), Operand::C, work);

  OpBuilder::InsertionGuard guard(b);
  ValueRange arguments =
      b.createBlock(&store.getBody(), {},
                    {b.getF32Type(), b.getI32Type(), b.getI32Type()},
                    SmallVector<Location>(3, b.getLoc()))
          ->getArguments();
  Value sum = b.createOrFold<arith::SelectOp>(
      work.isPadding, arith::ConstantOp::create(b, b.getF32FloatAttr(0)),
      arguments[0]);
  tile::YieldOp::create(
      b, product.buildElement(sum, work.entry,
                              {Int(b, arguments[1]), Int(b, arguments[2])}));
}

void MainLoop::store(Value sums, const Work &work) {
  emitIf(
      b, work.isPart,
      [&] { SpillOp::create(b, sums, order.split->slots, work.slot); },
      [&] { storeResult(sums, work); });
}

void MainLoop::finishStores() {
  if (product.maps[int(Operand::C)])
    StoreWaitOp::create(b);
}

void MainLoop::drain(Int end) {
  if (schedule.getClusterSize() > 1)
    emitLoop(b, end, end + schedule.stages, 1,
             [&](Int position) { AcquireOp::create(b, ring, position); });
}
