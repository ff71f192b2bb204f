//===- SelectTiles.cpp - Chooses tiles ------------------------------------===//

#include "Kernels/Attention/Problem.h"
#include "Kernels/Gemm/CostModel.h"
#include "Schedule/Decision.h"
#include "Schedule/Search.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SELECTTILESPASS
#include "Schedule/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static void explainOrder(ContractionOp op, const Problem &problem,
                         const Schedule &s, int64_t waves) {
  Coord grid = getClusterGrid(problem.most, s);
  if (problem.isStatic() && !problem.groups)
    explain(op, "order",
            "{0}x{1} clusters of {2}x{3} blocks, in bands of {4}; waves: {5}",
            grid.row, grid.column, s.cluster.row, s.cluster.column, s.raster,
            waves);
  else
    explain(op, "order", "clusters of {0}x{1} blocks, in bands of {2}",
            s.cluster.row, s.cluster.column, s.raster);
  if (problem.foldsBatch)
    explain(op, "batch", "taken as more rows, since b is shared");
  if (s.swap)
    explain(op, "swap",
            "the kernel computes the transpose, so the tile is N x M");
  if (s.splitK > 1)
    explain(op, "split", "K in {0} parts, which a second kernel adds in order",
            s.splitK);
  if (s.streamK)
    explain(op, "split",
            "the last wave's K is shared by {0} clusters, and a second kernel "
            "adds the parts in order",
            s.streamK);
}

static void explainTiles(ContractionOp op, const Problem &own,
                         ArrayRef<Schedule> ranked, const Policy &policy) {
  const Schedule &best = ranked.front();
  Problem problem = own.orient(best.swap);
  Sizes sizes = own.sample(1).front();
  if (own.pixels)
    explain(op, "product", "{0} of {1}x{2}x{3}{4}, with the pixels along {5}",
            sizes.batch, sizes.m, sizes.n, sizes.k,
            own.isStatic() ? "" : " or the like",
            own.pixels == &Sizes::m ? "M" : "K");
  Prediction time = predict(own, sizes, best, policy.calibration);
  explain(
      op, "tile",
      "{0}x{1}x{2}, {3}: predicted {4:f1} us{5} on {6} SMs, bound by {7}",
      best.tile.row, best.tile.column, best.tileK,
      Pins(op).tile.empty()
          ? llvm::formatv("the best of {0} schedules", ranked.size()).str()
          : "pinned",
      time.seconds * 1e6,
      own.isStatic()
          ? ""
          : llvm::formatv(" at {0}x{1}x{2}", sizes.m, sizes.n, sizes.k).str(),
      problem.target.card.smCount, time.bound);
  RegisterPlan registers = planRegisters(best);
  explain(op, "warps",
          "{0} {1}: {2}x{3} on a tile, with {4} accumulators in {5} registers",
          best.getConsumerWarps(), best.roles, best.warps.row,
          best.warps.column, best.getAccumulators(), registers.consumer);
  explain(
      op, "stages", "{0}, in {1} of {2} bytes of shared memory{3}", best.stages,
      getSharedBytes(problem, best), problem.target.chip->sharedBytesPerBlock,
      best.blocksPerSM > 1
          ? llvm::formatv("; {0} blocks share an SM", best.blocksPerSM).str()
          : "");
  explainOrder(op, problem, best, time.waves);
}

static LogicalResult selectTiles(ContractionOp op, const Policy &policy) {
  FailureOr<Problem> problem = getProblem(op);
  if (failed(problem))
    return failure();
  FailureOr<SmallVector<Schedule>> ranked = rankSchedules(op, *problem, policy);
  if (failed(ranked))
    return failure();
  explainTiles(op, *problem, *ranked, policy);
  Pins(op).record(ranked->front(), Decision::Tiles).writeTo(op);
  return success();
}

static LogicalResult selectTiles(AttentionOp op, const Policy &policy) {
  AttentionProblem problem(op);
  auto ranked = rankSchedules(problem, policy);
  if (failed(ranked))
    return failure();
  const AttentionSchedule &best = ranked->front().schedule;
  explain(
      op, "tile",
      "{0} queries by {1} keys, the best of {2} schedules: predicted {3:f1} us",
      best.tile.row, best.tile.column, ranked->size(),
      ranked->front().seconds * 1e6);
  explain(op, "warps", "{0} {1}, in {2} registers", best.warps, best.roles,
          best.getRegisters().consumer);
  explain(op, "stages", "{0}, by {1}, in {2} of {3} bytes of shared memory",
          best.stages, best.load, best.getSharedBytes(),
          problem.target.chip->sharedBytesPerBlock);
  if (problem.packing > 1)
    explain(op, "heads", "{0} share a tile, and read their keys once",
            problem.packing);
  if (best.splitK > 1)
    explain(op, "split",
            "the keys in {0}{1} parts, which a second kernel joins in order",
            problem.isStatic() ? "" : "up to ", best.splitK);
  if (!best.repacks)
    explain(op, "repack", "none, so a call with misaligned rows is refused");
  op.setScheduleAttr(best.getAttr());
  return success();
}

namespace {
struct SelectTiles : tensorcore::impl::SelectTilesPassBase<SelectTiles> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Policy> policy =
        readPolicy(getOperation(), workspaceLimit, batchInvariant, calibration);
    if (failed(policy) ||
        failed(decideEach<ScheduledOp>(getOperation(), [&](Operation *op) {
          auto attention = dyn_cast<AttentionOp>(op);
          return attention ? selectTiles(attention, *policy)
                           : selectTiles(cast<ContractionOp>(op), *policy);
        })))
      signalPassFailure();
  }
};
} // namespace
