//===- WorkTiles.cpp - The tiles of keys, and their steps -----------------===//

#include "Kernels/AttentionGrad/Emit/WorkTiles.h"
#include "Builder/Views.h"
#include "Codegen/BlockScan.h"
#include "Codegen/Kernel.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;

/// Packed sequences each start a new tile, as do the rows after the last.
static Int countTiles(const Geometry &geometry, Value offsets, Int rows,
                      int64_t side) {
  return offsets ? rows / side + geometry.batch + 1 : rows.divideCeil(side);
}

WorkTiles::WorkTiles(const Config &config, const Geometry &geometry)
    : rowTiles(countTiles(geometry, config.problem.op.getQueryOffsets(),
                          geometry.queries, config.tile.row)),
      keyTiles(countTiles(geometry, config.problem.op.getKeyOffsets(),
                          geometry.keys, config.tile.column)),
      slots(getSize(geometry.b, config.problem.op.getQuery(), 0) *
            rowTiles.cast(64) * config.problem.heads),
      count(geometry.pages.cast(64) * keyTiles.cast(64) *
            (config.problem.keyHeads * config.splitK)),
      config(config), geometry(geometry), problem(config.problem),
      b(geometry.b),
      matrices(geometry.pages * (problem.keyHeads * config.splitK)),
      section(chooseSection()) {}

// The work tiles of one matrix should run close together, as they share their
// queries and their sums in L2. But each must start some steps after the one
// before, or it would wait for its first turn. And the last section must keep
// all blocks busy for as long as its longest work tile takes.
Int WorkTiles::chooseSection() const {
  constexpr int64_t kStepsApart = 2;
  Int blocks(b, config.getResidentBlocks());
  Int steps = (problem.op.getQueryOffsets() ? rowTiles / geometry.batch.max(1)
                                            : rowTiles)
                  .min(problem.window / config.tile.row + 2)
                  .min(kMaxField / 4);
  bool isUneven = (problem.corner && problem.window == kMaxSide) ||
                  (config.classify && problem.mask->follows(Attention::Query));
  steps = (steps * config.getGroup() / (config.splitK << isUneven)).max(1);
  return (blocks * kStepsApart / steps)
      .max((blocks << isUneven) / keyTiles.max(1))
      .min(matrices)
      .max(1);
}

/// The last of the indices below `end` for which `holds`, or else 0.
static Int findLast(ImplicitLocOpBuilder &b, Int end,
                    function_ref<Int(Int)> holds) {
  SmallVector<Value> range = emitWhile(
      b, {Int(b, 0), end},
      [&](ValueRange now) { return Int(b, now[0]) + 1 < Int(b, now[1]); },
      [&](ValueRange now) -> SmallVector<Value> {
        Int low(b, now[0]), high(b, now[1]), middle = (low + high) / 2;
        Int isLow = holds(middle);
        return {isLow.select(middle, low), isLow.select(high, middle)};
      });
  return {b, range[0]};
}

Int WorkTiles::search(Value offsets, Int rows, Int place, int64_t side,
                      int64_t gap) const {
  return findLast(b, geometry.batch + 1, [&](Int index) {
    Int first = Attention::clampLength(loadInt(b, offsets, index), rows);
    return first / side + index * gap <= place;
  });
}

Sequence WorkTiles::getKeySequence(Int index) const {
  Sequence found = geometry.findSequence(index.min(geometry.batch - 1));
  if (!problem.op.getKeyOffsets())
    return found;
  Int isRest = index == geometry.batch,
      end = found.keys.first + found.keys.room;
  found.keys = {isRest.select(end, found.keys.first),
                isRest.select(geometry.keys - end, found.keys.room),
                isRest.select(end.like(0), found.keys.length)};
  return found;
}

Position WorkTiles::findQuery(Int batch, Int row) const {
  Value offsets = problem.op.getQueryOffsets();
  Sequence sequence = geometry.findSequence(
      offsets ? search(offsets, geometry.queries, row, 1, 0) : batch);
  return {sequence, row - sequence.queries.first};
}

