//===- AsyncCopy.cpp - cp.async -------------------------------------------===//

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

void sim::addAsyncCopyInstructions(InstructionSet &set) {
  set.add(80, decodeAsyncCopy);
  set.addFixed<NVVM::CpAsyncCommitGroupOp>(
      80, [](Thread &thread) { thread.asyncCopies.commit(); });
  set.add(80, decodeAsyncWait);
}
