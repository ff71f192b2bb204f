//===- WorkTiles.cpp - What an attention's blocks work on -----------------===//

#include "Kernels/Attention/Emit/WorkTiles.h"
#include "Codegen/Kernel.h"
#include "Codegen/TileScheduler/Balanced.h"
#include "Codegen/TileScheduler/Triangular.h"
#include "Dialect/Host/IR/Host.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

WorkTiles::WorkTiles(const Config &config, const Geometry &geometry, Int splits)
    : geometry(geometry), config(config), b(geometry.b) {
  const Problem &p = geometry.problem;
  mayBeEmpty = config.splitsK() || config.classify || p.isRagged() ||
               p.corner == Corner::LowerRight || p.window < kMaxSide;
  if (config.classify)
    lists.emplace(geometry);

  Int rows = geometry.queries * p.packedHeads;
  if (!config.isPlanned()) {
    grid = std::make_unique<TriangularGrid>(
        config, TriangularGrid::Shape{
                    geometry.batch,
                    Int(b, p.getHeadGroups() / config.getClusterHeads()), rows,
                    config.getClusterRows(), splits, chooseSection(splits)});
    return;
  }
  Int sequences = geometry.countSequences();
  auto countRows = [&](Int index) {
    geometry.checkSequence(index);
    return geometry.countRows(geometry.findSequence(index));
  };
  auto count = [&](const RowTile &at) { return countKTiles(at); };
  grid = std::make_unique<BalancedGrid>(
      b, config, p.target,
      BalancedGrid::Shape{sequences, p.getHeadGroups(),
                          p.op.getQueryOffsets()
                              ? rows / config.tile.row + sequences
                              : rows.divideCeil(config.tile.row) * sequences,
                          countRows, count});
}

Int WorkTiles::chooseSection(Int splits) const {
  const Problem &p = geometry.problem;
  // Most masks that follow the queries are causal too.
  if (!p.corner && !(config.classify && p.mask->follows(Attention::Query)))
    return Int(b, 1);
  // Each half of L2 keeps its own copy, beside the queries and the results.
  int64_t keys = p.target.card.l2KiB * 1024 / 3 /
                 ((p.headSize + p.valueSize) * getByteWidth(p.stored));
  Int keyHeads = (geometry.keys.like(keys) / geometry.keys)
                     .min(geometry.batch * p.keyHeads)
                     .max(1);
  return keyHeads * splits *
         (p.getHeadGroups() / p.keyHeads / config.getClusterHeads());
}

Int WorkTiles::countKTiles(const RowTile &at) const {
  return lists ? lists->count(at)
               : geometry.countKTiles(
                     geometry.findRange(geometry.findSequence(at.batch), at.row)
                         .visible);
}

SmallVector<Value> WorkTiles::forEach(ValueRange initial, Body body) const {
  auto count = [&](const RowTile &at) { return countKTiles(at); };
  RowScheduler scheduler(b, config, *grid, count);
  auto visit = [&](Int iteration, WorkTile work, ValueRange carried) {
    Sequence sequence = geometry.findSequence(work.batch[0]);
    QueryRange range = geometry.findRange(sequence, work.origin.row);
    if (!mayBeEmpty)
      work.isPadding = work.isPadding.like(0);
    for (Int *end :
         {&sequence.keys.length, &range.visible.end, &range.common.end})
      *end = work.isPadding.select(end->like(0), *end);

    int64_t heads = config.getClusterHeads();
    work.batch[1] = work.batch[1] * heads + scheduler.getRank() % heads;
    work.origin.row =
        work.origin.row + scheduler.getRank() / heads * config.tile.row;
    return body(iteration,
                {work, sequence, range, geometry.findKeyHead(work.batch[1])},
                carried);
  };
  return scheduler.fold(Int(b, 0), 1, initial, visit);
}

Int WorkTiles::hasWork(Int iteration) const {
  return RowScheduler(b, config, *grid, {}).hasWork(iteration);
}

KTile WorkTiles::getKTile(const QueryTile &tile, Int index,
                          bool isLater) const {
  index = tile.firstKTile + index;
  KTile found =
      lists ? lists->get({tile.batch[0], tile.getHead(), tile.origin.row},
                         tile.isPadding.select(index.like(-1), index))
            : KTile{(geometry.findEndKTile(tile.range.visible) - 1 - index) *
                        config.tile.column,
                    Int(b, 1, /*bits=*/1)};
  found.firstKey = tile.isPadding.select(index.like(0), found.firstKey);
  found.crossesEdge = crossesEdge(tile, found.firstKey, isLater);
  return found;
}

Int WorkTiles::crossesEdge(const QueryTile &tile, Int firstKey,
                           bool isLater) const {
  const Problem &p = geometry.problem;
  auto [begin, end] = tile.range.common;
  int64_t width = config.tile.column;
  // The queries' last keys may all lie in the k-tile that is walked first.
  bool endsInFirst =
      !p.corner || (p.corner == Corner::UpperLeft && p.packedHeads == 1 &&
                    width % config.getClusterRows() == 0);
  if (begin.getConstant() == 0 &&
      (end.getConstant().value_or(1) % width == 0 || (isLater && endsInFirst)))
    return Int(b, 0, /*bits=*/1);
  return (firstKey < begin) | (end < firstKey + width);
}

Attention::KeyRange WorkTiles::findKeys(const QueryTile &tile) const {
  auto [begin, end] = tile.range.visible;
  return {getKTile(tile, tile.kTiles - 1).firstKey.max(begin),
          (getKTile(tile, Int(b, 0)).firstKey + config.tile.column).min(end)};
}

void WorkTiles::check(const QueryTile &tile, int64_t threads) const {
  const Problem &p = geometry.problem;
  // A plan has checked its sequences.
  if (!config.isPlanned())
    geometry.checkSequence(tile.batch[0]);
  Value table = p.op.getPageTable();
  if (!table)
    return;
  // The heads share the table, unless a mask gives each its own keys.
  Int checks = Int(b, config.classify && p.listsEachHead(), /*bits=*/1) |
               (tile.getHead() == 0);
  auto [begin, end] = findKeys(tile);
  Int pages = geometry.pages.cast(64);
  emitIf(b, checks & (begin < end), [&, begin = begin, end = end] {
    emitLoop(b, begin / p.pageSize + Int(b, tile::ThreadIdOp::create(b)),
             end.divideCeil(p.pageSize), threads, [&](Int slot) {
               Int batch = tile.sequence.batch;
               Int page = Int::fromSigned(b, loadInt(b, table, {batch, slot}));
               host::RequireOp::create(
                   b, page < pages,
                   "page_table[{}, {}] is {}, which is not one of key's pages",
                   ValueRange{batch.cast(64), slot.cast(64), page});
             });
  });
}
