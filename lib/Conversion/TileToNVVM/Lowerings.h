//===- Lowerings.h - What each tile op becomes ----------------------------===//

#ifndef TENSORCORE_CONVERSION_TILETONVVM_LOWERINGS_H
#define TENSORCORE_CONVERSION_TILETONVVM_LOWERINGS_H

#include "Conversion/TileToNVVM/Thread.h"

namespace mlir::tensorcore::tile {

// Each overload emits one op's code at the thread's insertion point.
LogicalResult lower(Thread &thread, AllocOp op);
LogicalResult lower(Thread &thread, AwaitPriorKernelOp op);
LogicalResult lower(Thread &thread, BarrierArriveOp op);
LogicalResult lower(Thread &thread, BarrierExpectOp op);
LogicalResult lower(Thread &thread, BarrierWaitOp op);
LogicalResult lower(Thread &thread, BarriersOp op);
LogicalResult lower(Thread &thread, BlockIdOp op);
LogicalResult lower(Thread &thread, CopyCommitOp op);
LogicalResult lower(Thread &thread, CopyOp op);
LogicalResult lower(Thread &thread, CopyWaitOp op);
LogicalResult lower(Thread &thread, ElementsOp op);
LogicalResult lower(Thread &thread, ShuffleXorOp op);
LogicalResult lower(Thread &thread, PromoteOp op);
LogicalResult lower(Thread &thread, FromElementsOp op);
LogicalResult lower(Thread &thread, GetOp op);
LogicalResult lower(Thread &thread, IndexOp op);
LogicalResult lower(Thread &thread, ElectOp op);
LogicalResult lower(Thread &thread, LoadOp op);
LogicalResult lower(Thread &thread, MmaAsyncOp op);
LogicalResult lower(Thread &thread, MmaAsyncRSOp op);
LogicalResult lower(Thread &thread, MmaOp op);
LogicalResult lower(Thread &thread, MmaWaitOp op);
LogicalResult lower(Thread &thread, PrefetchMapOp op);
LogicalResult lower(Thread &thread, ProxyFenceOp op);
LogicalResult lower(Thread &thread, PutOp op);
LogicalResult lower(Thread &thread, ReadMetadataOp op);
LogicalResult lower(Thread &thread, ReportOp op);
LogicalResult lower(Thread &thread, StorePartialsOp op);
LogicalResult lower(Thread &thread, StoreWaitOp op);
LogicalResult lower(Thread &thread, SyncOp op);
LogicalResult lower(Thread &thread, ThreadIdOp op);
LogicalResult lower(Thread &thread, PrefetchLineOp op);
LogicalResult lower(Thread &thread, UndefinedOp op);
LogicalResult lower(Thread &thread, IsValidMetadataOp op);
LogicalResult lower(Thread &thread, PrefetchArrayOp op);
LogicalResult lower(Thread &thread, ZerosOp op);

/// Emits a branch for each role, and calls `lowerBody` to fill it.
LogicalResult lower(Thread &thread, WarpSpecializeOp op,
                    function_ref<LogicalResult(Block &)> lowerBody);

/// Calls `lowerBody` to emit the region once for each of a thread's elements.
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

/// Orders threads' accesses to the block's shared memory before TMA's.
void emitProxyFence(const Thread &thread);

/// The address of one barrier of an array.
Value getBarrier(const Thread &thread, Value barriers, Value index);

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CONVERSION_TILETONVVM_LOWERINGS_H
