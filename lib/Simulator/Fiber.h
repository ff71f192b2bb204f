//===- Fiber.h - Coroutines on one host thread ----------------------------===//

#ifndef TENSORCORE_SIMULATOR_FIBER_H
#define TENSORCORE_SIMULATOR_FIBER_H

#include "llvm/Support/Memory.h"

namespace mlir::tensorcore::sim {

/// A suspended computation. A fiber that was never started represents the host
/// thread that first switches away from it. A fiber may be abandoned at any
/// switch: its stack is not unwound.
class Fiber {
public:
  /// Makes the next switch to this fiber call `body`, which must not return.
  void start(llvm::sys::MemoryBlock stack, void (*body)(void *),
             void *argument);

  /// Suspends this fiber, which must be the running one.
  void switchTo(Fiber &next);

private:
  void *context = nullptr;
  void (*body)(void *) = nullptr;
  void *argument = nullptr;
};

/// Stacks with a guard page below each.
class StackPool {
public:
  std::error_code allocate(size_t count);
  llvm::sys::MemoryBlock operator[](size_t index) const;

private:
  llvm::sys::OwningMemoryBlock memory;
  size_t pageBytes = 0;
};

} // namespace mlir::tensorcore::sim

#endif // TENSORCORE_SIMULATOR_FIBER_H
