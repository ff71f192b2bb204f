//===- SharedMemory.h - A block's shared memory, and its hazards ----------===//
//
// Asynchronous work moves its data when it is issued, and then locks the memory
// until a wait covers it. Any access that could tell an early completion from a
// late one touches locked memory and faults, so one run checks both extremes.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_SIMULATOR_SHAREDMEMORY_H
#define TENSORCORE_SIMULATOR_SHAREDMEMORY_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace mlir::tensorcore::sim {

struct DecodedOp;
struct Thread;
struct ThreadBlock;

/// Hazards are tracked for chunks of this size, and swizzles permute them.
constexpr uint32_t kChunkBytes = 16;

/// A shared address is the block's rank in its cluster, shifted by
/// `kRankShift`, plus `kSharedBase`, plus an offset.
constexpr uint32_t kRankShift = 24;
constexpr uint32_t kSharedBase = 1024;

/// The offset of a shared address in whichever block owns it.
inline uint32_t getOwnerOffset(uint64_t address) {
  return address % (1U << kRankShift) - kSharedBase;
}

/// Where a swizzle of `width` bytes puts the chunk at `offset`: bits 7 and up
/// flip bits 4 and up. A width of 16 changes nothing.
inline uint32_t swizzleOffset(uint32_t offset, uint32_t width) {
  return offset ^ (offset >> 3 & (width - kChunkBytes));
}

/// Part of one chunk.
struct Span {
  uint32_t offset, bytes;
};

/// TMA and wgmma go through the async proxy; all else through the generic one.
enum class Proxy : uint8_t { Generic, Async };

/// Methods that take a thread fault in it if the access is not allowed.
class SharedMemory {
public:
  explicit SharedMemory(uint32_t bytes);

  const std::byte *read(Thread &thread, Span span);
  std::byte *write(Thread &thread, Span span);

  /// Nothing may access a copy's destination between `beginCopy` and `endCopy`.
  std::byte *beginCopy(Thread &thread, Span span);
  void endCopy(Thread &observer, Span span, Proxy proxy);

  /// Like `beginCopy`, for a TMA load into `owner`, the block that has this
  /// memory. A proxy fence must separate the load from earlier generic-proxy
  /// accesses to the chunk.
  std::byte *beginAsyncCopy(Thread &thread, const ThreadBlock &owner,
                            Span span);

  /// Executes a `fence.proxy.async`.
  void fence(Thread &thread);

  /// Nothing may write a span between `beginAsyncRead` and `endAsyncRead`.
  const std::byte *beginAsyncRead(Thread &thread, Span span);
  void endAsyncRead(Span span) { --getChunk(span).asyncReads; }

  /// Reserves the span for an mbarrier, so that any other access faults.
  void reserveForBarrier(Thread &thread, Span span);

private:
  struct Chunk {
    /// Byte masks. A byte is readable if it has been written, is not in flight
    /// and is not part of an mbarrier.
    uint16_t readable = 0, inFlight = 0, barrier = 0;
    uint16_t writerThread = 0;
    uint32_t asyncReads = 0;
    /// The time of the last write, or zero if the async proxy made it.
    uint64_t writeTime = 0;
    const DecodedOp *writer = nullptr, *asyncReader = nullptr;
    /// A mask of the warps that have accessed the chunk through the generic
    /// proxy, and have not fenced since; and the last such access.
    uint32_t unfencedWarps = 0;
    uint64_t accessTime = 0;
    const DecodedOp *accessor = nullptr;
  };

  Chunk &getChunk(Span span) { return chunks[span.offset / kChunkBytes]; }
  void checkBounds(Thread &thread, Span span) const;
  Chunk &checkReadable(Thread &thread, Span span);
  Chunk &checkWritable(Thread &thread, Span span);
  void recordAccess(Thread &thread, Chunk &chunk);
  [[noreturn]] void reportHazard(Thread &thread, Span span, bool isWrite);

  std::vector<std::byte> data;
  std::vector<Chunk> chunks;
  /// For each warp, the chunks that have its bit in `unfencedWarps`.
  std::array<std::vector<Chunk *>, 32> unfenced;
};

/// The spans that asynchronous operations have locked, by commit group.
class CommitGroups {
public:
  void add(const DecodedOp *instruction, Span span) {
    latest = instruction;
    spans.push_back(span);
  }
  void commit() { ends.push_back(spans.size()); }

  /// Completes all but the newest `pending` groups.
  void wait(size_t pending, llvm::function_ref<void(Span)> release);

  /// Groups are numbered from zero; the open one is not committed yet.
  uint64_t getOpenGroup() const { return completed + ends.size(); }
  bool isComplete(uint64_t group) const { return group < completed; }

  /// An operation that no wait has covered, or null.
  const DecodedOp *getUnfinished() const {
    return spans.empty() ? nullptr : latest;
  }

private:
  std::vector<Span> spans;
  /// Where each committed group ends in `spans`.
  std::vector<size_t> ends;
  uint64_t completed = 0;
  const DecodedOp *latest = nullptr;
};

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_SHAREDMEMORY_H
