//===- WarpSpecialization.h - A producer beside its consumers -------------===//

#ifndef TENSORCORE_CODEGEN_WARPSPECIALIZATION_H
#define TENSORCORE_CODEGEN_WARPSPECIALIZATION_H

#include "Builder/Int.h"
#include "Schedule/Resources.h"

namespace mlir::tensorcore {

/// Gives the block's first warps to `consumers` equal consumers, and the rest
/// to the producer. `consume` gets the consumer's number. One thread runs
/// `produce`.
void emitWarpSpecialized(ImplicitLocOpBuilder &b, const Schedule &schedule,
                         const Resources &resources, int64_t consumers,
                         function_ref<void(Int)> consume,
                         function_ref<void()> produce);

/// The ping-pong barrier. It makes consumers use the tensor cores in rotation,
/// so that one's epilogue or softmax runs under the MMAs of the others.
class OrderBarrier {
public:
  /// Allocates an mbarrier for each of the `orderedConsumers`. With none, the
  /// methods below emit nothing.
  OrderBarrier(ImplicitLocOpBuilder &b, const Resources &resources);

  /// Waits until `consumer` may start its MMAs of `round`.
  void wait(Int consumer, Int round) const;

  /// Lets the consumer after `consumer` start.
  void arrive(Int consumer) const;

private:
  ImplicitLocOpBuilder &b;
  int64_t count;
  Value barriers;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_WARPSPECIALIZATION_H
