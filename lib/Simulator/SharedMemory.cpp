//===- SharedMemory.cpp - A block's shared memory, and its hazards --------===//

#include "Simulator/SharedMemory.h"

#include "Simulator/Machine.h"

using namespace mlir::tensorcore::sim;

static uint16_t getByteMask(Span span) {
  return ((1U << span.bytes) - 1) << span.offset % kChunkBytes;
}

SharedMemory::SharedMemory(uint32_t bytes)
    : data(bytes), chunks(llvm::divideCeil(bytes, kChunkBytes)) {}

void SharedMemory::checkBounds(Thread &thread, Span span) const {
  if (uint64_t{span.offset} + span.bytes > data.size())
    thread.fault("out-of-bounds access of {0} bytes at offset {1} of {2} bytes "
                 "of shared memory",
                 span.bytes, static_cast<int32_t>(span.offset), data.size());
}

void SharedMemory::reportHazard(Thread &thread, Span span, bool isWrite) {
  const Chunk &chunk = getChunk(span);
  const char *access = isWrite ? "write to" : "read of";
  if (chunk.barrier & getByteMask(span))
    thread.fault("{0} shared memory at offset {1}, which holds an mbarrier",
                 access, span.offset);
  if (chunk.inFlight & getByteMask(span))
    thread.fault(
        "{0} shared memory at offset {1} while a copy is in flight, from {2}",
        access, span.offset, chunk.writer->description);
  if (isWrite)
    thread.fault("write to shared memory at offset {0}, which may still be "
                 "read by {1}",
                 span.offset, chunk.asyncReader->description);
  thread.fault("read of unwritten shared memory at offset {0}", span.offset);
}

SharedMemory::Chunk &SharedMemory::checkWritable(Thread &thread, Span span) {
  checkBounds(thread, span);
  Chunk &chunk = getChunk(span);
  if (chunk.asyncReads || (chunk.inFlight | chunk.barrier) & getByteMask(span))
    reportHazard(thread, span, /*isWrite=*/true);
  return chunk;
}

SharedMemory::Chunk &SharedMemory::checkReadable(Thread &thread, Span span) {
  checkBounds(thread, span);
  if (getByteMask(span) & ~getChunk(span).readable)
    reportHazard(thread, span, /*isWrite=*/false);
  return getChunk(span);
}

void SharedMemory::recordAccess(Thread &thread, Chunk &chunk) {
  unsigned warp = thread.id / kWarpLanes;
  if (!(chunk.unfencedWarps >> warp & 1))
    unfenced[warp].push_back(&chunk);
  chunk.unfencedWarps |= 1U << warp;
  chunk.accessTime = ++thread.block->time;
  chunk.accessor = thread.instruction;
}

void SharedMemory::fence(Thread &thread) {
  thread.proxyFenceTime = thread.block->time;
  unsigned warp = thread.id / kWarpLanes;
  for (Chunk *chunk : unfenced[warp])
    chunk->unfencedWarps &= ~(1U << warp);
  unfenced[warp].clear();
}

const std::byte *SharedMemory::read(Thread &thread, Span span) {
  recordAccess(thread, checkReadable(thread, span));
  return &data[span.offset];
}

std::byte *SharedMemory::write(Thread &thread, Span span) {
  std::byte *destination = beginCopy(thread, span);
  endCopy(thread, span, Proxy::Generic);
  return destination;
}

std::byte *SharedMemory::beginCopy(Thread &thread, Span span) {
  Chunk &chunk = checkWritable(thread, span);
  chunk.readable &= ~getByteMask(span);
  chunk.inFlight |= getByteMask(span);
  chunk.writer = thread.instruction;
  return &data[span.offset];
}

std::byte *SharedMemory::beginAsyncCopy(Thread &thread,
                                        const ThreadBlock &owner, Span span) {
  std::byte *destination = beginCopy(thread, span);
  const Chunk &chunk = getChunk(span);
  // The loader's own fence covers only its own block's memory.
  if (chunk.unfencedWarps &&
      (thread.block != &owner || chunk.accessTime > thread.proxyFenceTime))
    thread.fault(
        "write to shared memory at offset {0} with no "
        "fence.proxy.async since warp {1} of block {2} used it, in {3}",
        span.offset, llvm::countr_zero(chunk.unfencedWarps), owner.index,
        chunk.accessor->description);
  return destination;
}

void SharedMemory::endCopy(Thread &observer, Span span, Proxy proxy) {
  Chunk &chunk = getChunk(span);
  chunk.readable |= getByteMask(span);
  chunk.inFlight &= ~getByteMask(span);
  chunk.writerThread = observer.id;
  if (proxy == Proxy::Generic)
    recordAccess(observer, chunk);
  chunk.writeTime = proxy == Proxy::Generic ? chunk.accessTime : 0;
}

const std::byte *SharedMemory::beginAsyncRead(Thread &thread, Span span) {
  Chunk &chunk = checkReadable(thread, span);
  // The fence may come on either side of the barrier between writer and reader.
  if (chunk.writeTime > thread.proxyFenceTime &&
      chunk.writeTime >
          thread.block->threads[chunk.writerThread].proxyFenceTime)
    thread.fault("read of shared memory at offset {0} with no "
                 "fence.proxy.async since thread {1} wrote it, in {2}",
                 span.offset, chunk.writerThread, chunk.writer->description);
  ++chunk.asyncReads;
  chunk.asyncReader = thread.instruction;
  return &data[span.offset];
}

void SharedMemory::reserveForBarrier(Thread &thread, Span span) {
  Chunk &chunk = checkWritable(thread, span);
  chunk.readable &= ~getByteMask(span);
  chunk.barrier |= getByteMask(span);
}

void CommitGroups::wait(size_t pending,
                        llvm::function_ref<void(Span)> release) {
  if (ends.size() <= pending)
    return;
  size_t groups = ends.size() - pending;
  size_t count = ends[groups - 1];
  for (Span span : llvm::ArrayRef(spans).take_front(count))
    release(span);
  spans.erase(spans.begin(), std::next(spans.begin(), ptrdiff_t(count)));
  ends.erase(ends.begin(), std::next(ends.begin(), ptrdiff_t(groups)));
  for (size_t &end : ends)
    end -= count;
  completed += groups;
}
