//===- Explain.cpp - The reasons for a schedule ---------------------------===//

#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Gemm/Contraction.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

static void explainOrder(Operation *op, const Config &c, int64_t waves) {
  const Problem &p = c.problem;
  Coord grid = c.getClusterGrid(p.max);
  if (p.isStatic() && !p.groups)
    explain(op, "order",
            "{0}x{1} clusters of {2}x{3} blocks, in bands of {4}; waves: {5}",
            grid.row, grid.column, c.cluster.row, c.cluster.column, c.raster,
            waves);
  else
    explain(op, "order", "clusters of {0}x{1} blocks, in bands of {2}",
            c.cluster.row, c.cluster.column, c.raster);
  if (p.mergesBatch)
    explain(op, "batch", "taken as more rows, since b is shared");
  if (c.getLoadedTile().row < c.tile.row)
    explain(op, "rows", "a stage holds {0} rows of {1}, which wgmma repeats",
            c.getLoadedTile().row, kStreamNames[c.swap]);
  if (c.getFilledRows() < c.getLoadedTile().row)
    explain(op, "rows", "tma fills {0} rows of a, and the rest stay zero",
            c.getFilledRows());
  if (c.swap)
    explain(op, "swap",
            "the kernel computes the transpose, so the tile is N x M");
  if (c.splitK > 1)
    explain(op, "split", "K in {0} parts, which {1} adds in order", c.splitK,
            tensorcore::describe(c.reducer));
  if (c.streamK)
    explain(op, "split",
            "the last wave's K is shared by {0} clusters, and {1} adds the "
            "partials in order",
            c.streamK, tensorcore::describe(c.reducer));
}

void ContractionFamily::explainTiles(ArrayRef<Schedule> ranked,
                                     const Policy &policy) const {
  Config best = configure(ranked.front());
  Sizes call = sample(1).front();
  Prediction time = getCostModel(policy)(best, call).front();
  explain(op, "tile",
          "{0}x{1}x{2}, {3}: predicted {4:f1} us{5} on {6} SMs, bound by {7}",
          best.tile.row, best.tile.column, best.tileK,
          Overrides(op).tile.empty()
              ? llvm::formatv("the best of {0} schedules", ranked.size()).str()
              : "pinned",
          time.seconds * 1e6,
          sizes.isStatic()
              ? ""
              : llvm::formatv(" at {0}x{1}x{2}", call.m, call.n, call.k).str(),
          target.card.smCount, time.bound);
  explain(op, "warps",
          "{0} {1}: {2}x{3} on a tile, with {4} accumulators in {5} registers",
          best.getConsumerWarps(), best.roles, best.warps.row,
          best.warps.column, best.getAccumulators(),
          best.planRegisters().consumer);
  explain(
      op, "stages", "{0}, in {1} of {2} bytes of shared memory{3}", best.stages,
      best.getResources().getSharedBytes(), target.chip->sharedBytesPerBlock,
      best.blocksPerSM > 1
          ? llvm::formatv("; {0} blocks share an SM", best.blocksPerSM).str()
          : "");
  explainOrder(op, best, time.waves);
}

static std::string formatTile(const SharedTile &tile) {
  return llvm::formatv("{0}x{1} with a {2}-byte swizzle{3}", tile.shape.row,
                       tile.shape.column, tile.swizzle,
                       tile.countMatrixPasses() > 1 ? " (bank conflicts)" : "");
}

static void explainLoad(Operation *op, StringRef topic, const Config &c,
                        Operand operand) {
  const InputMatrix &matrix = c.problem[operand];
  if (c.problem.recomputed && c.problem.getOwn(operand) == Operand::A)
    return explain(op, topic, "none, as each block recomputes the rows");
  std::string more;
  if (matrix.im2col)
    more = c.load == CopyKind::TMA ? ", in im2col mode" : ", pixel by pixel";
  if (matrix.viaRegisters)
    more += ", and from there through registers";
  if (int64_t blocks = c.getMulticast(operand); blocks > 1)
    more += llvm::formatv(", multicast to {0} blocks", blocks);
  if (matrix.converts())
    more += llvm::formatv("; {0} {1} first",
                          c.problem.arithmetic.terms > 1 ? "split into three"
                                                         : "converted to",
                          getName(matrix.type));
  else if (c.mayRepack(operand))
    more += matrix.aligned
                ? "; repacked first if it turns out misaligned"
                : "; repacked first, as its rows are not contiguous and "
                  "16-byte aligned";
  explain(op, topic, "{0}, {1}{2}", c.load,
          formatTile(c.getSharedTile(operand)), more);
}

static void explainStore(ScheduledOp op, const Config &c) {
  const Problem &p = c.problem;
  if (c.leavesResultToKernel())
    return explain(op, "store", "by the kernel that adds the partials");
  StringRef reason;
  if (c.planSegments())
    reason = " (realigned, as rows do not start and end on 16-byte "
             "boundaries)";
  else if (!p.result.aligned)
    reason = c.swap ? " (element by element, as the GEMM is transposed)"
                    : " (element by element, as rows are not aligned)";
  else if (p.result.im2col)
    reason = " (pixel by pixel, as they are not evenly spaced)";
  else if (Overrides(op).store)
    reason = " (pinned)";
  else if (!p.target.chip->has(Feature::TMA))
    reason = " (the chip has no tma)";
  else if (c.store == CopyKind::Plain && p.mayUseTMA())
    reason = " (tma is slow on such narrow subtiles)";
  explain(op, "store", "{0}{1}, staged by each warp through {2} of {3}",
          c.store, reason, c.getStagingDepth(),
          formatTile(c.getSharedTile(Operand::C)));
}

void ContractionFamily::explainLayouts(const Schedule &schedule) const {
  Config c = configure(schedule);
  const Problem &p = c.problem;
  // A transposed copy takes time that the types do not suggest.
  for (Operand operand : kInputs)
    if (const InputMatrix &matrix = p[p.getOwn(operand)];
        matrix.forcedKMajor && !matrix.aligned && !matrix.converts())
      emitRemark(op.getLoc(), "transposing ")
          << kStreamNames[int(operand)] << " on each call, as "
          << stringifyEnum(InstructionKind(c.mma->kind)) << " takes "
          << getName(matrix.mmaType) << " only with K contiguous";
  explainLoad(op, "load a", c, p.getOwn(Operand::A));
  explainLoad(op, "load b", c, p.getOwn(Operand::B));
  if (target.chip->has(Feature::TMA) && !p.mayUseTMA())
    explain(op, "no tma", "{0}", p.tmaObstacle);
  explainStore(op, c);
}
