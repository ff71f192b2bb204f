//===- AsyncCopy.cpp - cp.async and st.async ------------------------------===//

#include "Dialect/Tile/IR/Tile.h"
#include "Simulator/Decoder.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

static Behavior decodeAsyncCopy(NVVM::CpAsyncOp op, Decoder &decoder) {
  uint32_t bytes = op.getSize();
  auto destination = decoder.readAddress(op.getDst());
  auto source = decoder.readAddress(op.getSrc());
  auto sourceBytes = decoder.read(op.getCpSize(), bytes);
  return [=](Thread &thread) {
    uint32_t present = sourceBytes(thread);
    if (present > bytes)
      thread.fault("a source of {0} bytes is larger than the copy of {1}",
                   present, bytes);
    Span span{thread.getSharedOffset(destination(thread), bytes), bytes};
    std::byte *to = thread.block->shared.beginCopy(thread, span);
    std::memset(to, 0, bytes);
    // With nothing to read, the source may be any address.
    if (present)
      std::memcpy(
          to, thread.accessGlobal(Access::Read, source(thread), present, bytes),
          present);
    thread.asyncCopies.add(thread.instruction, span);
  };
}

static Behavior decodeAsyncWait(NVVM::CpAsyncWaitGroupOp op, Decoder &decoder) {
  return [pending = op.getN()](Thread &thread) {
    thread.asyncCopies.wait(pending, [&](Span span) {
      thread.block->shared.endCopy(thread, span, Proxy::Generic);
    });
  };
}

static Behavior decodeAsyncStore(tile::StoreAsyncOp op, Decoder &decoder) {
  uint32_t words = decoder.pass(op.getWords());
  auto address = decoder.readAddress(op.getAddress());
  auto barrier = decoder.readAddress(op.getBarrier());
  return [=](Thread &thread) {
    ThreadBlock &owner = thread.getOwner(address(thread));
    if (&owner != &thread.getOwner(barrier(thread)))
      thread.fault("the mbarrier is not in the destination's block");
    MBarrier &signal =
        owner.getMBarrier(thread, getOwnerOffset(barrier(thread)));
    Span span{getOwnerOffset(address(thread)), kChunkBytes};
    thread.checkSharedAlignment(span.offset, span.bytes);
    std::memcpy(owner.shared.beginCopy(thread, span), &thread.operands[words],
                span.bytes);
    owner.cluster.prepareLoad(signal, Proxy::Generic).spans.push_back(span);
    ++owner.loadingChunks;
    owner.lastLoad = thread.instruction;
    owner.cluster.issueLoad();
  };
}

void sim::addAsyncCopyInstructions(InstructionSet &set) {
  set.add(80, decodeAsyncCopy);
  set.addFixed<NVVM::CpAsyncCommitGroupOp>(
      80, [](Thread &thread) { thread.asyncCopies.commit(); });
  set.add(80, decodeAsyncWait);
  set.add(90, decodeAsyncStore);
}
