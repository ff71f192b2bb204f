//===- SimtCost.h - The time and the limits of SIMT kernels ---------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SIMTCOST_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SIMTCOST_H

#include "Hardware/Chip.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace mlir::tensorcore::fusion {

/// SIMT kernels are bound by memory, unless they are so small that their launch
/// takes longer. Times are in cycles.
struct SimtCost {
  /// From the end of one small kernel to the end of the next.
  static constexpr double kLaunch = 2500;

  /// The time in which all SMs together move `bytes`.
  double move(double bytes) const {
    return bytes * double(card.clockMHz) / (900 * double(card.memoryGBps));
  }

  /// The time in which `blocks` blocks move `bytes`, if each keeps `inFlight`
  /// bytes in flight.
  double move(double bytes, double blocks, double inFlight) const {
    constexpr double kLatency = 1300;
    return std::max(move(bytes), bytes * kLatency / (blocks * inFlight));
  }

  /// The time in which all SMs together run `count` scalar instructions.
  double compute(double count) const {
    return count / (128 * double(card.smCount));
  }

  bool isSmall(double bytes) const { return move(bytes) <= kLaunch; }

  Card card;
};

/// A kernel has room for 512 parameters, and its grid takes a few.
inline constexpr int64_t kMaxParameters = 448;

/// A bound on the parameters that `op` adds to a kernel.
inline int64_t countParameters(Operation *op) {
  int64_t count = 0;
  op->walk([&](Operation *inner) {
    count += inner->getNumRegions() ? 3 : 0;
    for (Value value : inner->getOperands()) {
      Operation *maker = value.getDefiningOp();
      if (auto type = dyn_cast<MemRefType>(value.getType()))
        count +=
            type.hasStaticShape() && type.isStrided() &&
                    ShapedType::isStaticShape(type.getStridesAndOffset().first)
                ? 1
                : 2 + 4 * type.getRank();
      else if (!op->isAncestor(value.getParentBlock()->getParentOp()))
        count += !maker || !maker->hasTrait<OpTrait::ConstantLike>();
    }
  });
  return count + 3;
}

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SIMTCOST_H
