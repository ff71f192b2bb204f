//===- Explain.cpp - The reasons for an attention's schedule --------------===//

#include "Dialect/TensorCore/IR/Explain.h"
#include "Kernels/Attention/Config.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

static void explainMask(const Config &c) {
  const Problem &p = c.problem;
  if (c.classify)
    explain(p.op, "mask",
            "its tiles are classified first, so hidden ones are skipped and "
            "visible ones are not masked");
  else if (p.mask)
    explain(p.op, "mask", "it is applied to every tile, as {0}",
            p.canClassify() ? "the schedule does not classify"
                            : "the sequences are packed");
  if (!p.stagedInputs.empty())
    explain(p.op, "inputs", "those that follow the keys are read {0}",
            c.inputStages ? "in tiles, through shared memory"
                          : "element by element, for lack of room");
}

void attention::explainSchedule(const Config &c, size_t candidates,
                                double seconds) {
  const Problem &p = c.problem;
  AttentionOp op = p.op;
  Resources resources = c.getResources();
  explain(op, "tile",
          "{0} queries by {1} keys, the best of {2} schedules: predicted "
          "{3:f1} us",
          c.tile.row, c.tile.column, candidates, seconds * 1e6);
  explain(op, "warps", "{0} {1}, in {2} registers", c.getTileWarps(), c.roles,
          resources.planRegisters(c).consumer);
  explain(op, "stages", "{0}, by {1}, in {2} of {3} bytes of shared memory",
          c.stages, c.load, resources.getSharedBytes(),
          p.target.chip->sharedBytesPerBlock);
  if (StringRef obstacle = p.findWgmmaObstacle();
      p.target.chip->has(Feature::Wgmma) && !obstacle.empty() &&
      p.sizes.max.m > kMaxPackedQueries)
    emitRemark(op.getLoc(), "this attention uses mma.sync, which is slower for "
                            "many queries, as ")
        << obstacle;
  if (c.mma != p.findMmas()[0])
    explain(op, "instruction", "{0} after all, as it is predicted to be faster",
            InstructionKind(c.mma->kind));
  if (c.getClusterSize() > 1)
    explain(op, "cluster", "two {0} share their loads of keys and values",
            c.getClusterHeads() > 1 ? "heads" : "tiles of queries");
  if (p.packedHeads > 1)
    explain(op, "heads", "{0} share a tile, and read their keys once",
            p.packedHeads);
  if (c.sharesKeys)
    explain(op, "values", "the keys' own tiles, which are loaded once");
  explainMask(c);
  if (c.splitK > 1)
    explain(op, "split",
            "the keys in {0}{1} parts, which {2} combines in order",
            p.sizes.isStatic() ? "" : "up to ", c.splitK, describe(c.reducer));
  if (c.streamK)
    explain(op, "split",
            "the keys evenly among {0} blocks, by a plan that is made on the "
            "device",
            c.streamK);
  if (c.repack == Repack::None)
    explain(op, "repack", "none, so a call with misaligned rows is refused");
}
