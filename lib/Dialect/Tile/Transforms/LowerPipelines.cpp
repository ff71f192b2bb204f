//===- LowerPipelines.cpp - Rings to buffers and barriers -----------------===//

#include "Builder/Int.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Dialect/Tile/Transforms/Passes.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tensorcore::tile {
#define GEN_PASS_DEF_LOWERPIPELINESPASS
#include "Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore::tile

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

namespace {
/// Who runs the proxy fence between threads' reads of a slot and its next load.
enum class Fencer : uint8_t { Nobody, Producer, Consumers };
} // namespace

/// One thread's fence after it acquires the slot stalls no MMA. But it covers
/// only its own block's memory, and the cluster's form is a fence over the
/// whole GPU. So the readers of a multicast tile fence before they release it.
static Fencer chooseFencer(PipelineOp ring) {
  // `wgmma` reads through the async proxy, as TMA writes.
  auto readsByThreads = [](Operation *user) {
    return !isa<MmaAsyncOp, MmaAsyncRSOp>(user);
  };
  auto isMulticast = [](Operation *user) {
    auto load = dyn_cast<LoadOp>(user);
    return load && load.getMulticast() > 1;
  };
  llvm::SmallBitVector read(ring.getType().getStreams().size());
  llvm::SmallBitVector multicast = read;
  for (Operation *user : ring->getUsers()) {
    for (auto [stream, buffer] : llvm::enumerate(user->getResults())) {
      if (isa<WaitOp>(user) && llvm::any_of(buffer.getUsers(), readsByThreads))
        read.set(stream);
      if (llvm::any_of(buffer.getUsers(), isMulticast))
        multicast.set(stream);
    }
  }
  if (read.none())
    return Fencer::Nobody;
  return read.anyCommon(multicast) ? Fencer::Consumers : Fencer::Producer;
}

namespace {
class RingLowering {
public:
  /// `copy` is one of those that fill the ring, or null if TMA does.
  RingLowering(PipelineOp ring, CopyOp copy, int64_t cluster, int64_t releasers)
      : b(ring.getLoc(), ring), stages(ring.getType().getStages()),
        clustered(cluster > 1), asynchronous(copy && copy.getAsynchronous()),
        fencer(chooseFencer(ring)) {
    for (BufferType stream : ring.getType().getStreams()) {
      arrays.push_back(AllocOp::create(
          b, ArrayType::get(b.getContext(), stages, stream), IntegerAttr()));
      slotBytes += stream.getTile().getBytes();
    }
    if (copy)
      return;
    Type type = BarriersType::get(b.getContext(), stages);
    full = BarriersOp::create(b, type, 1, IntegerAttr());
    empty = BarriersOp::create(b, type, releasers * cluster, IntegerAttr());
  }

  void lower(Operation *user) {
    b.setInsertionPoint(user);
    Int position(b, user->getOperand(1));
    Int slot = position % stages;
    full ? signalBarriers(user, position, slot) : syncBlock(user);
    for (auto [buffer, array] : llvm::zip(user->getResults(), arrays))
      buffer.replaceAllUsesWith(IndexOp::create(b, array, slot));
    user->erase();
  }

private:
  /// The block barrier that shows a slot full also shows the one before it
  /// free, so nothing is left for an acquire or a release to do.
  void syncBlock(Operation *user) {
    if (isa<CommitOp>(user))
      CopyCommitOp::create(b, asynchronous);
    if (auto wait = dyn_cast<WaitOp>(user)) {
      if (asynchronous)
        CopyWaitOp::create(b, wait.getAhead());
      SyncOp::create(b, /*cluster=*/false);
    }
  }

  void signalBarriers(Operation *user, Int position, Int slot) {
    auto lap = [&] { return position / stages & 1; };
    llvm::TypeSwitch<Operation *>(user)
        .Case([&](AcquireOp op) {
          // The inverted parity lets the first lap through.
          BarrierWaitOp::create(b, empty, slot, lap() ^ 1);
          if (fencer == Fencer::Producer && !op->use_empty())
            ProxyFenceOp::create(b);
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
          if (fencer == Fencer::Consumers)
            ProxyFenceOp::create(b);
          BarrierArriveOp::create(b, empty, slot, clustered);
        });
  }

  ImplicitLocOpBuilder b;
  int64_t stages, slotBytes = 0;
  bool clustered, asynchronous;
  Fencer fencer;
  SmallVector<Value> arrays;
  Value full, empty;
};
} // namespace

/// One of the copies by threads that fill `ring`, or null if there is none.
static FailureOr<CopyOp> findThreadCopy(PipelineOp ring) {
  CopyOp found;
  llvm::SmallDenseSet<int> kinds;
  for (Operation *user : ring->getUsers()) {
    for (Operation *writer : user->getUsers()) {
      if (auto copy = dyn_cast<CopyOp>(writer)) {
        found = copy;
        kinds.insert(copy.getAsynchronous());
      } else if (isa<LoadOp>(writer)) {
        kinds.insert(-1);
      }
    }
  }
  if (kinds.size() > 1)
    return ring.emitOpError("is filled by different kinds of copy");
  if (found && found->getParentOfType<WarpSpecializeOp>())
    return found.emitOpError("must be run by the whole block");
  return found;
}

static LogicalResult lowerRing(PipelineOp ring) {
  KernelAttr kernel = getKernelAttr(ring->getParentOp());
  if (!kernel)
    return ring.emitOpError("must stand at the top level of a kernel");
  std::optional<int64_t> releasers;
  for (Operation *user : ring->getUsers()) {
    if (!isa<AcquireOp, CommitOp, WaitOp, ReleaseOp>(user))
      return user->emitOpError("cannot take a ring");
    if (!isa<ReleaseOp>(user))
      continue;
    int64_t warps = getRole(user).getGroupWarps();
    if (releasers.value_or(warps) != warps)
      return ring.emitOpError("is released by teams of different sizes");
    releasers = warps;
  }
  if (!releasers)
    return ring.emitOpError("is never released");

  FailureOr<CopyOp> copy = findThreadCopy(ring);
  if (failed(copy))
    return failure();

  RingLowering lowering(ring, *copy, kernel.getCluster(), *releasers);
  for (Operation *user : llvm::make_early_inc_range(ring->getUsers()))
    lowering.lower(user);
  ring.erase();
  return success();
}

namespace {
struct LowerPipelines : tile::impl::LowerPipelinesPassBase<LowerPipelines> {
  void runOnOperation() override {
    SmallVector<PipelineOp> rings;
    getOperation().walk([&](PipelineOp ring) { rings.push_back(ring); });
    for (PipelineOp ring : rings)
      if (failed(lowerRing(ring)))
        return signalPassFailure();
  }
};
} // namespace
