//===- MBarrier.cpp - Barriers in shared memory ---------------------------===//
//
// A phase ends when no arrivals and no bytes are pending. What TMA loads and
// st.async wrote during a phase stays in flight until a thread's wait sees that
// phase end.
//
//===----------------------------------------------------------------------===//

#include "Simulator/Decoder.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

static constexpr uint32_t kMBarrierBytes = 8;
/// The limit of both the arrival count and the transaction byte count.
static constexpr uint32_t kMaxMBarrierCount = (1 << 20) - 1;

void MBarrier::land(BulkLoad &load) {
  pendingBytes -= static_cast<int64_t>(load.spans.size() * kChunkBytes);
  for (Span span : load.spans)
    landed.emplace_back(span, load.proxy);
  completePhaseIfDue();
}

void MBarrier::completePhaseIfDue() {
  if (pending || pendingBytes)
    return;
  pending = expected;
  ++phase;
  isObserved = false;
  llvm::append_range(unobserved, landed);
  landed.clear();
  waiters.wake();
}

MBarrier &ThreadBlock::getMBarrier(Thread &thread, uint32_t offset) {
  auto found = mbarriers.find(offset);
  if (found == mbarriers.end())
    thread.fault("use of an uninitialized mbarrier at offset {0} of block {1}",
                 static_cast<int32_t>(offset), index);
  return found->second;
}

static Behavior decodeMBarrierInit(NVVM::MBarrierInitOp op, Decoder &decoder) {
  auto address = decoder.readAddress(op.getAddr());
  auto count = decoder.read<uint32_t>(op.getCount());
  return decoder.guard(op.getPredicate(), [=](Thread &thread) {
    if (count(thread) < 1 || count(thread) > kMaxMBarrierCount)
      thread.fault("an mbarrier cannot expect {0} arrivals", count(thread));
    uint32_t offset = thread.getSharedOffset(address(thread), kMBarrierBytes);
    thread.block->shared.reserveForBarrier(thread, {offset, kMBarrierBytes});
    MBarrier &barrier = thread.block->mbarriers[offset];
    barrier.pending = barrier.expected = count(thread);
  });
}

template <typename OpTy>
static Behavior decodeArrival(OpTy op, Value countValue, Value bytesValue,
                              Decoder &decoder) {
  if (!op->use_empty())
    return decoder.refuse("the state that it returns is not modeled");
  auto address = decoder.readAddress(op.getAddr());
  auto count = decoder.read<uint32_t>(countValue, 1);
  auto bytes = decoder.read<uint32_t>(bytesValue);
  return [=](Thread &thread) {
    MBarrier &barrier =
        thread.getOwner(address(thread))
            .getMBarrier(thread, getOwnerOffset(address(thread)));
    if (!barrier.isObserved)
      thread.fault("arrival in phase {0} of an mbarrier, though no wait has "
                   "seen the phase before it end",
                   barrier.phase);
    if (count(thread) < 1 || count(thread) > barrier.pending)
      thread.fault("{0} arrivals at an mbarrier that has {1} pending",
                   count(thread), barrier.pending);
    barrier.pendingBytes += bytes(thread);
    if (barrier.pendingBytes > kMaxMBarrierCount)
      thread.fault("an mbarrier cannot expect {0} bytes", barrier.pendingBytes);
    barrier.pending -= count(thread);
    barrier.completePhaseIfDue();
  };
}

static Behavior decodeMBarrierArrive(NVVM::MBarrierArriveOp op,
                                     Decoder &decoder) {
  return decodeArrival(op, op.getCount(), Value(), decoder);
}

static Behavior decodeMBarrierExpect(NVVM::MBarrierArriveExpectTxOp op,
                                     Decoder &decoder) {
  return decoder.guard(op.getPredicate(),
                       decodeArrival(op, Value(), op.getTxcount(), decoder));
}

static Behavior decodeMBarrierWait(NVVM::MBarrierTryWaitParityOp op,
                                   Decoder &decoder) {
  auto address = decoder.readAddress(op.getAddr());
  auto parity = decoder.read<uint32_t>(op.getPhase());
  return [=](Thread &thread) {
    if (parity(thread) > 1)
      thread.fault("{0} is not a parity", parity(thread));
    ThreadBlock &block = *thread.block;
    uint32_t offset = thread.getSharedOffset(address(thread), kMBarrierBytes);
    MBarrier &barrier = block.getMBarrier(thread, offset);
    barrier.waiters.waitUntil(
        thread, [&] { return barrier.phase % 2 != parity(thread); },
        [&] {
          return llvm::formatv("phase {0} of the mbarrier at offset {1}, with "
                               "{2} arrivals and {3} bytes pending",
                               barrier.phase, offset, barrier.pending,
                               barrier.pendingBytes)
              .str();
        });
    barrier.isObserved = true;
    for (auto [span, proxy] : barrier.unobserved)
      block.shared.endCopy(thread, span, proxy);
    block.loadingChunks -= barrier.unobserved.size();
    barrier.unobserved.clear();
  };
}

void sim::addMBarrierInstructions(InstructionSet &set) {
  set.add(80, decodeMBarrierInit);
  set.add(80, decodeMBarrierArrive);
  set.add(90, decodeMBarrierExpect);
  set.add(90, decodeMBarrierWait);
  set.addFixed<NVVM::FenceMbarrierInitOp>(90);
}
