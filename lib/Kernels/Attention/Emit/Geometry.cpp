//===- Geometry.cpp - Where an attention's sequences lie ------------------===//

#include "Kernels/Attention/Emit/Geometry.h"
#include "Builder/Views.h"
#include "Codegen/Kernel.h"
#include "Dialect/Host/IR/Host.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

Geometry::Geometry(ImplicitLocOpBuilder &b, const Problem &problem, Coord tile,
                   int64_t clusterRows, Int batch, Int keys)
    : b(b), problem(problem), tile(tile), clusterRows(clusterRows),
      batch(batch.cast(32)),
      queries(getSize(b, problem.op.getQuery(), 2).cast(32)),
      keys(keys.cast(32)), pages(getSize(b, problem.op.getKey(), 0).cast(32)) {}

Sequence Geometry::findSequence(Int index) const {
  AttentionLikeOp op = problem.op;
  Int own = op.getQueryOffsets() ? index.min(batch - 1) : index, zero(b, 0);
  auto read = [&](Value array, Int at) { return loadInt(b, array, at); };
  Sequence found{own,
                 Attention::findSpan(op.getQueryOffsets(), op.getQueryLengths(),
                                     own, queries, read),
                 Attention::findSpan(op.getKeyOffsets(), op.getKeyLengths(),
                                     own, keys, read)};
  if (op.getQueryOffsets()) {
    Int isRest = index == batch, end = found.queries.first + found.queries.room;
    found.queries = {isRest.select(end, found.queries.first),
                     isRest.select(queries - end, found.queries.room),
                     isRest.select(zero, found.queries.length)};
    found.keys.length = isRest.select(zero, found.keys.length);
  }
  return found;
}

void Geometry::checkSequence(Int index) const {
  AttentionLikeOp op = problem.op;
  index = index.min(batch - 1);
  auto require = [&](Value array, Int at, Int low, Int high) {
    Int given = loadInt(b, array, at);
    host::RequireOp::create(
        b, (low <= given) & (given <= high),
        (problem.getName(array) + "[{}] is {}, and must be from " +
         (low.getConstant() == 0 ? "0" : "the offset before it") + " to {}")
            .str(),
        ValueRange{at.cast(64), Int::fromSigned(b, given), high.cast(64)});
  };
  Int zero(b, 0);
  auto check = [&](Value offsets, Value lengths, Int rows) {
    Attention::Span span = Attention::findSpan(
        offsets, /*lengths=*/{}, index, rows,
        [&](Value array, Int at) { return loadInt(b, array, at); });
    if (offsets) {
      require(offsets, zero, zero, zero);
      require(offsets, index + 1, span.first, rows);
    }
    if (lengths)
      require(lengths, index, zero, span.room);
  };
  check(op.getQueryOffsets(), op.getQueryLengths(), queries);
  check(op.getKeyOffsets(), op.getKeyLengths(), keys);
}

// Packed queries have a token's heads in adjacent rows, so that a tile of a
// long sequence has few queries. Otherwise a head's queries are adjacent, as
// they usually are in memory.
std::pair<Int, Int> Geometry::locate(const Sequence &sequence, Int group,
                                     Int row) const {
  int64_t heads = problem.packedHeads;
  if (heads == 1 || problem.op.getQueryOffsets())
    return {group * heads + row % heads, row / heads};
  return {group * heads + row / sequence.queries.room,
          row % sequence.queries.room};
}

SmallVector<Int> Geometry::locateQuery(const Sequence &sequence, Int group,
                                       Int row) const {
  auto [head, query] = locate(sequence, group, row);
  return {problem.op.getQueryOffsets() ? Int(b, 0) : sequence.batch, head,
          sequence.queries.first + query};
}

SmallVector<Int> Geometry::locateKey(const Sequence &sequence, Int keyHead,
                                     Int key) const {
  Value table = problem.op.getPageTable();
  if (!table)
    return {problem.op.getKeyOffsets() ? Int(b, 0) : sequence.batch, keyHead,
            sequence.keys.first + key};
  Int slot = key.min(keys - 1) / problem.pageSize;
  return {loadInt(b, table, {sequence.batch, slot}), keyHead,
          key % problem.pageSize};
}

QueryRange Geometry::findRange(const Sequence &sequence, Int row) const {
  Int length = sequence.queries.length, first = row.like(0), end = length;
  if (problem.packedHeads == 1 || problem.op.getQueryOffsets()) {
    first = row / problem.packedHeads;
    end = (row + clusterRows).divideCeil(problem.packedHeads).min(end);
  }
  Attention::KeyRange top =
      problem.findVisibleKeys(first, length, sequence.keys.length);
  Attention::KeyRange bottom =
      problem.findVisibleKeys(end - 1, length, sequence.keys.length);
  if (problem.op.getQueryLengths())
    bottom.end = (first < length).select(bottom.end, first.like(0));
  return {first, end - 1, {top.begin, bottom.end}, {bottom.begin, top.end}};
}

Int Geometry::countKTiles(Attention::KeyRange range) const {
  Int count = findEndKTile(range) - range.begin / tile.column;
  return range.begin.getConstant() == 0
             ? count
             : (range.begin < range.end).select(count, count.like(0));
}

SmallVector<Value> Geometry::describeWork(int64_t depth, const Mma &mma) const {
  Int sequences = batch.cast(64);
  auto getMean = [&](Int rows, Value offsets) {
    return offsets ? rows.cast(64).divideCeil(sequences) : rows.cast(64);
  };
  Int rows = getMean(queries, problem.op.getQueryOffsets());
  return {sequences * problem.heads, rows,
          problem.countScores(rows, getMean(keys, problem.op.getKeyOffsets()))
              .divideCeil(rows),
          rows.like(depth), rows.like(mma.getFlopsPerCycle(problem.target))};
}
