//===- Access.cpp - Loads, stores and addresses ---------------------------===//

#include "Simulator/Decoder.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

/// Decodes a load or a store. `transfer` moves `bytes` between memory and the
/// value, starting at byte `start` of the value.
template <typename OpTy, typename TransferFn>
static Behavior decodeAccess(OpTy op, Type type, Decoder &decoder,
                             TransferFn transfer) {
  constexpr bool kIsLoad = std::is_same_v<OpTy, LLVM::LoadOp>;
  unsigned space = op.getAddr().getType().getAddressSpace();
  // One thread runs at a time, so a relaxed access is like any other.
  if (op.getOrdering() > LLVM::AtomicOrdering::monotonic ||
      (op.getVolatile_() && space != NVVM::NVVMMemorySpace::Shared))
    return decoder.refuse("loads and stores that acquire or release, and "
                          "volatile ones of global memory, are not modeled");
  uint32_t bytes = Decoder::getBytes(type);
  if (bytes == 0 || bytes > Thread::kFrameBytes)
    return decoder.refuse("its value is empty or too large");
  uint32_t alignment =
      op.getAlignment().value_or(DataLayout().getTypePreferredAlignment(type));
  auto address = decoder.readAddress(op.getAddr());

  if (space == NVVM::NVVMMemorySpace::Global)
    return [=](Thread &thread) {
      transfer(thread,
               thread.accessGlobal(kIsLoad ? Access::Read : Access::Write,
                                   address(thread), bytes, alignment),
               0, bytes);
    };
  if (space != NVVM::NVVMMemorySpace::Shared)
    return decoder.refuse("only global and shared memory are modeled");

  // Parts of this size never straddle two chunks.
  auto part =
      static_cast<uint32_t>(llvm::MinAlign(bytes | alignment, kChunkBytes));
  return [=](Thread &thread) {
    SharedMemory &shared = thread.block->shared;
    uint32_t offset = thread.getSharedOffset(address(thread), alignment);
    for (uint32_t start = 0; start < bytes; start += part) {
      Span span{offset + start, part};
      if constexpr (kIsLoad)
        transfer(thread, shared.read(thread, span), start, part);
      else
        transfer(thread, shared.write(thread, span), start, part);
    }
  };
}

static Behavior decodeLoad(LLVM::LoadOp op, Decoder &decoder) {
  return decodeAccess(op, op.getType(), decoder,
                      [](Thread &thread, const std::byte *memory,
                         uint32_t start, uint32_t bytes) {
                        std::memcpy(&thread.results[start], memory, bytes);
                      });
}

static Behavior decodeStore(LLVM::StoreOp op, Decoder &decoder) {
  uint32_t value = decoder.pass(op.getValue());
  return decodeAccess(
      op, op.getValue().getType(), decoder,
      [=](Thread &thread, std::byte *memory, uint32_t start, uint32_t bytes) {
        std::memcpy(memory, &thread.operands[value + start], bytes);
      });
}

/// One thread runs at a time, so every ordering holds.
static Behavior decodeCompareAndSwap(LLVM::AtomicCmpXchgOp op,
                                     Decoder &decoder) {
  if (op.getPtr().getType().getAddressSpace() !=
          NVVM::NVVMMemorySpace::Global ||
      !op.getVal().getType().isInteger(64))
    return decoder.refuse("only 64 bits of global memory are modeled");
  auto address = decoder.readAddress(op.getPtr());
  auto expected = decoder.read<uint64_t>(op.getCmp());
  auto desired = decoder.read<uint64_t>(op.getVal());
  return [=](Thread &thread) {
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
  return [=](Thread &thread) {
    constexpr size_t kBytes = sizeof(uint64_t);
    std::byte *memory =
        thread.accessGlobal(Access::Write, address(thread), kBytes, kBytes);
    uint64_t old = llvm::support::endian::read64le(memory);
    llvm::support::endian::write64le(memory, old + term(thread));
    thread.setResult(old);
  };
}

static Behavior decodeAddressOf(LLVM::AddressOfOp op, Decoder &decoder) {
  if (op.getType().getAddressSpace() != NVVM::NVVMMemorySpace::Shared)
    return decoder.refuse("only shared memory has an address");
  return [](Thread &thread) {
    thread.setResult<uint64_t>((thread.block->rank << kRankShift) +
                               kSharedBase);
  };
}

static Behavior decodeMapa(NVVM::MapaOp op, Decoder &decoder) {
  auto address = decoder.readAddress(op.getA());
  auto rank = decoder.read<uint32_t>(op.getB());
  // A bad rank does not fault until the address is used.
  return [=](Thread &thread) {
    thread.setResult<uint64_t>(std::min(rank(thread), 0xffU) << kRankShift |
                               address(thread) % (1U << kRankShift));
  };
}

static Behavior decodeProxyFence(NVVM::FenceProxyOp op, Decoder &decoder) {
  if (op.getKind() != NVVM::ProxyKind::async_shared &&
      op.getKind() != NVVM::ProxyKind::async)
    return {};
  return [](Thread &thread) { thread.block->shared.fence(thread); };
}

void sim::addAccessInstructions(InstructionSet &set) {
  set.add(0, decodeLoad);
  set.add(0, decodeStore);
  set.add(0, decodeCompareAndSwap);
  set.add(0, decodeAtomicAdd);
  set.addFixed<LLVM::FenceOp>(0);
  set.add(0, decodeAddressOf);
  set.add(90, decodeMapa);
  set.add(90, decodeProxyFence);
  set.addFixed<NVVM::PrefetchOp>(0);
}
