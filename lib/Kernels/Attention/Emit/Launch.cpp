//===- Launch.cpp - An attention's launches -------------------------------===//

#include "Kernels/Attention/Emit/Launch.h"
#include "Analysis/Alignment.h"
#include "Builder/Division.h"
#include "Builder/Linalg.h"
#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

Launch::Launch(const Config &config, const Geometry &geometry,
               const Loads &loads, const WorkTiles &tiles)
    : b(geometry.b), problem(geometry.problem), config(config),
      geometry(geometry), loads(loads), tiles(tiles),
      resources(config.getResources()), column(config), mma(b, column),
      result{problem.op.getOutput(),
             hasAlignedRows(b, problem.op.getOutput())} {
  column.warps.column = 1;
  if (config.load == CopyKind::TMA && problem.packedHeads == 1 &&
      result.aligned.getConstant() != 0)
    resultMap =
        emitTensorMap(b, result.view,
                      tile::BufferType::get(resources.subtile,
                                            getElementTypeOrSelf(result.view)),
                      result.aligned);
  Int slots = tiles.getGrid().slots, rows(b, config.getSlotRows());
  if (slots.getConstant() == 0)
    return;
  partials = allocateWorkspace(
      b,
      {slots * config.warps.column, rows, rows.like(config.getWarpChannels())},
      b.getF32Type());
  statistics =
      allocateWorkspace(b, {slots, rows, rows.like(2)}, b.getF32Type());
  if (!config.addsPartials())
    return;
  counters = allocateWorkspace(
      b, tiles.getGrid().reductions.cast(64) * config.getTileWarps(),
      b.getI64Type());
  clearCounters(b, *problem.target.chip, counters);
}

Int Launch::findFirstChannel() const {
  Int warp = Int(b, tile::ThreadIdOp::create(b)) / kWarpSize;
  return warp / config.warps.row % config.warps.column *
         config.getWarpChannels();
}

Value Launch::sliceValues(Value buffer) const {
  if (config.warps.column == 1)
    return buffer;
  SharedTile part = config.streams[V].tile;
  part.shape.column = config.getWarpChannels();
  return tile::SliceOp::create(b, tile::BufferType::get(part, problem.stored),
                               buffer, findFirstChannel());
}

static void launchKernels(const Launch &launch) {
  ImplicitLocOpBuilder &b = launch.b;
  const Problem &p = launch.problem;
  const Config &c = launch.config;
  const Geometry &geometry = launch.geometry;
  const RowGrid &grid = launch.tiles.getGrid();
  KernelSpec spec{llvm::formatv("attention_{0}x{1}_{2}_tile{3}x{4}", p.heads,
                                p.headSize,
                                getName(*getHardwareType(p.element)),
                                c.tile.row, c.tile.column),
                  *p.target.chip,
                  {launch.result.view, launch.resultMap, launch.partials,
                   launch.statistics, launch.counters, p.op.getLse()}};
  // Each array counts once, whichever views of it the kernel gets.
  llvm::append_range(spec.alsoRead, launch.loads.views);
  llvm::append_range(spec.rarelyRead, launch.loads.aliases);
  for (const Stream &stream : llvm::drop_begin(c.streams, Staged))
    spec.alsoRead.push_back(p.scoreInputs[stream.index].first);
  spec.mmaWork = geometry.describeWork(p.headSize + p.valueSize, *c.mma);
  spec.setSchedule(c, launch.resources,
                   grid.clusters.cast(64) * c.getClusterSize(), grid.isElastic);
  emitKernel(b, spec, [&] {
    c.isWarpSpecialized() ? emitWarpSpecializedLoop(launch)
                          : emitMultistageLoop(launch);
  });
  if (launch.partials && !launch.counters)
    launchCombine(launch);
}

static LogicalResult launchNonEmpty(const Config &c, const Geometry &geometry,
                                    Int tiles) {
  FailureOr<Loads> loads = Loads::prepare(c, geometry);
  if (failed(loads))
    return failure();
  // A dynamic op splits as far as fills the card, with two k-tiles in each
  // part.
  Int splits(geometry.b, c.splitK);
  if (c.splitK > 1 && !c.problem.sizes.isStatic())
    splits = (splits.like(c.getResidentBlocks()) / tiles.cast(32))
                 .min(geometry.keys / (2 * c.tile.column))
                 .min(c.splitK)
                 .max(1);
  launchKernels({c, geometry, *loads, WorkTiles(c, geometry, splits)});
  return success();
}

static void fillWithoutKeys(ImplicitLocOpBuilder &outer, AttentionLikeOp op) {
  buildZeros(outer, op.getOutput());
  if (!op.getLse())
    return;
  AffineMap rows = outer.getMultiDimIdentityMap(3);
  SmallVector<ElementInput> sinks;
  if (op.getSinks())
    sinks.emplace_back(op.getSinks(), rows.getSubMap(Attention::Head));
  buildGeneric(outer, sinks, {op.getLse(), rows},
               [&](ImplicitLocOpBuilder &b, ValueRange elements) -> Value {
                 if (op.getSinks())
                   return convertFloat(b, elements[0], b.getF32Type());
                 return Real(b, elements[0]).like(-HUGE_VAL);
               });
}

LogicalResult attention::emitLaunches(ImplicitLocOpBuilder &b, const Config &c,
                                      Int batch, Int keys) {
  const Problem &p = c.problem;
  AttentionLikeOp op = p.op;
  Int queries = getSize(b, op.getQuery(), 2);
  Int tiles = op.getQueryOffsets()
                  ? c.countTiles(queries) + (batch + 1) * p.getHeadGroups()
                  : c.countTiles(queries) * batch;
  Int workTiles = tiles * c.splitK, rows = queries * p.packedHeads;
  if (failed(emitRequire(b, workTiles < kMaxSide,
                         "there are {} tiles, and the limit is 2^30",
                         workTiles)) ||
      failed(emitRequire(b, rows <= kMaxSide,
                         "the heads that share their keys have {} queries, and "
                         "the limit is 2^30",
                         rows)))
    return failure();

  if (mayDivideByZero(op.getScores()))
    addChecks(b, op.getScores().front());

  LogicalResult result = success();
  emitIf(b, (getSize(b, op.getQuery(), 0) != 0) & (queries != 0), [&] {
    emitIf(
        b, (keys != 0) & (batch != 0),
        [&] {
          result = launchNonEmpty(
              c, {b, p, c.tile, c.getClusterRows(), batch, keys}, tiles);
        },
        [&] { fillWithoutKeys(b, op); });
  });
  return result;
}
