//===- Atomic.h - Atomics and fences --------------------------------------===//

#ifndef TENSORCORE_SIMULATOR_INSTRUCTIONS_ATOMIC_H
#define TENSORCORE_SIMULATOR_INSTRUCTIONS_ATOMIC_H

#include "Simulator/Decoder.h"

namespace mlir::tensorcore::sim {

enum class AtomicKind : uint8_t { Load, Store, Update, Fence };

/// Wraps `access`, an access to global memory, in what its ordering implies,
/// and then lets other threads run.
Behavior makeAtomic(AtomicKind kind, LLVM::AtomicOrdering ordering,
                    std::optional<StringRef> scope, Behavior access);

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_INSTRUCTIONS_ATOMIC_H