Position WorkTiles::findKey(Int batch, Int row) const {
  Value offsets = problem.op.getKeyOffsets();
  Sequence sequence = getKeySequence(
      offsets ? search(offsets, geometry.keys, row, 1, 0) : batch);
  return {sequence, row - sequence.keys.first};
}

Int WorkTiles::findSlot(const Sequence &sequence, Int head, Int row) const {
  Int first = problem.op.getQueryOffsets()
                  ? sequence.queries.first / config.tile.row + sequence.batch
                  : sequence.batch * problem.heads * rowTiles;
  return first + head * rowTiles + row / config.tile.row;
}

QueryTile WorkTiles::getQueryTile(Int slot) const {
  Int matrix = slot / rowTiles, tile = slot % rowTiles;
  Value offsets = problem.op.getQueryOffsets();
  Int index = offsets
                  ? search(offsets, geometry.queries, tile, config.tile.row, 1)
                  : matrix / problem.heads;
  Sequence sequence = geometry.findSequence(index);
  if (offsets)
    tile = tile - (sequence.queries.first / config.tile.row + index);
  return {sequence, matrix % problem.heads, tile * config.tile.row};
}

KeyTile WorkTiles::describe(const Sequence &sequence, Int keyHead, Int firstKey,
                            Int part) const {
  Int zero(b, 0), length = sequence.keys.length,
                  end = firstKey + config.tile.column;
  auto findQueries = [&](Int key) {
    return problem.findSeeingQueries(key, sequence.queries.length, length);
  };
  Attention::KeyRange first = findQueries(firstKey),
                      last = findQueries(end.min(length) - 1);
  // So many of the part's steps have a number below that of a tile's first.
  auto countBelow = [&](Int rowTile) {
    return (rowTile * config.getGroup() + (config.splitK - 1) - part) /
           config.splitK;
  };
  Int top = countBelow(last.end.divideCeil(config.tile.row));
  Int steps = top - countBelow(first.begin / config.tile.row);
  if (problem.isRagged() || problem.corner)
    steps =
        ((firstKey < length) & (first.begin < last.end)).select(steps, zero);
  if (length.getConstant().value_or(1) % config.tile.column != 0)
    last.begin = (end <= length).select(last.begin, zero.like(kMaxSide));
  return {sequence,
          keyHead,
          firstKey,
          part,
          findSlot(sequence, zero, zero),
          steps,
          (top - 1) * config.splitK + part,
          {last.begin, first.end}};
}

KeyTile WorkTiles::getKeyTile(Int ticket) const {
  // The first section is the one that may lack some matrices.
  Int lead = matrices % section, isLead = ticket < lead * keyTiles;
  Int width = isLead.select(lead, section),
      place = isLead.select(ticket, ticket - lead * keyTiles);
  Int row = place / width, tile = row % keyTiles;
  Int matrix = isLead.select(lead.like(0), lead) + row / keyTiles * section +
               place % width;
  Int head = matrix / config.splitK;

  Value offsets = problem.op.getKeyOffsets();
  Int index = offsets
                  ? search(offsets, geometry.keys, tile, config.tile.column, 1)
                  : head / problem.keyHeads;
  Sequence sequence = getKeySequence(index);
  if (offsets)
    tile = tile - (sequence.keys.first / config.tile.column + index);
  KeyTile found = describe(sequence, head % problem.keyHeads,
                           tile * config.tile.column, matrix % config.splitK);
  if (stepLists)
    found.steps = loadInt(b, stepLists, locateList(found, Int(b, 0)));
  return found;
}

Step WorkTiles::describeStep(const KeyTile &tile, Int number) const {
  Int rowTile = number / config.getGroup(), row = rowTile * config.tile.row;
  Int head = tile.keyHead * config.getGroup() + number % config.getGroup();
  Int firstSeen = problem
                      .findVisibleKeys(row, tile.sequence.queries.length,
                                       tile.sequence.keys.length)
                      .begin;
  Int crosses = tile.common.begin.getConstant() == 0 ? Int(b, 0, /*bits=*/1)
                                                     : row < tile.common.begin;
  if (problem.window < kMaxSide)
    crosses = crosses | (tile.common.end < row + config.tile.row);
  return {head,
          row,
          tile.firstSlot + head * rowTiles + rowTile,
          tile.firstKey / config.tile.column - firstSeen / config.tile.column,
          crosses.like(1),
          crosses};
}

