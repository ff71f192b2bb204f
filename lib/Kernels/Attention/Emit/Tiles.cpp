//===- Tiles.cpp - What an attention's blocks work on ---------------------===//

#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"
#include "Kernels/Attention/Emit/Launch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;

Launch::Launch(ImplicitLocOpBuilder &b, const Config &config,
               ArrayRef<Value> views, ArrayRef<OperandLoader> loaders,
               Int splits)
    : b(b), problem(config.problem), config(config),
      resources(config.getResources()), mma(b, config), views(views),
      loaders(loaders), queries(getSize(b, problem.op.getQuery(), 2).cast(32)),
      keys(getSize(b, problem.op.getKey(), 2).cast(32)),
      grid(config, problem.target.card, getSize(b, problem.op.getQuery(), 0),
           problem.heads / problem.packedHeads, queries * problem.packedHeads,
           splits, problem.corner.has_value()),
      result{problem.op.getOutput(), Int(b, 1, /*bits=*/1)} {}

std::pair<Int, Int> Launch::locate(const QueryTile &tile, Int row) const {
  if (problem.packedHeads == 1)
    return {tile.getHead(), row};
  return {tile.getHead() * problem.packedHeads + row / queries, row % queries};
}

static Int readGivenLength(ImplicitLocOpBuilder &b, Value lengths, Int batch) {
  return {b, loadElement(b, lengths, Value(batch.cast(64)))};
}

void Launch::checkLengths(const QueryTile &tile) const {
  auto check = [&](StringRef name, Value lengths, Int size) {
    if (!lengths)
      return;
    Int length = readGivenLength(b, lengths, tile.getBatch());
    host::RequireOp::create(
        b, length <= size,
        (name + "[{}] is {}, and must be from 0 to {}").str(),
        ValueRange{tile.getBatch().cast(64),
                   arith::ExtSIOp::create(b, b.getI64Type(), length),
                   size.cast(64)});
  };
  check("query_lengths", problem.op.getQueryLengths(), queries);
  check("key_lengths", problem.op.getKeyLengths(), keys);
}

void Launch::forEachTile(
    function_ref<void(Int, const QueryTile &)> body) const {
  // `findKeys` sets the lengths and `common` before each run of the body.
  Int ownQueries = queries, ownKeys = keys;
  Attention::KeyRange common{keys, keys};
  auto findKeys = [&](Int batch, Int row) {
    auto readLength = [&](Value lengths, Int size) {
      return lengths ? Attention::clampLength(
                           readGivenLength(b, lengths, batch), size)
                     : size;
    };
    ownQueries = readLength(problem.op.getQueryLengths(), queries);
    ownKeys = readLength(problem.op.getKeyLengths(), keys);
    bool packed = problem.packedHeads > 1;
    Int first = packed ? row.like(0) : row;
    Int last =
        (packed ? ownQueries : (first + config.tile.row).min(ownQueries)) - 1;
    Attention::KeyRange top =
        problem.findVisibleKeys(first, ownQueries, ownKeys);
    Attention::KeyRange bottom =
        problem.findVisibleKeys(last, ownQueries, ownKeys);
    common = {bottom.begin, top.end};
    return std::pair(
        top.begin, problem.op.getQueryLengths()
                       ? (first < ownQueries).select(bottom.end, first.like(0))
                       : bottom.end);
  };
  auto visit = [&](Int iteration, const WorkTile &work, ValueRange) {
    body(iteration, {work, work.batch[1] / (grid.heads / problem.keyHeads),
                     ownQueries, ownKeys, common, config.tile.column});
  };
  TriangularScheduler(b, config, grid, findKeys).forEach(Int(b, 0), 1, visit);
}
