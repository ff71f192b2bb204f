//===- SimtCost.h - The time of SIMT kernels, in cycles -------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SIMTCOST_H
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SIMTCOST_H

#include "Hardware/Chip.h"

namespace mlir::tensorcore::fusion {

/// SIMT kernels are bound by memory, unless they are so small that their launch
/// takes longer.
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

} // namespace mlir::tensorcore::fusion

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_FUSION_SIMTCOST_H
