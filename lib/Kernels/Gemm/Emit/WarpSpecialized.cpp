//===- WarpSpecialized.cpp - Producer and consumer warps ------------------===//

#include "Codegen/WarpSpecialization.h"
#include "Kernels/Gemm/Emit/MainLoop.h"
#include "Kernels/Gemm/Emit/Prefetch.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

namespace {
/// Makes two teams multiply in turn. A team also must not look at the ring out
/// of turn: a barrier's parity cannot tell one lap from the lap after next.
class Turns {
public:
  Turns(ImplicitLocOpBuilder &b, const Schedule &schedule) : b(b) {
    if (schedule.getTeams() > 1)
      done = BarriersOp::create(b, BarriersType::get(b.getContext(), 2),
                                schedule.getTeamWarps(), IntegerAttr());
  }

  void await(Int turn) {
    // This is turn - 1, modulo 4. Turn 0 finds parity 1, and passes.
    Int before = turn + 3;
    if (done)
      BarrierWaitOp::create(b, done, before % 2, before / 2 & 1);
  }

  void pass(Int turn) {
    if (done)
      BarrierArriveOp::create(b, done, turn % 2, /*cluster=*/false);
  }

private:
  ImplicitLocOpBuilder &b;
  Value done;
};
} // namespace

static void emitProducer(MainLoop &loop, const BlockWork &all) {
  ImplicitLocOpBuilder &b = loop.b;
  emitIf(b, ElectOp::create(b), [&] {
    Int zero(b, 0);
    all.forEach(zero, 1, [&](Int, const Work &work, ValueRange) {
      emitLoop(b, zero, work.steps, 1,
               [&](Int step) { loop.produce(work, step); });
    });
    all.checkGroups();
    loop.drain(all.getEnd());
  });
}

static Value startRound(MainLoop &loop, ValueRange slot,
                        Arithmetic::Round round, Value sum, Int accumulate) {
  ImplicitLocOpBuilder &b = loop.b;
  const Problem &problem = loop.problem;
  SmallVector<Value> positions;
  for (int64_t block :
       llvm::seq(int64_t(slot.size()) - 2 * problem.arithmetic.pieces))
    positions.push_back(loop.readPositions(slot, block));
  for (std::pair<int, int> pieces : round)
    sum = MmaAsyncOp::create(b, loop.getPiece(slot, Operand::A, pieces),
                             loop.getPiece(slot, Operand::B, pieces), sum,
                             std::exchange(accumulate, accumulate.like(1)),
                             positions, !problem[Operand::A].kMajor,
                             !problem[Operand::B].kMajor);
  return sum;
}

/// Reads the run of A's slices that starts with `first`, and multiplies them.
static Value startHeld(MainLoop &loop, ValueRange slot, const Work &work,
                       Int step, int64_t first, Value sum) {
  const Schedule &s = loop.schedule;
  int64_t depth = s.instruction->k;
  SmallVector<Value> slices;
  for (int64_t slice :
       llvm::seq(first, std::min(first + s.heldSlices, s.tileK / depth)))
    slices.push_back(loop.readSlice(slot[0], Operand::A, work, step, slice));
  return MmaAsyncRSOp::create(loop.b, sum, slices, slot[1], first * depth,
                              first ? Int(loop.b, 1, /*bits=*/1) : step != 0,
                              !loop.problem[Operand::B].kMajor);
}

