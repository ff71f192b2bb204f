//===- MainLoop.cpp - The steps of every contraction ----------------------===//

#include "MainLoop.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static Type getElementType(Value view) {
  if (auto map = dyn_cast<TensorMapType>(view.getType()))
    return map.getBox().getElementType();
  return cast<MemRefType>(view.getType()).getElementType();
}

MainLoop::MainLoop(ImplicitLocOpBuilder &b, const Problem &problem,
                   const Schedule &schedule, ValueRange views)
    : b(b), problem(problem), schedule(schedule), views(views) {
  auto getBuffer = [&](Operand operand) {
    return BufferType::get(getSharedTile(problem, schedule, operand),
                           getElementType(views[int(operand)]));
  };
  ring = RingOp::create(
      b, RingType::get(b.getContext(), schedule.stages,
                       {getBuffer(Operand::A), getBuffer(Operand::B)}));
  int64_t buffers =
      schedule.getConsumerWarps() * getStagingDepth(problem, schedule);
  staging = AllocOp::create(
      b, ArrayType::get(b.getContext(), buffers, getBuffer(Operand::C)),
      IntegerAttr());
}

void MainLoop::start() {
  if (schedule.load == CopyKind::TMA || schedule.store == CopyKind::TMA)
    emitIf(b, LeaderOp::create(b), [&] {
      for (Value view : views)
        if (isa<TensorMapType>(view.getType()))
          PrefetchOp::create(b, view);
    });
  if (schedule.load == CopyKind::TMA)
    SyncOp::create(b, /*cluster=*/schedule.getClusterSize() > 1);
  if (problem.target.chip->has(Feature::DependentLaunch))
    AwaitPriorKernelOp::create(b);
}

int64_t MainLoop::getSteps() const {
  return llvm::divideCeilSigned(problem.k, schedule.tileK);
}

void MainLoop::produce(Int position, BasicCoord<Int> origin, Int step) {
  load(AcquireOp::create(b, ring, position).getBuffers(), origin, step);
  CommitOp::create(b, ring, position);
}

void MainLoop::load(ValueRange buffers, BasicCoord<Int> origin, Int step,
                    int64_t part, int64_t parts) {
  Int k = step * schedule.tileK;
  for (Operand operand : {Operand::A, Operand::B}) {
    bool isA = operand == Operand::A;
    BasicCoord<Int> at{isA ? origin.row : origin.column, k};
    if (!problem[operand].kMajor)
      at = at.transpose();
    if (schedule.load != CopyKind::TMA) {
      Coord whole = problem[operand].shape;
      Coord tile = getSharedTile(problem, schedule, operand).shape;
      CopyOp::create(
          b, views[int(operand)], at.row, at.column, buffers[int(operand)],
          part, parts, schedule.load == CopyKind::Async,
          whole.row % tile.row == 0, whole.column % tile.column == 0);
      continue;
    }
    LoadOp::create(b, views[int(operand)], at.row, at.column,
                   buffers[int(operand)], Value(), Value(),
                   schedule.getSharers(operand));
  }
}

FragmentType MainLoop::getAccumulatorType() const {
  return FragmentType::get(
      b.getContext(), schedule.tile.row, schedule.tile.column, b.getF32Type(),
      schedule.warps.row, schedule.warps.column, schedule.instruction->warps);
}

void MainLoop::store(Value accumulator, BasicCoord<Int> origin) {
  Value result = views[int(Operand::C)];
  Type type = getAccumulatorType().withElementType(getElementType(result));
  if (type != accumulator.getType())
    accumulator = RoundOp::create(b, type, accumulator);
  StoreOp::create(b, accumulator, result, origin.row, origin.column, staging,
                  getStagingDepth(problem, schedule),
                  problem[Operand::C].getVectorBytes());
}

void MainLoop::finishStores() {
  if (schedule.store == CopyKind::TMA)
    StoreWaitOp::create(b);
}

void MainLoop::drain(Int end) {
  if (schedule.getClusterSize() > 1)
    emitLoop(b, end, end + schedule.stages, 1,
             [&](Int position) { AcquireOp::create(b, ring, position); });
}
