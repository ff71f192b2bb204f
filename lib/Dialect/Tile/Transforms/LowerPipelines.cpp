//===- LowerPipelines.cpp - Pipelines to buffers and barriers -------------===//

#include "Builder/Int.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Dialect/Tile/Transforms/Passes.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "llvm/ADT/SetVector.h"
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
/// Which side runs the proxy fence between threads' reads of a stage and the
/// next TMA load into it.
enum class Fencer : uint8_t { Nobody, Producer, Consumers };
} // namespace

static bool isMulticast(Operation *user) {
  auto load = dyn_cast<LoadOp>(user);
  return load && load.getMulticast() > 1;
}

/// The values that `use` is passed on to by a loop or a branch.
static SmallVector<Value> findSuccessors(OpOperand &use) {
  Operation *user = use.getOwner();
  RegionBranchSuccessorMapping successors;
  if (auto branch = dyn_cast<RegionBranchOpInterface>(
          isa<RegionBranchTerminatorOpInterface>(user) ? user->getParentOp()
                                                       : user))
    branch.getSuccessorOperandInputMapping(successors);
  return successors.lookup(&use);
}

/// `wgmma` needs no fence: it uses the async proxy, as TMA does.
static bool isReadByThreads(Value buffer) {
  SetVector<Value> aliases;
  aliases.insert(buffer);
  for (size_t next = 0; next < aliases.size(); ++next) {
    for (OpOperand &use : Value(aliases[next]).getUses()) {
      SmallVector<Value> successors = findSuccessors(use);
      if (auto slice = dyn_cast<SliceOp>(use.getOwner()))
        successors = {slice};
      if (successors.empty() && !isa<MmaAsyncOp, MmaAsyncRSOp>(use.getOwner()))
        return true;
      aliases.insert_range(successors);
    }
  }
  return false;
}

/// The bytes that a stage gets of a stream, whose last rows no load may fill.
static int64_t countLoadedBytes(PipelineOp pipeline, size_t stream) {
  SharedTile tile = pipeline.getType().getStreams()[stream].getTile();
  int64_t end = 0;
  for (Operation *user : pipeline->getUsers())
    if (isa<AcquireOp>(user))
      for (Operation *writer : user->getResult(stream).getUsers())
        if (auto load = dyn_cast<LoadOp>(writer))
          end = std::max(end, load.getRows() ? llvm::sum_of(*load.getRows())
                                             : tile.shape.row);
  tile.shape.row = end ? end : tile.shape.row;
  return tile.getBytes();
}

