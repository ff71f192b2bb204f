//===- WarpSpecialized.cpp - Attention on wgmma ---------------------------===//
//
// A step starts its scores together with the weighted values of the step
// before, so its softmax runs while the tensor cores finish those:
//
//   tensor cores   scores j   values j-1          scores j+1   values j
//   threads                   softmax j   rescale              softmax j+1
//
//===----------------------------------------------------------------------===//

#include "Codegen/WarpSpecialization.h"
#include "Kernels/Attention/Emit/Softmax.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention;
using namespace mlir::tensorcore::tile;

namespace {
class AttentionRoles {
public:
  explicit AttentionRoles(const Tiles &tiles)
      : tiles(tiles), b(tiles.b), schedule(tiles.schedule) {
    auto makeRing = [&](int64_t stages, const SharedTile &shape) {
      return PipelineOp::create(b,
                                PipelineType::get(b.getContext(), stages,
                                                  tiles.getBufferType(shape)));
    };
    queries = makeRing(schedule.getQueryStages(), schedule.getQueryTile());
    keys = makeRing(schedule.stages, schedule.getKeyTile());
    values = makeRing(schedule.stages, schedule.getValueTile());
    staging = Softmax::allocateStaging(tiles);
    if (schedule.roles == Roles::PingPong)
      turns = BarriersOp::create(
          b,
          BarriersType::get(b.getContext(),
                            schedule.warps / kWarpsPerWarpgroup),
          kWarpsPerWarpgroup, IntegerAttr());
  }

  void run() {
    emitIf(b, ElectOp::create(b), [&] {
      for (Value map : tiles.operands)
        PrefetchMapOp::create(b, map);
    });
    SyncOp::create(b, /*cluster=*/false);
    AwaitPriorKernelOp::create(b);

    emitRoles(
        b, schedule.warps, /*teams=*/1, schedule.getRegisters(),
        [&](Int) {
          forEachTask(&AttentionRoles::consume);
          if (tiles.resultMap)
            StoreWaitOp::create(b);
        },
        [&] {
          emitIf(b, ElectOp::create(b),
                 [&] { forEachTask(&AttentionRoles::produce); });
        });
  }

private:
  /// `body` gets the position of the queries, and that of the first step's keys
  /// and values.
  void forEachTask(void (AttentionRoles::*body)(const Task &, Int, Int)) {
    tiles.forEach(Value(Int(b, 0)),
                  [&](Int turn, const Task &task, ValueRange state) {
                    Int position(b, state[0]);
                    (this->*body)(task, turn, position);
                    // Two laps later, slots and parities are the same.
                    return SmallVector<Value>{(position + task.steps) %
                                              (2 * schedule.stages)};
                  });
  }

  void produce(const Task &task, Int turn, Int first) {
    auto load = [&](Value ring, Int position, Value map, Int head, Int row) {
      LoadOp::create(b, map, ValueRange{task.batch, head, row, Int(b, 0)},
                     AcquireOp::create(b, ring, position).getResult(0), Value(),
                     Value(), /*sharers=*/1, /*half=*/IntegerAttr());
      CommitOp::create(b, ring, position);
    };
    auto loadKeys = [&](Int step) {
      load(keys, first + step, tiles.operands[1], task.keyHead,
           task.getStart(step));
    };
    // In the order of their use, but the queries' slot is the last to be free.
    loadKeys(Int(b, 0));
    load(queries, turn, tiles.operands[0], task.head, task.firstRow);
    emitLoop(b, Int(b, 0), task.steps, 1, [&](Int step) {
      emitIf(b, step + 1 < task.steps, [&] { loadKeys(step + 1); });
      load(values, first + step, tiles.operands[2], task.keyHead,
           task.getStart(step));
    });
    tiles.checkLengths(task);
  }

  /// Has the warpgroups start their products one after another, so that each
  /// one's softmax runs under the products of the others.
  void inTurn(Int position, function_ref<void()> start) {
    if (!turns)
      return start();
    Int group =
        Int(b, ThreadIdOp::create(b)) / (kWarpsPerWarpgroup * kWarpSize);
    // The first finds the parity of a new barrier, and passes.
    BarrierWaitOp::create(b, turns, group,
                          (position + (group == 0).cast(32)) & 1);
    start();
    BarrierArriveOp::create(b, turns,
                            (group + 1) % (schedule.warps / kWarpsPerWarpgroup),
                            /*cluster=*/false);
  }

  void consume(const Task &task, Int turn, Int first) {
    Softmax softmax(tiles, task);
    Int no(b, 0, /*bits=*/1), yes(b, 1, /*bits=*/1);
    auto wait = [&](Value ring, Int position) {
      return WaitOp::create(b, ring, position).getResult(0);
    };
    Value query = wait(queries, turn), scores;
    auto startScores = [&](Value key) {
      scores = MmaAsyncOp::create(
          b, query, key,
          UndefinedOp::create(b, tiles.getFragmentType(task.stepKeys)), no,
          ValueRange(), /*m_major=*/false, /*n_major=*/false);
    };
    auto startSums = [&](Value sums, ValueRange weights, Int step) -> Value {
      return MmaAsyncRSOp::create(b, sums, weights, wait(values, first + step),
                                  /*k=*/0, yes,
                                  /*n_major=*/true);
    };
    auto weighScores = [&](Int step, int pending, ValueRange state) {
      scores = MmaWaitOp::create(b, scores, pending);
      ReleaseOp::create(b, keys, first + step);
      return softmax.advance(scores, step, state);
    };
    auto awaitSums = [&](Value sums, Int step) {
      sums = MmaWaitOp::create(b, sums, /*pending=*/0);
      ReleaseOp::create(b, values, first + step);
      return sums;
    };
    // A step hands on its sums, the softmax's state and its weights.
    auto carry = [&](Value sums, const Softmax::Step &step) {
      SmallVector<Value> carried{sums};
      carried.append(step.state);
      carried.append(softmax.slice(step));
      return carried;
    };

    Value key = wait(keys, first);
    inTurn(first, [&] { startScores(key); });
    Softmax::Step opening =
        weighScores(Int(b, 0), /*pending=*/0, softmax.getFirstState());
    size_t held = opening.state.size();
    Value zeros = ZerosOp::create(
        b, tiles.getFragmentType(tiles.problem.paddedValueSize));
    SmallVector<Value> last =
        emitLoop(b, Int(b, 1), task.steps, 1, carry(zeros, opening),
                 [&](Int step, ValueRange carried) {
                   Value sums, next = wait(keys, first + step);
                   inTurn(first + step, [&] {
                     startScores(next);
                     sums = startSums(carried[0], carried.drop_front(1 + held),
                                      step - 1);
                   });
                   Softmax::Step weighed =
                       weighScores(step, /*pending=*/1, carried.slice(1, held));
                   // This passes at once. Its branch keeps ptxas from moving
                   // the wait for the sums above the softmax.
                   wait(values, first + step - 1);
                   return carry(softmax.rescale(awaitSums(sums, step - 1),
                                                weighed.factors),
                                weighed);
                 });
    ReleaseOp::create(b, queries, turn);
    Value sums =
        startSums(last[0], ArrayRef(last).drop_front(1 + held), task.steps - 1);
    softmax.finish(awaitSums(sums, task.steps - 1),
                   ArrayRef(last).slice(1, held), staging);
  }

  const Tiles &tiles;
  ImplicitLocOpBuilder &b;
  const AttentionSchedule &schedule;
  Value queries, keys, values, staging, turns;
};
} // namespace

void attention::emitWarpRoles(const Tiles &tiles) {
  AttentionRoles(tiles).run();
}
