//===- WarpSpecialization.h - A producer beside its consumers -------------===//

#ifndef TENSORCORE_CODEGEN_WARPSPECIALIZATION_H
#define TENSORCORE_CODEGEN_WARPSPECIALIZATION_H

#include "Builder/Int.h"
#include "Schedule/Resources.h"

namespace mlir::tensorcore {

/// Gives the block's first warps to `consumers` equal consumers, and the rest
/// to the producer. `consume` gets the consumer's number. One thread runs
/// `produce`. If the resources have helpers, each of those warps runs `help`,
/// on its number.
void emitWarpSpecialized(ImplicitLocOpBuilder &b, const Schedule &schedule,
                         const Resources &resources, int64_t consumers,
                         function_ref<void(Int)> consume,
                         function_ref<void()> produce,
                         function_ref<void(Int)> help = {});

/// The ping-pong barrier. It makes consumers use the tensor cores in rotation,
/// so that one's epilogue or softmax runs under the MMAs of the others.
class OrderBarrier {
public:
  /// Each of the `orderedConsumers` runs this once, as `consumer`. With none,
  /// nothing is emitted, here or below.
  OrderBarrier(ImplicitLocOpBuilder &b, const Resources &resources,
               Int consumer);

  /// Waits until the consumer may start its next MMAs.
  void wait() const;

  /// Lets the next consumer start.
  void arrive() const;

private:
  ImplicitLocOpBuilder &b;
  /// A consumer's named barrier counts its own warps and those of the one
  /// before it.
  int64_t count, warps;
  Int consumer;
};

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_WARPSPECIALIZATION_H
