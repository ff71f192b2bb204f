//===- Barrier.cpp - Barriers of blocks and clusters ----------------------===//

#include "Simulator/Decoder.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

static uint32_t countExpected(const ThreadBlock &block,
                              const NamedBarrier &barrier) {
  return barrier.expected ? barrier.expected : block.liveWarps * kWarpLanes;
}

static void openIfFull(const ThreadBlock &block, NamedBarrier &barrier) {
  if (barrier.arrived < countExpected(block, barrier))
    return;
  barrier.arrived = 0;
  ++barrier.generation;
  barrier.waiters.wake();
}

/// Arrives for the warp of `thread`, and may wait. A `count` of zero means the
/// whole block.
static void reachNamedBarrier(Thread &thread, uint32_t id, uint32_t count,
                              bool waits) {
  ThreadBlock &block = *thread.block;
  if (id >= block.namedBarriers.size())
    thread.fault("there is no barrier {0}", id);
  NamedBarrier &barrier = block.namedBarriers[id];
  if (barrier.arrived && barrier.expected != count)
    thread.fault("warps disagree on the number of threads at barrier {0}", id);
  barrier.expected = count;
  barrier.arrived += kWarpLanes;
  if (!waits)
    return openIfFull(block, barrier);

  uint64_t generation = barrier.generation;
  barrier.waiters.waitUntil(
      thread,
      [&] {
        // After a warp has exited, a waiter may be the first to find the
        // barrier full.
        if (barrier.generation == generation)
          openIfFull(block, barrier);
        return barrier.generation != generation;
      },
      [&] {
        return llvm::formatv("barrier {0}, which has {1} of {2} threads", id,
                             barrier.arrived, countExpected(block, barrier))
            .str();
      });
}

template <typename OpTy>
static Behavior decodeBarrier(OpTy op, Decoder &decoder) {
  constexpr bool kWaits = std::is_same_v<OpTy, NVVM::BarrierOp>;
  if constexpr (kWaits)
    if (op.getReductionOp())
      return decoder.refuse("reductions are not modeled");
  auto id = decoder.read<uint32_t>(op.getBarrierId());
  auto count = decoder.read<uint32_t>(op.getNumberOfThreads());
  bool hasCount = op.getNumberOfThreads() != nullptr;
  return [=](Thread &thread) {
    if (hasCount && (count(thread) == 0 || count(thread) % kWarpLanes))
      thread.fault("{0} threads are not a positive number of whole warps",
                   count(thread));
    thread.convergeLanes(kAllLanes, [&] {
      reachNamedBarrier(thread, id(thread), count(thread), kWaits);
    });
  };
}

void ClusterBarrier::countDown() {
  if (--pending)
    return;
  pending = liveThreads;
  ++generation;
  waiters.wake();
}

template <typename OpTy>
static Behavior decodeClusterArrive(OpTy op, Decoder &decoder) {
  return [isAligned = op.getAligned().has_value()](Thread &thread) {
    if (isAligned)
      thread.convergeLanes(kAllLanes, [] {});
    if (thread.clusterArrivals++ != thread.clusterWaits)
      thread.fault("second arrival at the cluster's barrier without a wait");
    thread.block->cluster.barrier.countDown();
  };
}

static Behavior decodeClusterWait(NVVM::ClusterWaitOp op, Decoder &decoder) {
  return [isAligned = op.getAligned().has_value()](Thread &thread) {
    if (isAligned)
      thread.convergeLanes(kAllLanes, [] {});
    if (++thread.clusterWaits != thread.clusterArrivals)
      thread.fault("wait at the cluster's barrier without an arrival");
    ClusterBarrier &barrier = thread.block->cluster.barrier;
    barrier.waiters.waitUntil(
        thread, [&] { return barrier.generation >= thread.clusterWaits; },
        [&] {
          return llvm::formatv("{0} more threads of the cluster",
                               barrier.pending)
              .str();
        });
  };
}

void sim::addBarrierInstructions(InstructionSet &set) {
  set.add(0, decodeBarrier<NVVM::BarrierOp>);
  set.add(0, decodeBarrier<NVVM::BarrierArriveOp>);
  set.add(90, decodeClusterArrive<NVVM::ClusterArriveOp>);
  set.add(90, decodeClusterArrive<NVVM::ClusterArriveRelaxedOp>);
  set.add(90, decodeClusterWait);
}
