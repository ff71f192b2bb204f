//===- Atomic.cpp - Atomics and fences ------------------------------------===//

#include "Simulator/Instructions/Atomic.h"

#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;
using LLVM::AtomicOrdering;

Behavior sim::makeAtomic(AtomicKind kind, AtomicOrdering ordering,
                         std::optional<StringRef> scope, Behavior access) {
  // The scope that has no name is the system.
  bool spansGpu = !scope || scope->empty() || *scope == "device";
  bool reads = kind == AtomicKind::Load || kind == AtomicKind::Update;
  bool writes = kind == AtomicKind::Store || kind == AtomicKind::Update;
  bool isBoth = ordering == AtomicOrdering::acq_rel ||
                ordering == AtomicOrdering::seq_cst;
  bool releases = kind != AtomicKind::Load &&
                  (isBoth || ordering == AtomicOrdering::release);
  bool acquires = kind != AtomicKind::Store &&
                  (isBoth || ordering == AtomicOrdering::acquire);
  return [=, access = std::move(access)](Thread &thread) {
    access(thread);
    Cluster &cluster = thread.block->cluster;
    if (Visibility *visibility = cluster.launch.visibility;
        visibility && spansGpu) {
      unsigned block = thread.block->index;
      if (releases)
        visibility->release(block);
      if (writes)
        visibility->writeAtomically(block);
      if (reads)
        visibility->readAtomically(block);
      if (acquires)
        visibility->acquire(block);
    }
    cluster.yield(thread);
  };
}

static Behavior decodeCompareAndSwap(LLVM::AtomicCmpXchgOp op,
                                     Decoder &decoder) {
  if (op.getPtr().getType().getAddressSpace() !=
          NVVM::NVVMMemorySpace::Global ||
      !op.getVal().getType().isInteger(64))
    return decoder.refuse("only 64 bits of global memory are modeled");
  auto address = decoder.readAddress(op.getPtr());
  auto expected = decoder.read<uint64_t>(op.getCmp());
  auto desired = decoder.read<uint64_t>(op.getVal());
  // A relaxed swap on its own only elects a thread, as to report a failure.
  decoder.communicates = op.getSuccessOrdering() != AtomicOrdering::monotonic;
  auto swap = [=](Thread &thread) {
    constexpr size_t kBytes = sizeof(uint64_t);
    std::byte *memory =
        thread.accessGlobal(Access::Write, address(thread), kBytes, kBytes);
    uint64_t old = 0, next = desired(thread);
    std::memcpy(&old, memory, kBytes);
    bool swaps = old == expected(thread);
    if (swaps)
      std::memcpy(memory, &next, kBytes);
    thread.setResult(std::array<uint64_t, 2>{old, swaps});
  };
  return makeAtomic(AtomicKind::Update, op.getSuccessOrdering(),
                    op.getSyncscope(), swap);
}

static Behavior decodeAtomicAdd(LLVM::AtomicRMWOp op, Decoder &decoder) {
  unsigned space = op.getPtr().getType().getAddressSpace();
  bool isShared = space == NVVM::NVVMMemorySpace::Shared;
  if ((!isShared && space != NVVM::NVVMMemorySpace::Global) ||
      op.getBinOp() != LLVM::AtomicBinOp::add ||
      !op.getType().isInteger(isShared ? 32 : 64))
    return decoder.refuse("only adds to 64 bits of global memory, and to 32 of "
                          "shared memory, are modeled");
  auto address = decoder.readAddress(op.getPtr());
  if (isShared)
    return [=, term = decoder.read<uint32_t>(op.getVal())](Thread &thread) {
      constexpr uint32_t kBytes = sizeof(uint32_t);
      SharedMemory &shared = thread.block->shared;
      Span span{thread.getSharedOffset(address(thread), kBytes), kBytes};
      uint32_t old = llvm::support::endian::read32le(shared.read(thread, span));
      llvm::support::endian::write32le(shared.write(thread, span),
                                       old + term(thread));
      thread.setResult(old);
    };
  auto term = decoder.read<uint64_t>(op.getVal());
  decoder.communicates = true;
  auto add = [=](Thread &thread) {
    constexpr size_t kBytes = sizeof(uint64_t);
    std::byte *memory =
        thread.accessGlobal(Access::Write, address(thread), kBytes, kBytes);
    uint64_t old = llvm::support::endian::read64le(memory);
    llvm::support::endian::write64le(memory, old + term(thread));
    thread.setResult(old);
  };
  return makeAtomic(AtomicKind::Update, op.getOrdering(), op.getSyncscope(),
                    add);
}

static Behavior decodeFence(LLVM::FenceOp op, Decoder &) {
  return makeAtomic(AtomicKind::Fence, op.getOrdering(), op.getSyncscope(),
                    [](Thread &) {});
}

void sim::addAtomicInstructions(InstructionSet &set) {
  set.add(0, decodeCompareAndSwap);
  set.add(0, decodeAtomicAdd);
  set.add(0, decodeFence);
}
