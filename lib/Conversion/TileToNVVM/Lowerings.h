//===- Lowerings.h - What each tile op becomes ----------------------------===//

#ifndef TENSORCORE_CONVERSION_TILETONVVM_LOWERINGS_H
#define TENSORCORE_CONVERSION_TILETONVVM_LOWERINGS_H

#include "Conversion/TileToNVVM/Thread.h"

namespace mlir::tensorcore::tile {

// clang-format off
#define TENSORCORE_OPS_WITHOUT_BODY(X)                                         \
  X(AllocOp) X(ArriveOp) X(AtomicGetOp) X(AtomicIncrementOp) X(AtomicPutOp)    \
  X(AwaitPriorKernelOp) X(BallotOp) X(BarrierArriveOp) X(BarrierExpectOp)      \
  X(BarrierWaitOp) X(BarriersOp) X(BlockIdOp) X(BufferGetOp) X(BufferPutOp)    \
  X(CopyCommitOp) X(CopyOp) X(CopyWaitOp) X(ElectOp) X(ElementsOp)             \
  X(FromElementsOp) X(GetOp) X(IndexOp) X(IsSettledOp) X(IsValidMetadataOp)    \
  X(LoadOp) X(MmaAsyncOp) X(MmaAsyncRSOp) X(MmaOp) X(MmaWaitOp)                \
  X(NamedBarrierOp) X(PrefetchArrayOp) X(PrefetchLineOp) X(PrefetchMapOp)      \
  X(PromoteOp) X(ProxyFenceOp) X(PutOp) X(ReadFragmentOp) X(ReadMetadataOp)    \
  X(ReportOp) X(SendOp) X(SharedGetOp) X(SharedIncrementOp) X(SharedPutOp)     \
  X(ShuffleXorOp) X(SliceOp) X(StartNextKernelOp) X(StorePartialsOp)           \
  X(StoreBufferOp) X(StoreWaitOp) X(SyncOp) X(SyncWarpOp) X(ThreadIdOp)        \
  X(UndefinedOp) X(WriteFragmentOp) X(ZerosOp)
// clang-format on

// Each overload emits one op's code at the thread's insertion point.
#define DECLARE(Op) LogicalResult lower(Thread &thread, Op op);
TENSORCORE_OPS_WITHOUT_BODY(DECLARE)
#undef DECLARE

/// Emits a branch for each role, and calls `lowerBody` to fill it.
LogicalResult lower(Thread &thread, WarpSpecializeOp op,
                    function_ref<LogicalResult(Block &)> lowerBody);

/// Calls `lowerBody` to emit the region once for each subtile.
LogicalResult lower(Thread &thread, StoreOp op,
                    function_ref<LogicalResult(Block &)> lowerBody);

/// If the op has a region, calls `lowerBody` to emit it once for each of a
/// thread's elements.
LogicalResult lower(Thread &thread, ReadOp op,
                    function_ref<LogicalResult(Block &)> lowerBody);
LogicalResult readThroughRegion(Thread &thread, ReadOp op,
                                function_ref<LogicalResult(Block &)> lowerBody);

/// Calls `lowerBody` to emit the region once for each distinct value that a
/// thread holds.
LogicalResult lower(Thread &thread, TabulateOp op,
                    function_ref<LogicalResult(Block &)> lowerBody);

/// Rewrites conversions to and from 8-bit floats, which LLVM lacks, as integer
/// arithmetic.
void expandByteFloats(Operation *kernel);

/// Widens the two 8-bit floats of type `from` in the i16 `bytes`, exactly, to a
/// word of two 16-bit floats of type `to`.
Value widenBytePair(Thread &thread, Int bytes, Type from, Type to);

/// Writes a warp's `registers`, which have `layout`, to a shared `tile` at
/// `buffer`. They start at `origin` there.
void writeToShared(Thread &thread, ArrayRef<Value> registers,
                   const Layout &layout, const SharedTile &tile, Value buffer,
                   BasicCoord<Int> origin);

/// Orders threads' accesses to the block's shared memory before TMA's.
void emitProxyFence(const Thread &thread);

/// The address of one barrier of an array.
Value getBarrier(const Thread &thread, Value barriers, Value index);

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CONVERSION_TILETONVVM_LOWERINGS_H
