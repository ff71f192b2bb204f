//===- Access.cpp - Loads, stores and addresses ---------------------------===//

#include "Simulator/Decoder.h"
#include "Simulator/Instructions/Atomic.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

static Behavior decodeGlobalAccess(LLVM::LoadOp op, Decoder &decoder,
                                   uint32_t bytes, uint32_t alignment) {
  auto address = decoder.readAddress(op.getAddr());
  bool isAtomic = op.getOrdering() != LLVM::AtomicOrdering::not_atomic;
  Access access = isAtomic ? Access::AtomicRead : Access::Read;
  Behavior load = [=](Thread &thread) {
    std::memcpy(thread.results.data(),
                thread.accessGlobal(access, address(thread), bytes, alignment),
                bytes);
  };
  if (!isAtomic)
    return load;
  decoder.communicates = true;
  return makeAtomic(AtomicKind::Load, op.getOrdering(), op.getSyncscope(),
                    load);
}

static Behavior decodeGlobalAccess(LLVM::StoreOp op, Decoder &decoder,
                                   uint32_t bytes, uint32_t alignment) {
  auto address = decoder.readAddress(op.getAddr());
  uint32_t value = decoder.pass(op.getValue());
  bool isAtomic = op.getOrdering() != LLVM::AtomicOrdering::not_atomic;
  Behavior store = [=](Thread &thread) {
    std::byte *to =
        thread.accessGlobal(Access::Write, address(thread), bytes, alignment);
    if (isAtomic)
      std::memcpy(to, &thread.operands[value], bytes);
    else
      thread.writeGlobal(to, &thread.operands[value], bytes);
  };
  if (!isAtomic)
    return store;
  decoder.communicates = true;
  return makeAtomic(AtomicKind::Store, op.getOrdering(), op.getSyncscope(),
                    store);
}

template <typename OpTy>
static Behavior decodeAccess(OpTy op, Type type, Decoder &decoder) {
  constexpr bool kIsLoad = std::is_same_v<OpTy, LLVM::LoadOp>;
  unsigned space = op.getAddr().getType().getAddressSpace();
  if (op.getVolatile_() && space != NVVM::NVVMMemorySpace::Shared)
    return decoder.refuse("volatile accesses to global memory are not modeled");
  uint32_t bytes = Decoder::getBytes(type);
  if (bytes == 0 || bytes > Thread::kFrameBytes)
    return decoder.refuse("its value is empty or too large");
  uint32_t alignment =
      op.getAlignment().value_or(DataLayout().getTypePreferredAlignment(type));
  if (space == NVVM::NVVMMemorySpace::Global)
    return decodeGlobalAccess(op, decoder, bytes, alignment);
  if (space != NVVM::NVVMMemorySpace::Shared)
    return decoder.refuse("only global and shared memory are modeled");

  auto address = decoder.readAddress(op.getAddr());
  uint32_t value = 0;
  if constexpr (!kIsLoad)
    value = decoder.pass(op.getValue());
  // Parts of this size never straddle two chunks.
  auto part =
      static_cast<uint32_t>(llvm::MinAlign(bytes | alignment, kChunkBytes));
  return [=](Thread &thread) {
    SharedMemory &shared = thread.block->shared;
    uint32_t offset = thread.getSharedOffset(address(thread), alignment);
    for (uint32_t start = 0; start < bytes; start += part) {
      Span span{offset + start, part};
      if constexpr (kIsLoad)
        std::memcpy(&thread.results[start], shared.read(thread, span), part);
      else
        std::memcpy(shared.write(thread, span), &thread.operands[value + start],
                    part);
    }
  };
}

static Behavior decodeLoad(LLVM::LoadOp op, Decoder &decoder) {
  return decodeAccess(op, op.getType(), decoder);
}

static Behavior decodeStore(LLVM::StoreOp op, Decoder &decoder) {
  return decodeAccess(op, op.getValue().getType(), decoder);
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
  set.add(0, decodeAddressOf);
  set.add(90, decodeMapa);
  set.add(90, decodeProxyFence);
  set.addFixed<NVVM::PrefetchOp>(0);
}
