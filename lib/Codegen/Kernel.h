//===- Kernel.h - From host code to a kernel and its launch ---------------===//

#ifndef TENSORCORE_CODEGEN_KERNEL_H
#define TENSORCORE_CODEGEN_KERNEL_H

#include "Builder/Int.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Schedule/Resources.h"

namespace mlir::tensorcore {

struct KernelSpec {
  /// Makes it a SIMT kernel, with as many blocks of `warps` as `threads` fill.
  void setThreads(int64_t warps, Int threads, int64_t sharedBytes = 0);

  /// Makes it the kernel of a schedule. The launch of a `persistent` one starts
  /// no more of its `count` blocks than the device holds at once.
  void setSchedule(const Schedule &schedule, const Resources &resources,
                   Int count, bool persistent);

  /// Tells kernels apart in a profiler, and holds no user's text.
  std::string name;
  const Chip &chip;
  /// The memrefs and tensor maps that the kernel writes to.
  SmallVector<Value> outputs;
  /// The memrefs that only unusual data makes it read, which count as no work.
  SmallVector<Value> rarelyRead = {};
  /// What follows the bytes in the launch's `work`.
  SmallVector<Value> mmaWork = {};
  tile::KernelAttr attributes = {};
  /// An i64. Zero launches nothing.
  Value blocks = {};
};

/// Emits a launch, at `b`, of the kernel that `body` emits at `b`. The body may
/// use the host's memrefs, tensor maps and scalars, which become parameters. A
/// kernel that the module already has is launched in place of a second copy.
void emitKernel(ImplicitLocOpBuilder &b, const KernelSpec &spec,
                function_ref<void()> body);

/// A kernel needs this before it touches an array, where it may start while the
/// one before it ends.
void awaitPriorKernel(ImplicitLocOpBuilder &b, const Chip &chip);

/// Emits a kernel's load of one element. The indices are i64s, and in bounds.
Value loadElement(ImplicitLocOpBuilder &b, Value memref, ValueRange indices);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_KERNEL_H
