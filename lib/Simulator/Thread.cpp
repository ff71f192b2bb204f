//===- Thread.cpp - How a thread waits, converges and exits ---------------===//

#include "Simulator/Machine.h"

using namespace mlir::tensorcore::sim;

void WaitList::waitUntil(Thread &thread, llvm::function_ref<bool()> isDone,
                         Explanation explanation) {
  while (!isDone()) {
    threads.push_back(&thread);
    thread.explanation = explanation;
    thread.block->cluster.suspend(thread);
  }
}

void WaitList::wake() {
  for (Thread *thread : threads)
    thread->warp->ready |= thread->getLaneBit();
  threads.clear();
}

Warpgroup &Thread::getWarpgroup() const {
  return block->warpgroups[id / kWarpgroupLanes];
}

void Thread::stop(const llvm::formatv_object_base &cause) {
  block->cluster.stop(
      *this, llvm::formatv("{0}\n  in block {1}, thread {2}: {3}", cause.str(),
                           block->index, id, instruction->description));
}

//===----------------------------------------------------------------------===//
// Convergence
//===----------------------------------------------------------------------===//

/// The lanes that wait to converge at the instruction where `thread` is.
static uint32_t getLanesAtSameOp(const Thread &thread) {
  uint32_t lanes = 0;
  for (const Thread &other : thread.warp->lanes)
    if (other.instruction == thread.instruction)
      lanes |= other.getLaneBit();
  return lanes & thread.warp->gathered;
}

void Thread::convergeLanes(uint32_t mask, llvm::function_ref<void()> action) {
  if (!(mask & getLaneBit()))
    fault("the thread is not in its own member mask, {0:x8}", mask);
  auto explain = [&]() -> std::string {
    if (!(warp->gathered & getLaneBit()))
      return warp->executor->explanation();
    return llvm::formatv("lanes {0:x8} of the warp, which do not reach it",
                         mask & warp->live & ~getLanesAtSameOp(*this));
  };

  warp->gathered |= getLaneBit();
  do {
    uint32_t members = mask & warp->live;
    if (!(members & ~warp->gathered) && !(members & ~getLanesAtSameOp(*this))) {
      // An exit may have woken the others, and the action may wait.
      warp->gathered &= ~members;
      warp->ready &= ~members;
      warp->executor = this;
      action();
      warp->ready |= members & ~getLaneBit();
      return;
    }
    explanation = explain;
    block->cluster.suspend(*this);
  } while (warp->gathered & getLaneBit());
}

void Thread::convergeWarp(llvm::function_ref<void()> action) {
  convergeLanes(kAllLanes, [&] {
    if (warp->live != kAllLanes)
      fault("lanes {0:x8} of the warp do not reach it: they have exited or "
            "were never launched",
            ~warp->live);
    action();
  });
}

void Thread::convergeWarpgroup(llvm::function_ref<void()> action) {
  convergeWarp([&] {
    Warpgroup &group = getWarpgroup();
    if (group.arrivals && group.instruction != instruction)
      fault("the warpgroup has diverged: another of its warps is at {0}",
            group.instruction->description);
    group.instruction = instruction;
    uint64_t generation = group.generation;
    if (++group.arrivals == kWarpgroupLanes / kWarpLanes) {
      action();
      group.arrivals = 0;
      ++group.generation;
      group.waiters.wake();
    }
    group.waiters.waitUntil(
        *this, [&] { return group.generation != generation; },
        [] { return "the rest of the warpgroup, which does not reach it"; });
  });
}

//===----------------------------------------------------------------------===//
// Addresses
//===----------------------------------------------------------------------===//

std::byte *Thread::accessGlobal(Access access, uint64_t address, uint64_t bytes,
                                uint64_t alignment) {
  const Launch &launch = block->cluster.launch;
  const GlobalMemory &global = launch.global;
  std::byte *data = global.find(address, bytes);
  if (!data)
    fault("out-of-bounds access of {0} bytes of global memory {1}", bytes,
          global.describe(address));
  if (address & (alignment - 1))
    fault("misaligned access to global memory {0}: it needs a multiple of {1}",
          global.describe(address), alignment);
  if (access == Access::Write) {
    if (isEarly)
      fault("write to global memory before griddepcontrol.wait, in a dependent "
            "launch");
    launch.stream.addKernelWrite(address, bytes);
  } else if (isEarly) {
    if (const std::string *writer = launch.stream.findWriter(address, bytes))
      fault("read of global memory {0} before griddepcontrol.wait, while {1} "
            "may still write it",
            global.describe(address), *writer);
  }
  if (access == Access::Read && launch.visibility)
    if (auto race = launch.visibility->findRace(block->index, address, bytes))
      fault("read of global memory {0}, which block {1} wrote, with no {2}",
            global.describe(address), race->writer,
            race->isReleased ? "atomic read and acquire by the reader since"
                             : "release and atomic write by the writer since");
  return data;
}

void Thread::writeGlobal(std::byte *to, const std::byte *from,
                         uint64_t bytes) const {
  if (Visibility *visibility = block->cluster.launch.visibility)
    visibility->addWrite(block->index, reinterpret_cast<uint64_t>(to), bytes,
                         std::memcmp(to, from, bytes) != 0);
  std::memcpy(to, from, bytes);
}

uint32_t Thread::getSharedOffset(uint64_t address, uint32_t alignment) {
  uint32_t offset = address - (block->rank << kRankShift) - kSharedBase;
  checkSharedAlignment(offset, alignment);
  return offset;
}

void Thread::checkSharedAlignment(uint32_t offset, uint32_t alignment) {
  if (offset & (alignment - 1))
    fault("misaligned access to shared memory at offset {0}: it needs a "
          "multiple of {1}",
          static_cast<int32_t>(offset), alignment);
}

ThreadBlock &Thread::getOwner(uint64_t address) {
  return getPeer(static_cast<uint32_t>(address) >> kRankShift);
}

ThreadBlock &Thread::getPeer(uint64_t rank) {
  std::deque<ThreadBlock> &blocks = block->cluster.blocks;
  if (rank >= blocks.size())
    fault("out-of-bounds access to rank {0} of a cluster of {1}", rank,
          blocks.size());
  if (!blocks[rank].liveWarps)
    fault("access to block {0}, which has exited", blocks[rank].index);
  return blocks[rank];
}

//===----------------------------------------------------------------------===//
// Exit
//===----------------------------------------------------------------------===//

static void checkFinished(Thread &thread, const CommitGroups &groups) {
  if (const DecodedOp *unfinished = groups.getUnfinished())
    thread.fault("exit with work in flight, from {0}", unfinished->description);
}

void Thread::exit() {
  checkFinished(*this, asyncCopies);
  checkFinished(*this, bulkStores);
  checkFinished(*this, getWarpgroup().wgmmas);

  block->hasReleasedDependents = true;

  // Whatever waits for all threads stops waiting for this one.
  warp->live &= ~getLaneBit();
  warp->ready |= warp->gathered;
  if (!warp->live) {
    --block->liveWarps;
    for (NamedBarrier &barrier : block->namedBarriers)
      barrier.waiters.wake();
  }
  ClusterBarrier &barrier = block->cluster.barrier;
  --barrier.liveThreads;
  if (clusterArrivals == barrier.generation)
    barrier.countDown();

  if (!block->liveWarps && block->loadingChunks)
    fault("exit of the block with work in flight, from {0}",
          block->lastLoad->description);
  block->cluster.suspend(*this);
  llvm_unreachable("a thread ran after its exit");
}
