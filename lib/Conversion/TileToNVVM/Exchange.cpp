//===- Exchange.cpp - How SIMT threads and blocks talk --------------------===//

#include "Conversion/TileToNVVM/Lowerings.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

static constexpr StringLiteral kGpuScope = "device", kBlockScope = "block";
static constexpr LLVM::AtomicOrdering kRelaxed =
    LLVM::AtomicOrdering::monotonic;

LogicalResult tile::lower(Thread &t, BallotOp op) {
  t.set(op, NVVM::VoteSyncOp::create(t.b, t.b.getI32Type(), Int(t.b, -1),
                                     t.get(op.getCondition()),
                                     NVVM::VoteSyncKind::ballot));
  return success();
}

LogicalResult tile::lower(Thread &t, SyncWarpOp) {
  t.syncWarp();
  return success();
}

LogicalResult tile::lower(Thread &t, SharedGetOp op) {
  int64_t bytes = getStoredBytes(op.getType());
  Value stored = LLVM::LoadOp::create(
      t.b, t.b.getIntegerType(8 * bytes),
      t.advance(t.sharedMemory, t.getInt(op.getOffset())), bytes);
  t.set(op, t.fromStored(stored, op.getType()));
  return success();
}

LogicalResult tile::lower(Thread &t, SharedPutOp op) {
  LLVM::StoreOp::create(t.b, t.toStored(t.get(op.getValue())),
                        t.advance(t.sharedMemory, t.getInt(op.getOffset())),
                        getStoredBytes(op.getValue().getType()));
  return success();
}

LogicalResult tile::lower(Thread &t, SharedIncrementOp op) {
  LLVM::AtomicRMWOp::create(t.b, LLVM::AtomicBinOp::add,
                            t.advance(t.sharedMemory, t.getInt(op.getOffset())),
                            Int(t.b, 1), kRelaxed, kBlockScope);
  return success();
}

template <typename Op>
static Value locateWord(Thread &t, Op op) {
  return t.getElementAddress(op.getWords(), t.getInt(op.getIndex()));
}

static Int increment(Thread &t, Value word) {
  return {t.b, LLVM::AtomicRMWOp::create(t.b, LLVM::AtomicBinOp::add, word,
                                         Int(t.b, 1, 64), kRelaxed, kGpuScope)};
}

static void storeWord(Thread &t, Value value, Value word, bool release) {
  auto store = LLVM::StoreOp::create(t.b, value, word, sizeof(int64_t));
  store.setOrdering(release ? LLVM::AtomicOrdering::release : kRelaxed);
  store.setSyncscope(kGpuScope);
}

LogicalResult tile::lower(Thread &t, AtomicIncrementOp op) {
  t.set(op, increment(t, locateWord(t, op)));
  return success();
}

LogicalResult tile::lower(Thread &t, AtomicGetOp op) {
  auto load = LLVM::LoadOp::create(t.b, op.getType(), locateWord(t, op),
                                   sizeof(int64_t));
  load.setOrdering(op.getAcquire() ? LLVM::AtomicOrdering::acquire : kRelaxed);
  load.setSyncscope(kGpuScope);
  t.set(op, load);
  return success();
}

LogicalResult tile::lower(Thread &t, AtomicPutOp op) {
  storeWord(t, t.get(op.getValue()), locateWord(t, op), op.getRelease());
  return success();
}

LogicalResult tile::lower(Thread &t, ArriveOp op) {
  auto fence = [&] {
    LLVM::FenceOp::create(t.b, LLVM::AtomicOrdering::acq_rel, kGpuScope);
  };
  auto arrive = [&]() -> SmallVector<Value> {
    Value word = t.getElementAddress(op.getCounters(), t.getInt(op.getIndex()));
    Int count = t.getInt(op.getCount()).cast(64);
    fence();
    Int isLast = increment(t, word) == count - 1;
    emitIf(t.b, isLast, [&] {
      fence();
      storeWord(t, count.like(0), word, /*release=*/false);
    });
    return {isLast.cast(32)};
  };
  // The first lane's fences speak for the others across these two barriers.
  t.syncWarp();
  Int zero(t.b, 0);
  Int isLast(t.b, emitIfElse(t.b, t.lane == 0, arrive,
                             [&] { return SmallVector<Value>{zero}; })[0]);
  t.syncWarp();
  t.set(op, t.shuffle(isLast, zero) != 0);
  return success();
}