Step WorkTiles::getStep(const KeyTile &tile, Int index) const {
  if (!stepLists)
    return describeStep(tile, tile.firstStep - index * config.splitK);
  Int entry = loadInt(b, stepLists, locateList(tile, index * 2 + 1));
  Step step = describeStep(tile, entry / 2);
  step.turn = loadInt(b, stepLists, locateList(tile, index * 2 + 2));
  // A step skips the edits only if they leave no more than the op's own scale.
  if (std::optional<double> scale = problem.getConstantScale();
      attention::isFoldableScale(scale) && problem.mask->plainScale == scale)
    step.isMasked = (entry & 1) != 0;
  return step;
}

SmallVector<Int> WorkTiles::locateList(const KeyTile &tile, Int index) const {
  Int zero(b, 0);
  return {problem.listsEachBatch() ? tile.sequence.batch : zero,
          problem.listsEachHead() ? tile.keyHead : zero,
          tile.firstKey / config.tile.column * config.splitK + tile.part,
          index};
}

/// Each thread looks the work tile up in the list of one tile of queries.
void WorkTiles::listSteps(const attention::TileLists &lists,
                          const KeyTile &tile, int64_t threads) const {
  Int zero(b, 0), thread(b, tile::ThreadIdOp::create(b));
  auto add = [&](Int first, ValueRange listed) -> SmallVector<Value> {
    Int number =
        tile.firstStep - (first + thread).min(tile.steps - 1) * config.splitK;
    Step step = describeStep(tile, number);
    RowTile at{tile.sequence.batch, step.head, step.row};
    Int length = lists.count(at);
    Int place = findLast(b, length, [&](Int index) {
      return tile.firstKey <= lists.get(at, index).firstKey;
    });
    attention::KTile found =
        lists.get(at, (length == 0).select(zero.like(-1), place));
    Int isKept = (first + thread < tile.steps) & (length != 0) &
                 (found.firstKey == tile.firstKey);
    BlockSums sums = scanBlock(b, threads, isKept.cast(32));
    emitIf(b, isKept, [&] {
      storeElements(
          b, {number * 2 + found.isMasked.cast(32), length - 1 - place},
          stepLists,
          locateList(tile, (Int(b, listed[0]) + sums.before) * 2 + 1));
    });
    return {Int(b, listed[0]) + sums.total};
  };
  Value length = emitLoop(b, zero, tile.steps, threads, Value(zero), add)[0];
  emitIf(b, thread == 0,
         [&] { storeElements(b, length, stepLists, locateList(tile, zero)); });
}

void WorkTiles::classify() {
  constexpr int64_t kThreads = 128;
  attention::TileLists lists(geometry);
  SmallVector<Int> shape{
      problem.listsEachBatch() ? geometry.batch : Int(b, 1),
      Int(b, problem.listsEachHead() ? problem.keyHeads : 1),
      keyTiles * config.splitK,
      (rowTiles * config.getGroup()).divideCeil(config.splitK) * 2 + 1};
  stepLists = allocateWorkspace(b, shape, b.getI32Type());
  KernelSpec spec{"attention_grad_steps", *problem.target.chip, {stepLists}};
  spec.reusable = true;
  spec.setThreads(kThreads / kWarpSize,
                  (shape[0] * shape[1] * shape[2]).cast(64) * kThreads,
                  getBlockScanBytes(kThreads));
  emitKernel(b, spec, [&] {
    awaitPriorKernel(b, spec.chip);
    Int block(b, tile::BlockIdOp::create(b).getId());
    Int matrix = block / shape[2], own = block % shape[2];
    listSteps(
        lists,
        describe(geometry.findSequence(matrix / shape[1]), matrix % shape[1],
                 own / config.splitK * config.tile.column, own % config.splitK),
        kThreads);
  });
}
