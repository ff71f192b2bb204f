//===- WarpSpecialization.h - A producer beside its consumers -------------===//

#ifndef TENSORCORE_CODEGEN_WARPSPECIALIZATION_H
#define TENSORCORE_CODEGEN_WARPSPECIALIZATION_H

#include "Builder/Int.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Kernels/Gemm/Config.h"

namespace mlir::tensorcore {

/// The consumers are the block's first warps.
inline void emitRoles(ImplicitLocOpBuilder &b, int64_t consumerWarps,
                      int64_t teams, const RegisterPlan &plan,
                      function_ref<void(Int team)> consume,
                      function_ref<void()> produce) {
  auto roles = tile::WarpSpecializeOp::create(
      b, {consumerWarps, plan.producerWarps}, {teams, 1},
      plan.reallocates()
          ? b.getDenseI64ArrayAttr({plan.consumer, plan.producer})
          : DenseI64ArrayAttr(),
      /*rolesCount=*/2);
  OpBuilder::InsertionGuard guard(b);
  auto enter = [&](unsigned role) {
    return Int(
        b, b.createBlock(&roles.getRegion(role), {}, b.getI32Type(), b.getLoc())
               ->getArgument(0));
  };
  consume(enter(0));
  enter(1);
  produce();
}

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_WARPSPECIALIZATION_H
