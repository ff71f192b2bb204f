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

LogicalResult tile::lower(Thread &t, AtomicIncrementOp op) {
  t.set(op, LLVM::AtomicRMWOp::create(t.b, LLVM::AtomicBinOp::add,
                                      locateWord(t, op), Int(t.b, 1, 64),
                                      kRelaxed, kGpuScope));
  return success();
}

LogicalResult tile::lower(Thread &t, AtomicGetOp op) {
  auto load = LLVM::LoadOp::create(t.b, op.getType(), locateWord(t, op),
                                   sizeof(int64_t));
  load.setOrdering(kRelaxed);
  load.setSyncscope(kGpuScope);
  t.set(op, load);
  return success();
}

LogicalResult tile::lower(Thread &t, AtomicPutOp op) {
  auto store = LLVM::StoreOp::create(t.b, t.get(op.getValue()),
                                     locateWord(t, op), sizeof(int64_t));
  store.setOrdering(kRelaxed);
  store.setSyncscope(kGpuScope);
  return success();
}