/// One product stays in flight, so the tensor cores never wait for us.
static Value multiplyOverlapped(MainLoop &loop, const Work &work,
                                function_ref<void()> afterLastStart) {
  ImplicitLocOpBuilder &b = loop.b;
  const Schedule &s = loop.schedule;
  int64_t slices = s.tileK / s.instruction->k;
  auto body = [&](Int step, ValueRange state) -> SmallVector<Value> {
    Int position = work.position + step, later = step != 0;
    ValueRange slot = WaitOp::create(b, loop.ring, position).getBuffers();
    Value sum =
        s.heldSlices
            ? startHeld(loop, slot, work, step, 0, state[0])
            : startRound(loop, slot, loop.problem.arithmetic.getRounds()[0],
                         state[0], later);
    // The next step would overwrite the registers of a lone run.
    sum = MmaWaitOp::create(b, sum, /*pending=*/s.heldSlices != slices);
    emitIf(b, later, [&] { ReleaseOp::create(b, loop.ring, position - 1); });
    for (int64_t first = s.heldSlices; 0 < first && first < slices;
         first += s.heldSlices)
      sum = MmaWaitOp::create(b, startHeld(loop, slot, work, step, first, sum),
                              /*pending=*/1);
    return {sum};
  };
  Value sum = UndefinedOp::create(b, loop.getAccumulatorType());
  sum = emitLoop(b, Int(b, 0), work.steps, 1, sum, body)[0];
  afterLastStart();
  sum = MmaWaitOp::create(b, sum, /*pending=*/0);
  ReleaseOp::create(b, loop.ring, work.position + work.steps - 1);
  return sum;
}

/// Each step ends before the next starts, as its sums are folded, or as the
/// next would overwrite its positions. Other warpgroups fill the gap.
static Value multiplyDrained(MainLoop &loop, const Work &work) {
  ImplicitLocOpBuilder &b = loop.b;
  FragmentType type = loop.getAccumulatorType();
  bool folds = loop.schedule.folds;
  auto body = [&](Int step, ValueRange state) -> SmallVector<Value> {
    Int position = work.position + step;
    ValueRange slot = WaitOp::create(b, loop.ring, position).getBuffers();
    auto rounds = loop.problem.arithmetic.getRounds();
    Value total = state[0];
    for (auto [index, round] : llvm::enumerate(rounds)) {
      Value sum =
          folds ? startRound(loop, slot, round, UndefinedOp::create(b, type),
                             Int(b, 0, /*bits=*/1))
                : startRound(loop, slot, round, total, step != 0);
      SmallVector<Value> scales = loop.readScales(work, step);
      if (index == 0)
        loop.checkPositions(slot, work, step);
      sum = MmaWaitOp::create(b, sum, /*pending=*/0);
      if (index + 1 == rounds.size())
        ReleaseOp::create(b, loop.ring, position);
      total = folds ? PromoteOp::create(b, type, total, sum, scales) : sum;
    }
    return {total};
  };
  Value first = folds ? Value(ZerosOp::create(b, type))
                      : Value(UndefinedOp::create(b, type));
  return emitLoop(b, Int(b, 0), work.steps, 1, first, body)[0];
}

static void emitConsumer(MainLoop &loop, const BlockWork &all, Turns &turns,
                         Int team) {
  auto body = [&](Int turn, const Work &work, ValueRange) {
    turns.await(turn);
    touchInputs(loop.product, work);
    auto multiply = [&](const MainLoop::Run &run) {
      auto pass = [&] {
        emitIf(loop.b, run.isLast, [&] { turns.pass(turn); });
      };
      if (!loop.schedule.drainsSteps())
        return multiplyOverlapped(loop, run, pass);
      Value sum = multiplyDrained(loop, run);
      pass();
      return sum;
    };
    loop.store(loop.accumulate(work, multiply), work);
  };
  all.forEach(team, loop.schedule.getTeams(), body);
  loop.finishStores();
}

void tensorcore::emitWarpRoles(MainLoop &loop) {
  ImplicitLocOpBuilder &b = loop.b;
  const Schedule &schedule = loop.schedule;
  Turns turns(b, schedule);
  BlockWork all = loop.start();

  emitRoles(
      b, schedule.getConsumerWarps(), schedule.getTeams(),
      planRegisters(schedule),
      [&](Int team) { emitConsumer(loop, all, turns, team); },
      [&] { emitProducer(loop, all); });
}
