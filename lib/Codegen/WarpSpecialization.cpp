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
                                     function_ref<void()> produce,
                                     function_ref<void(Int)> help) {
  RegisterPlan plan = resources.planRegisters(schedule);
  auto roles = WarpSpecializeOp::create(
      b, {resources.consumerWarps, plan.producerWarps},
      {consumers, help ? plan.producerWarps : 1},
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
  Int warp(b, enter(1)->getArgument(0));
  emitIf(b, ElectOp::create(b), produce);
  if (help)
    emitIf(b, warp - 1 < resources.helperWarps, [&] { help(warp - 1); });
}

OrderBarrier::OrderBarrier(ImplicitLocOpBuilder &b, const Resources &resources,
                           Int consumer)
    : b(b), count(resources.orderedConsumers),
      warps(count ? 2 * resources.consumerWarps / count : 0),
      consumer(consumer) {
  // The last consumer lets the first one start.
  if (count)
    emitIf(b, consumer == count - 1, [&] { arrive(); });
}

void OrderBarrier::wait() const {
  if (count)
    NamedBarrierOp::create(b, consumer + 1, warps, /*arrive=*/false);
}

void OrderBarrier::arrive() const {
  if (count)
    NamedBarrierOp::create(b, (consumer + 1) % count + 1, warps,
                           /*arrive=*/true);
}
