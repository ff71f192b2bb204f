//===- Barriers.cpp - mbarriers -------------------------------------------===//

#include "Conversion/TileToNVVM/Lowerings.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// How long a producer's `mbarrier.try_wait` may suspend, in nanoseconds. The
/// wait retries until it succeeds. Consumers give no time: it adds a sleep,
/// after which ptxas may keep no MMA's descriptor in a uniform register.
static constexpr int64_t kSuspendTime = 10'000'000;

Value tile::getBarrier(const Thread &t, Value barriers, Value index) {
  return t.advance(t.get(barriers), t.getInt(index) * kBarrierBytes);
}

LogicalResult tile::lower(Thread &t, BarriersOp op) {
  if (!op.getOffset())
    return op.emitOpError("has no offset; run "
                          "tensorcore-allocate-shared-memory first");
  Value first = t.advance(t.sharedMemory, *op.getOffset());
  emitIf(t.b, t.id == 0, [&] {
    for (int64_t index : llvm::seq(op.getType().getSize()))
      NVVM::MBarrierInitOp::create(t.b, t.advance(first, index * kBarrierBytes),
                                   Int(t.b, op.getArrivals()), Value());
    NVVM::FenceMbarrierInitOp::create(t.b);
  });
  t.set(op, first);
  return success();
}

LogicalResult tile::lower(Thread &t, BarrierWaitOp op) {
  NVVM::MBarrierTryWaitParityOp::create(
      t.b, getBarrier(t, op.getBarriers(), op.getIndex()),
      t.getInt(op.getParity()),
      Int(t.b, getRole(op).firstWarp > 0 ? kSuspendTime : 0));
  return success();
}

LogicalResult tile::lower(Thread &t, BarrierArriveOp op) {
  Value barrier = getBarrier(t, op.getBarriers(), op.getIndex());
  // Lane i signals block i.
  emitIf(t.b, t.lane < (op.getCluster() ? t.kernel.getCluster() : 1), [&] {
    if (op.getCluster())
      barrier = NVVM::MapaOp::create(
          t.b, t.getPointerType(NVVM::NVVMMemorySpace::SharedCluster), barrier,
          t.lane);
    NVVM::MBarrierArriveOp::create(t.b, Type(), barrier, Value());
  });
  return success();
}

LogicalResult tile::lower(Thread &t, BarrierExpectOp op) {
  NVVM::MBarrierArriveExpectTxOp::create(
      t.b, Type(), getBarrier(t, op.getBarriers(), op.getIndex()),
      Int(t.b, op.getBytes()), NVVM::MemScopeKind::CTA, /*relaxed=*/false,
      Value());
  return success();
}

void tile::emitProxyFence(const Thread &t) {
  NVVM::FenceProxyOp::create(
      t.b, NVVM::ProxyKind::async_shared,
      NVVM::SharedSpaceAttr::get(t.b.getContext(),
                                 NVVM::SharedSpace::shared_cta));
}

LogicalResult tile::lower(Thread &t, ProxyFenceOp op) {
  if (op.getGlobal())
    NVVM::FenceProxyOp::create(t.b, NVVM::ProxyKind::async_global,
                               NVVM::SharedSpaceAttr());
  else
    emitProxyFence(t);
  return success();
}
