//===- Kernel.h - From host code to a kernel and its launch ---------------===//

#ifndef TENSORCORE_CODEGEN_KERNEL_H
#define TENSORCORE_CODEGEN_KERNEL_H

#include "Builder/Int.h"
#include "Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tensorcore::tile {

struct KernelSpec {
  /// A kernel with no clusters, and as many blocks as `threads` fill.
  static KernelSpec forThreads(std::string name, const Chip &chip,
                               int64_t warps, Int threads,
                               ArrayRef<Value> outputs,
                               int64_t sharedBytes = 0);

  /// Tells kernels apart in a profiler, and holds no user's text.
  std::string name;
  const Chip &chip;
  KernelAttr attributes;
  /// An i64. Zero launches nothing.
  Int blocks;
  /// The memrefs and tensor maps that the kernel writes to.
  SmallVector<Value> outputs;
  /// What follows the bytes in the launch's `work`.
  SmallVector<Value> product = {};
  /// The memrefs that only unusual data makes it read, which are no `work`.
  SmallVector<Value> rarelyRead = {};
};

/// Emits a launch, at `b`, of the kernel that `body` emits at `b`. The body may
/// use the host's memrefs, tensor maps and scalars, which become parameters. A
/// kernel that the module already has is launched in place of a second copy.
void emitKernel(ImplicitLocOpBuilder &b, const KernelSpec &spec,
                function_ref<void()> body);

/// A kernel needs this before it touches an array, where it may start while the
/// one before it ends.
void awaitPriorKernel(ImplicitLocOpBuilder &b, const Chip &chip);

} // namespace mlir::tensorcore::tile

#endif // TENSORCORE_CODEGEN_KERNEL_H
