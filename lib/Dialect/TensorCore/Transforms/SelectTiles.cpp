//===- SelectTiles.cpp - Chooses tiles ------------------------------------===//

#include "Decision.h"
#include "tensorcore/Dialect/TensorCore/Transforms/CostModel.h"
#include "tensorcore/Dialect/TensorCore/Transforms/Search.h"

namespace mlir::tensorcore {
#define GEN_PASS_DEF_SELECTTILESPASS
#include "tensorcore/Dialect/TensorCore/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore

using namespace mlir;
using namespace mlir::tensorcore;

static void explainTiles(GemmOp op, const Problem &problem,
                         ArrayRef<Schedule> ranked) {
  const Schedule &best = ranked.front();
  Prediction time = predict(problem, best);
  explain(op, "tile",
          "{0}x{1}x{2}, {3}: predicted {4:f1} us on {5} SMs, bound by {6}",
          best.tile.row, best.tile.column, best.tileK,
          getPins(op).getTile()
              ? "pinned"
              : llvm::formatv("the best of {0} schedules", ranked.size()).str(),
          time.seconds * 1e6, problem.target.card.smCount, time.bound);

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
  Coord grid = getClusterGrid(problem, best);
  explain(op, "order",
          "{0}x{1} clusters of {2}x{3} blocks, in bands of {4}; waves: {5}",
          grid.row, grid.column, best.cluster.row, best.cluster.column,
          best.raster, time.waves);
}

static LogicalResult selectTiles(GemmOp op) {
  FailureOr<Problem> problem = getProblem(op);
  if (failed(problem))
    return failure();
  FailureOr<SmallVector<Schedule>> ranked = rankSchedules(op, *problem);
  if (failed(ranked))
    return failure();
  explainTiles(op, *problem, *ranked);
  record(op, ranked->front(), Decision::Tiles);
  return success();
}

namespace {
struct SelectTiles : tensorcore::impl::SelectTilesPassBase<SelectTiles> {
  void runOnOperation() override {
    if (failed(decideEach(getOperation(), selectTiles)))
      signalPassFailure();
  }
};
} // namespace
