//===- Results.cpp - The end of a row's softmax ---------------------------===//

#include "Kernels/Attention/Emit/Results.h"
#include "Builder/Scalars.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

Value attention::closeRow(const Launch &launch, const Sequence &sequence,
                          Int group, Int row, Real pivot, Real sum,
                          Int writes) {
  ImplicitLocOpBuilder &b = launch.b;
  const Problem &problem = launch.problem;
  const Geometry &geometry = launch.geometry;
  SmallVector<Int> at = geometry.locateQuery(
      sequence, group, row.min(geometry.countRows(sequence) - 1));
  Value factor = loadScale(b, problem.op.getValueScales(), sequence.batch,
                           geometry.findKeyHead(group));
  if (Value rate = problem.op.getDropout()) {
    Real own = Dropout::getFactor({b, rate});
    factor = factor ? own * Real(b, factor) : own;
  }
  if (Value sinks = problem.op.getSinks()) {
    Real sink(b, convertFloat(b, loadElement(b, sinks, widenIndices(at[1])),
                              b.getF32Type()));
    Real top = getLarger(pivot, sink),
         own = sum * exponentiate(problem, pivot, top);
    std::tie(pivot, sum) =
        std::pair(top, own + exponentiate(problem, sink, top));
    factor = factor ? own / sum * Real(b, factor) : own / sum;
  }
  if (Value lse = problem.op.getLse())
    emitIf(b, writes, [&] {
      storeElements(b, Value(pivot + getLogarithm(sum)), lse, at);
    });
  return factor;
}

static void storeTile(const Launch &launch, const QueryTile &tile,
                      const Fragment &result, const Epilogue &epilogue) {
  ImplicitLocOpBuilder &b = launch.b;
  const Geometry &geometry = launch.geometry;
  auto locate = [&](BasicCoord<Int> at) {
    auto indices = llvm::to_vector_of<Value>(
        geometry.locateQuery(tile.sequence, tile.getHead(), at.row));
    indices.push_back(at.column);
    return indices;
  };
  BasicCoord<Int> origin{tile.origin.row, launch.findFirstChannel()},
      end{geometry.countRows(tile.sequence), Int(b, launch.problem.valueSize)};
  // Packed heads need an `indexing` region, which finds each row's head.
  TileAddress address{{origin.row, origin.column}, locate};
  if (launch.problem.packedHeads == 1) {
    address = {locate(origin)};
    end.row = end.row + tile.sequence.queries.first;
  }
  Type stored = getElementTypeOrSelf(launch.result.view);
  auto round = [&](const Subtile &subtile) -> SmallVector<Fragment, 1> {
    return {subtile.accumulators[0].map(
        [&](Value x, size_t) { return convertFloat(b, x, stored); })};
  };
  epilogue.store(result.pack(), address, end, round);
}

void attention::writeResults(const ScoreReader &reader, const Softmax &softmax,
                             Value output, ValueRange state,
                             const Epilogue &epilogue) {
  const Launch &launch = reader.launch;
  const QueryTile &tile = reader.tile;
  const Problem &problem = launch.problem;
  ImplicitLocOpBuilder &b = launch.b;
  Int rows = launch.geometry.countRows(tile.sequence),
      firstChannel = launch.findFirstChannel();

  bool isPlain = problem.op.getPlainSoftmax();
  SmallVector<Softmax::Total> totals;
  SmallVector<Int> empty, writes;
  Fragment result = launch.mma.readAccumulator(output);
  for (auto [index, row] : llvm::enumerate(reader.rows)) {
    Softmax::Total total = softmax.getTotal(state, index);
    if (problem.op.getQueryLengths()) {
      Int isPast =
          tile.sequence.queries.length <=
          launch.geometry.locate(tile.sequence, tile.getHead(), row).second;
      total = {total.pivot.unless(isPast, -HUGE_VAL),
               total.sum.unless(isPast, 0),
               total.relativeSum.unless(isPast, 0)};
    }
    // Zero over zero is the NaN of a plain softmax, but not of a part of its
    // row: one split, or the keys without the sink.
    empty.push_back(
        (total.sum == 0) &
        (tile.isPartial | int64_t(!isPlain || problem.op.getSinks())));
    writes.push_back((reader.origin.column + firstChannel == 0) & (row < rows));
    Real scale = invert(problem, total.sum);
    result.mapRow(index, [&](Real x) { return x * scale; });
    totals.push_back(total);
  }
  if (problem.skipsMaskedValues() || problem.mayOverflow())
    repair(reader, softmax, result, totals);

  // An empty row is rare, so the branch saves an instruction for each element.
  auto clearEmpty = [&](Fragment values) {
    Int any(b, 0, /*bits=*/1);
    for (Int each : empty)
      any = any | each;
    emitUpdateIf(b, any, {values.elements}, [&] {
      for (size_t row : llvm::seq(empty.size()))
        values.mapRow(row, [&](Real x) { return x.unless(empty[row], 0); });
    });
    return values;
  };
  auto writePartials = [&] {
    for (auto [row, total, own] : llvm::zip_equal(reader.rows, totals, writes))
      emitIf(b, own, [&, row = row, total = total] {
        storeElements(b, {total.pivot, total.relativeSum}, launch.statistics,
                      {tile.slot, row - tile.origin.row, Int(b, 0)});
      });
    tile::StorePartialsOp::create(b, clearEmpty(result).pack(), launch.partials,
                                  tile.slot * launch.config.warps.column +
                                      firstChannel /
                                          launch.config.getWarpChannels(),
                                  rows - tile.origin.row);
    if (launch.counters)
      combineIfLast(launch, tile);
  };
  auto writeWhole = [&] {
    // The factor is NaN if the sink is masked too, which a plain softmax keeps.
    Fragment closed = isPlain ? clearEmpty(result) : result;
    for (auto [index, row, total] : llvm::enumerate(reader.rows, totals))
      if (Value factor =
              closeRow(launch, tile.sequence, tile.getHead(), row, total.pivot,
                       total.relativeSum, writes[index]))
        closed.mapRow(index, [&](Real x) { return x * Real(b, factor); });
    storeTile(launch, tile, isPlain ? closed : clearEmpty(closed), epilogue);
  };
  emitIf(b, tile.isPartial, writePartials, writeWhole);
}