/// A fence in the producer, after it acquires the stage, stalls no MMA. But
/// that fence covers only its own block's memory, and the cluster-wide form
/// fences the whole GPU. The consumers of a multicast tile therefore fence
/// before they release it.
static Fencer chooseFencer(PipelineOp pipeline) {
  llvm::SmallBitVector read(pipeline.getType().getStreams().size());
  llvm::SmallBitVector multicast = read;
  for (Operation *user : pipeline->getUsers()) {
    for (auto [stream, buffer] : llvm::enumerate(user->getResults())) {
      if (isa<WaitOp>(user) && isReadByThreads(buffer))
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
class PipelineLowering {
public:
  /// `copy` is one of the copies that fill the pipeline, or null if TMA fills
  /// it.
  PipelineLowering(PipelineOp pipeline, CopyOp copy, int64_t cluster,
                   int64_t releasers)
      : b(pipeline.getLoc(), pipeline), stages(pipeline.getType().getStages()),
        clustered(cluster > 1), asynchronous(copy && copy.getAsynchronous()),
        fencer(chooseFencer(pipeline)) {
    for (auto [index, stream] :
         llvm::enumerate(pipeline.getType().getStreams())) {
      arrays.push_back(AllocOp::create(
          b, ArrayType::get(b.getContext(), stages, stream), IntegerAttr()));
      stageBytes += countLoadedBytes(pipeline, index);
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
    Int stage = position % stages;
    full ? signalBarriers(user, position, stage) : syncBlock(user);
    for (auto [buffer, array] : llvm::zip(user->getResults(), arrays))
      buffer.replaceAllUsesWith(IndexOp::create(b, array, stage));
    user->erase();
  }

private:
  /// Lowers an op of a pipeline that threads fill. The block barrier that shows
  /// a stage to be full also shows the previous stage to be free, so `acquire`
  /// and `release` need no code.
  void syncBlock(Operation *user) {
    if (isa<CommitOp>(user))
      CopyCommitOp::create(b, asynchronous);
    if (auto wait = dyn_cast<WaitOp>(user)) {
      if (asynchronous)
        CopyWaitOp::create(b, wait.getAhead());
      SyncOp::create(b, /*cluster=*/false);
    }
  }

  void signalBarriers(Operation *user, Int position, Int stage) {
    auto phase = [&] { return position / stages & 1; };
    llvm::TypeSwitch<Operation *>(user)
        .Case([&](AcquireOp op) {
          // The inverted parity lets the first pass over the stages proceed.
          BarrierWaitOp::create(b, empty, stage, phase() ^ 1);
          if (fencer == Fencer::Producer && !op->use_empty())
            ProxyFenceOp::create(b);
          for (Operation *reader : op->getUsers())
            if (auto load = dyn_cast<LoadOp>(reader)) {
              load.getBarriersMutable().assign(full);
              load.getIndexMutable().assign(Value(stage));
            }
        })
        .Case([&](CommitOp) {
          BarrierExpectOp::create(b, full, stage, stageBytes);
        })
        .Case([&](WaitOp) { BarrierWaitOp::create(b, full, stage, phase()); })
        .Case([&](ReleaseOp) {
          if (fencer == Fencer::Consumers)
            ProxyFenceOp::create(b);
          BarrierArriveOp::create(b, empty, stage, clustered);
        });
  }

  ImplicitLocOpBuilder b;
  int64_t stages, stageBytes = 0;
  bool clustered, asynchronous;
  Fencer fencer;
  SmallVector<Value> arrays;
  Value full, empty;
};
} // namespace

/// One of the copies by threads that fill `pipeline`, or null if there is none.
static FailureOr<CopyOp> findThreadCopy(PipelineOp pipeline) {
  CopyOp found;
  llvm::SmallDenseSet<int> kinds;
  for (Operation *user : pipeline->getUsers()) {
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
    return pipeline.emitOpError("is filled by different kinds of copy");
  if (found && found->getParentOfType<WarpSpecializeOp>())
    return found.emitOpError("must be run by the whole block");
  return found;
}

static LogicalResult lowerPipeline(PipelineOp pipeline) {
  KernelAttr kernel = getKernelAttr(pipeline->getParentOp());
  if (!kernel)
    return pipeline.emitOpError("must stand at the top level of a kernel");
  std::optional<int64_t> releasers;
  for (Operation *user : pipeline->getUsers()) {
    if (!isa<AcquireOp, CommitOp, WaitOp, ReleaseOp>(user))
      return user->emitOpError("cannot take a pipeline");
    if (!isa<ReleaseOp>(user))
      continue;
    int64_t warps = getRole(user).getGroupWarps();
    if (releasers.value_or(warps) != warps)
      return pipeline.emitOpError("is released by groups of different sizes");
    releasers = warps;
  }
  if (!releasers)
    return pipeline.emitOpError("is never released");

  FailureOr<CopyOp> copy = findThreadCopy(pipeline);
  if (failed(copy))
    return failure();

  // Only a pipeline that other blocks load into waits for their consumers.
  bool isShared = llvm::any_of(pipeline->getUsers(), [](Operation *user) {
    return llvm::any_of(user->getUsers(), isMulticast);
  });
  PipelineLowering lowering(pipeline, *copy, isShared ? kernel.getCluster() : 1,
                            *releasers);
  for (Operation *user : llvm::make_early_inc_range(pipeline->getUsers()))
    lowering.lower(user);
  pipeline.erase();
  return success();
}

namespace {
struct LowerPipelines : tile::impl::LowerPipelinesPassBase<LowerPipelines> {
  void runOnOperation() override {
    SmallVector<PipelineOp> pipelines;
    getOperation().walk(
        [&](PipelineOp pipeline) { pipelines.push_back(pipeline); });
    for (PipelineOp pipeline : pipelines)
      if (failed(lowerPipeline(pipeline)))
        return signalPassFailure();
  }
};
} // namespace
