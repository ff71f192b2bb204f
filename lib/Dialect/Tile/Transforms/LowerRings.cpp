//===- LowerRings.cpp - Rings to buffers and barriers ---------------------===//

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"
#include "tensorcore/Dialect/Tile/Transforms/Passes.h"
#include "tensorcore/Support/Int.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tensorcore::tile {
#define GEN_PASS_DEF_LOWERRINGSPASS
#include "tensorcore/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore::tile

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

namespace {
class RingLowering {
public:
  RingLowering(RingOp ring, int64_t cluster, int64_t releasers)
      : b(ring.getLoc(), ring), stages(ring.getType().getStages()),
        clustered(cluster > 1) {
    for (BufferType stream : ring.getType().getStreams()) {
      arrays.push_back(AllocOp::create(
          b, ArrayType::get(b.getContext(), stages, stream), IntegerAttr()));
      slotBytes += stream.getTile().getBytes();
    }
    Type type = BarriersType::get(b.getContext(), stages);
    full = BarriersOp::create(b, type, 1, IntegerAttr());
    empty = BarriersOp::create(b, type, releasers * cluster, IntegerAttr());
  }

  void lower(Operation *user) {
    b.setInsertionPoint(user);
    Int position(b, user->getOperand(1));
    Int slot = position % stages;
    auto lap = [&] { return position / stages & 1; };
    llvm::TypeSwitch<Operation *>(user)
        .Case([&](AcquireOp op) {
          // The inverted parity lets the first lap through.
          BarrierWaitOp::create(b, empty, slot, lap() ^ 1);
          for (Operation *reader : op->getUsers())
            if (auto load = dyn_cast<LoadOp>(reader)) {
              load.getBarriersMutable().assign(full);
              load.getIndexMutable().assign(Value(slot));
            }
        })
        .Case([&](CommitOp) {
          BarrierExpectOp::create(b, full, slot, slotBytes);
        })
        .Case([&](WaitOp) { BarrierWaitOp::create(b, full, slot, lap()); })
        .Case([&](ReleaseOp) {
          BarrierArriveOp::create(b, empty, slot, clustered);
        });
    for (auto [buffer, array] : llvm::zip(user->getResults(), arrays))
      buffer.replaceAllUsesWith(IndexOp::create(b, array, slot));
    user->erase();
  }

private:
  ImplicitLocOpBuilder b;
  int64_t stages, slotBytes = 0;
  bool clustered;
  SmallVector<Value> arrays;
  Value full, empty;
};
} // namespace

static LogicalResult lowerRing(RingOp ring) {
  KernelAttr kernel = getKernelAttr(ring->getParentOp());
  if (!kernel)
    return ring.emitOpError("must stand at the top level of a kernel");
  std::optional<int64_t> releasers;
  for (Operation *user : ring->getUsers()) {
    if (!isa<AcquireOp, CommitOp, WaitOp, ReleaseOp>(user))
      return user->emitOpError("cannot take a ring");
    if (!isa<ReleaseOp>(user))
      continue;
    int64_t warps = getRole(user).getTeamWarps();
    if (releasers.value_or(warps) != warps)
      return ring.emitOpError("is released by teams of different sizes");
    releasers = warps;
  }
  if (!releasers)
    return ring.emitOpError("is never released");

  RingLowering lowering(ring, kernel.getCluster(), *releasers);
  for (Operation *user : llvm::make_early_inc_range(ring->getUsers()))
    lowering.lower(user);
  ring.erase();
  return success();
}

namespace {
struct LowerRings : tile::impl::LowerRingsPassBase<LowerRings> {
  void runOnOperation() override {
    SmallVector<RingOp> rings;
    getOperation().walk([&](RingOp ring) { rings.push_back(ring); });
    for (RingOp ring : rings)
      if (failed(lowerRing(ring)))
        return signalPassFailure();
  }
};
} // namespace
