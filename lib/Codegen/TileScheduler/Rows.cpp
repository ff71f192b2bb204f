//===- Rows.cpp - Rows of tiles with their own ranges of K ----------------===//

#include "Codegen/TileScheduler/Rows.h"

using namespace mlir;
using namespace mlir::tensorcore;

Int RowGrid::deal(const Asker &asker) {
  auto [cluster, clusters, wave] = asker;
  return wave * clusters +
         ((wave & 1) == 0).select(cluster, clusters - 1 - cluster);
}

WorkTile RowScheduler::getWork(Int iteration, State &state) const {
  auto [at, begin, end, isPartial, slot] =
      grid.assign({cluster, clusters, iteration}, countKTiles);
  Int zero(b, 0), kTiles = end - begin;
  return {{{at.batch, at.head}, {at.row, zero}, {zero, zero}},
          begin,
          kTiles.max(1),
          {b, state[0]},
          isPartial,
          slot,
          kTiles == 0};
}

TileScheduler::State RowScheduler::fold(Int first, int64_t stride,
                                        ValueRange initial, Step body) const {
  auto step = [&](Int iteration, State state) {
    WorkTile work = getWork(iteration, state);
    State next = body(iteration, work, ArrayRef(state).drop_front());
    // Two laps later, stages and parities are the same.
    next.insert(next.begin(),
                (work.position + work.kTiles) % (2 * schedule.stages));
    return next;
  };
  State state = getInitialState();
  llvm::append_range(state, initial);
  if (!grid.iterates)
    return step(first, state);

  state.push_back(first);
  state = emitWhile(
      b, state, [&](ValueRange now) { return hasWork({b, now.back()}); },
      [&](ValueRange now) {
        Int iteration(b, now.back());
        State next = step(iteration, now.drop_back());
        next.push_back(iteration + stride);
        return next;
      });
  state.pop_back();
  return state;
}

void RowScheduler::forEach(Int first, int64_t stride, Body body) const {
  fold(first, stride, {}, [&](Int iteration, const WorkTile &work, ValueRange) {
    body(iteration, work, Value(work.position));
    return State();
  });
}
