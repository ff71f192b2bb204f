//===- WarpRoles.cpp - Producer and consumer warps ------------------------===//

#include "MainLoop.h"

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
  emitIf(b, LeaderOp::create(b), [&] {
    Int zero(b, 0);
    all.forEach(zero, 1, [&](Int, const Work &work, ValueRange) {
      emitLoop(b, zero, work.steps, 1,
               [&](Int step) { loop.produce(work, step); });
    });
    loop.drain(all.getEnd());
  });
}

/// Starts every product of one tile. The last is still running afterwards.
static Value startProducts(MainLoop &loop, const Work &work) {
  ImplicitLocOpBuilder &b = loop.b;
  auto body = [&](Int step, ValueRange state) -> SmallVector<Value> {
    Int position = work.position + step, later = step != 0;
    ValueRange slot = WaitOp::create(b, loop.ring, position).getBuffers();
    Value sum = MultiplyAsyncOp::create(b, slot[0], slot[1], state[0], later,
                                        !loop.problem[Operand::A].kMajor,
                                        !loop.problem[Operand::B].kMajor);
    // One product stays in flight, so the tensor cores never wait for us.
    sum = MultiplyWaitOp::create(b, sum, /*pending=*/1);
    emitIf(b, later, [&] { ReleaseOp::create(b, loop.ring, position - 1); });
    return {sum};
  };
  Value nothing = UndefinedOp::create(b, loop.getAccumulatorType());
  return emitLoop(b, Int(b, 0), work.steps, 1, nothing, body)[0];
}

static void emitConsumer(MainLoop &loop, const BlockWork &all, Turns &turns,
                         Int team) {
  ImplicitLocOpBuilder &b = loop.b;
  all.forEach(team, loop.schedule.getTeams(),
              [&](Int turn, const Work &work, ValueRange) {
                turns.await(turn);
                Value sum = startProducts(loop, work);
                turns.pass(turn);
                sum = MultiplyWaitOp::create(b, sum, /*pending=*/0);
                ReleaseOp::create(b, loop.ring, work.position + work.steps - 1);
                loop.store(sum, work);
              });
  loop.finishStores();
}

void tensorcore::emitWarpRoles(MainLoop &loop) {
  ImplicitLocOpBuilder &b = loop.b;
  const Schedule &schedule = loop.schedule;
  Turns turns(b, schedule);
  BlockWork all = loop.start();

  RegisterPlan plan = planRegisters(schedule);
  auto roles = RolesOp::create(
      b, {schedule.getConsumerWarps(), plan.producerWarps},
      {schedule.getTeams(), 1},
      plan.reallocates()
          ? b.getDenseI64ArrayAttr({plan.consumer, plan.producer})
          : DenseI64ArrayAttr(),
      /*rolesCount=*/2);
  OpBuilder::InsertionGuard guard(b);
  auto enter = [&](unsigned role) {
    Block *body =
        b.createBlock(&roles.getRegion(role), {}, b.getI32Type(), b.getLoc());
    return Int(b, body->getArgument(0));
  };
  emitConsumer(loop, all, turns, enter(0));
  enter(1);
  emitProducer(loop, all);
}
