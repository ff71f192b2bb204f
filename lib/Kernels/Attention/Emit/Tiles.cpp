//===- Tiles.cpp - What an attention's blocks work on ---------------------===//

#include "Kernels/Attention/Emit/Tiles.h"

#include "Builder/Views.h"
#include "Dialect/Host/IR/Host.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

Tiles::Tiles(ImplicitLocOpBuilder &b, const AttentionSchedule &schedule,
             ArrayRef<Value> operands, Int parts)
    : b(b), problem(*schedule.problem), schedule(schedule), operands(operands),
      queries(getSize(b, problem.op.getQuery(), 2).cast(32)),
      keys(getSize(b, problem.op.getKey(), 2).cast(32)),
      rows(queries * problem.packing), parts(parts),
      rowTiles(rows.divideCeil(schedule.tile.row)),
      count(schedule.countTiles(queries) *
            getSize(b, problem.op.getQuery(), 0).cast(32) * parts),
      run(b, 1), alignedResult(b, 1, /*bits=*/1) {
  // Persistent blocks get a long and a short row of a causal mask together.
  if (problem.corner && schedule.roles != Roles::Unified)
    run = (count < 4 * schedule.getResidentBlocks()).select(run, run + 1);
}

FragmentType Tiles::getFragmentType(int64_t columns) const {
  return FragmentType::get(b.getContext(), schedule.tile.row, columns,
                           b.getF32Type(), schedule.warps, 1,
                           schedule.instruction->getWarps());
}

OperandType Tiles::getMmaType(int64_t height, bool left) const {
  return OperandType::get(b.getContext(), height,
                          schedule.instruction->getKBlock(), problem.element,
                          schedule.warps, 1, left,
                          schedule.instruction->kind != MmaKind::Fma);
}

std::pair<Int, Int> Tiles::locate(const Task &task, Int row) const {
  if (problem.packing == 1)
    return {task.head, row};
  return {task.head * problem.packing + row / queries, row % queries};
}

static Int readGivenLength(ImplicitLocOpBuilder &b, Value lengths, Int batch) {
  return {b, GetOp::create(b, b.getI32Type(), lengths, Value(batch.cast(64)))
                 .getResult(0)};
}

void Tiles::checkLengths(const Task &task) const {
  auto check = [&](StringRef name, Value lengths, Int size) {
    if (!lengths)
      return;
    Int length = readGivenLength(b, lengths, task.batch);
    host::RequireOp::create(
        b, length <= size,
        (name + "[{}] is {}, and must be from 0 to {}").str(),
        ValueRange{task.batch.cast(64),
                   arith::ExtSIOp::create(b, b.getI64Type(), length),
                   size.cast(64)});
  };
  check("query_lengths", problem.op.getQueryLengths(), queries);
  check("key_lengths", problem.op.getKeyLengths(), keys);
}

Task Tiles::get(Int index) const {
  // Tiles that share keys are neighbours, and the longest come first.
  Int place = index % rowTiles, rest = index / rowTiles;
  Int half = place / run;
  Int firstRow =
      (place % run == 0).select(rowTiles - 1 - half, half) * schedule.tile.row;
  int64_t groups = problem.heads / problem.packing;
  Int part = rest % parts, head = rest / parts % groups,
      batch = rest / parts / groups;

  auto readLength = [&](Value lengths, Int size) {
    if (!lengths)
      return size;
    return Attention::clampLength(readGivenLength(b, lengths, batch), size);
  };
  Int ownQueries = readLength(problem.op.getQueryLengths(), queries);
  Int ownKeys = readLength(problem.op.getKeyLengths(), keys);
  Int first = problem.packing > 1 ? firstRow.like(0) : firstRow;
  Int last =
      (problem.packing > 1 ? ownQueries
                           : (first + schedule.tile.row).min(ownQueries)) -
      1;
  Attention::KeyRange top = problem.findVisibleKeys(first, ownQueries, ownKeys);
  Attention::KeyRange bottom =
      problem.findVisibleKeys(last, ownQueries, ownKeys);
  Int end = problem.op.getQueryLengths()
                ? (first < ownQueries).select(bottom.end, first.like(0))
                : bottom.end;

  // A part with no keys takes one step, in which it sees nothing.
  int64_t stepKeys = schedule.tile.column;
  Int steps = (end - top.begin).maxSigned(0).divideCeil(stepKeys);
  if (parts.getConstant() != 1) {
    Int each = steps.divideCeil(parts), skipped = (part * each).min(steps);
    end = end - skipped * stepKeys;
    steps = (steps - skipped).min(each);
  }
  return {batch,
          head,
          head / (groups / problem.keyHeads),
          firstRow,
          part,
          ownQueries,
          ownKeys,
          end,
          steps.max(1),
          {bottom.begin, top.end},
          stepKeys};
}

SmallVector<Value>
Tiles::forEach(ValueRange state,
               function_ref<SmallVector<Value>(Int, const Task &, ValueRange)>
                   body) const {
  auto block = BlockIdOp::create(b);
  Int id(b, block.getId()), blocks(b, block.getCount()), zero(b, 0);
  if (schedule.roles == Roles::Unified)
    return body(zero, get(id), state);
  auto findIndex = [&](Int turn) {
    return (turn / run * blocks + id) * run + turn % run;
  };
  SmallVector<Value> carried(state);
  carried.push_back(zero);
  carried = emitWhile(
      b, carried,
      [&](ValueRange now) { return findIndex({b, now.back()}) < count; },
      [&](ValueRange now) {
        Int turn(b, now.back());
        SmallVector<Value> next =
            body(turn, get(findIndex(turn)), now.drop_back());
        next.push_back(turn + 1);
        return next;
      });
  carried.pop_back();
  return carried;
}
