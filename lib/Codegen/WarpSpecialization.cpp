//===- WarpSpecialization.cpp - A producer beside its consumers -----------===//

#include "Codegen/WarpSpecialization.h"
#include "Dialect/Tile/IR/Tile.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

void tensorcore::emitWarpSpecialized(ImplicitLocOpBuilder &b,
                                     const Schedule &schedule,
                                     const Resources &resources,
                                     int64_t consumers,
                                     function_ref<void(Int)> consume,
                                     function_ref<void()> produce) {
  RegisterPlan plan = resources.planRegisters(schedule);
  auto roles = WarpSpecializeOp::create(
      b, {resources.consumerWarps, plan.producerWarps}, {consumers, 1},
      plan.reallocates()
          ? b.getDenseI64ArrayAttr({plan.consumer, plan.producer})
          : DenseI64ArrayAttr(),
      /*rolesCount=*/2);
  OpBuilder::InsertionGuard guard(b);
  auto enter = [&](unsigned role) {
    return b.createBlock(&roles.getRegion(role), {}, b.getI32Type(),
                         b.getLoc());
  };
  consume({b, enter(0)->getArgument(0)});
  enter(1);
  emitIf(b, ElectOp::create(b), produce);
}

OrderBarrier::OrderBarrier(ImplicitLocOpBuilder &b, const Resources &resources)
    : b(b), count(resources.orderedConsumers) {
  if (count)
    barriers =
        BarriersOp::create(b, BarriersType::get(b.getContext(), count),
                           resources.consumerWarps / count, IntegerAttr());
}

void OrderBarrier::wait(Int consumer, Int round) const {
  // In round 0 the first consumer finds the parity of a new barrier, and
  // passes.
  if (barriers)
    BarrierWaitOp::create(b, barriers, consumer,
                          (round + (consumer == 0).cast(32)) & 1);
}

void OrderBarrier::arrive(Int consumer) const {
  if (barriers)
    BarrierArriveOp::create(b, barriers, (consumer + 1) % count,
                            /*cluster=*/false);
}
