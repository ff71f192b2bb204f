//===- Kernel.h - From host code to a kernel and its launch ---------------===//

#ifndef TENSORCORE_CODEGEN_KERNEL_H
#define TENSORCORE_CODEGEN_KERNEL_H

#include "Builder/Int.h"
#include "Dialect/Tile/IR/Tile.h"
#include "Schedule/Resources.h"

namespace mlir::tensorcore {

struct KernelSpec {
  /// Configures a SIMT kernel, with enough blocks of `warps` for `threads`.
  void setThreads(int64_t warps, Int threads, int64_t sharedBytes = 0,
                  int64_t blocksPerSM = 1);

  /// Configures the kernel of a schedule. A `persistent` kernel launches
  /// no more of its `count` blocks than the device holds at once.
  void setSchedule(const Schedule &schedule, const Resources &resources,
                   Int count, bool persistent);

  /// The name tells kernels apart in a profiler, and holds no user's text.
  std::string name;
  const Chip &chip;
  /// The memrefs and tensor maps that the kernel writes to.
  SmallVector<Value> outputs;
  /// The memrefs that the kernel reads only for unusual data. They do not count
  /// toward the launch's bytes.
  SmallVector<Value> rarelyRead = {};
  /// The memrefs that count although the kernel gets only other views of them.
  SmallVector<Value> alsoRead = {};
  /// The entries of the launch's `work` that follow the count of bytes.
  SmallVector<Value> mmaWork = {};
  tile::KernelAttr attributes = {};
  /// The number of blocks, as an i64. Zero launches nothing.
  Value blocks = {};
  /// Whether the kernel only derives temporaries from its inputs, such as a
  /// plan of work, which later ops may share.
  bool reusable = false;
};

/// Emits a launch, at `b`, of the kernel that `body` emits at `b`. The body may
/// use the host's memrefs, tensor maps and scalars, which become parameters. A
/// kernel that the module already has is launched in place of a second copy.
void emitKernel(ImplicitLocOpBuilder &b, const KernelSpec &spec,
                function_ref<void()> body);

/// Launches a thread for each of `count` indices, in blocks of `warps`. `body`
/// takes the index as an i64, and runs after the previous kernel has ended.
void emitForEachIndex(ImplicitLocOpBuilder &b, KernelSpec spec, int64_t warps,
                      Int count, function_ref<void(Int)> body);

/// Launches a kernel that zeroes `counters`, a new temporary, for
/// `tc_tile.arrive`. That op leaves them at zero, so later ops may share them.
void clearCounters(ImplicitLocOpBuilder &b, const Chip &chip, Value counters);

/// Waits for the previous kernel, on chips where a kernel may start before that
/// one ends. A kernel must do so before it accesses an array that is not
/// settled.
void awaitPriorKernel(ImplicitLocOpBuilder &b, const Chip &chip);

/// Emits an i1: whether the kernel may read `arrays` before it waits. They are
/// tensor maps, and the launch reads each of their elements once.
Int areSettled(ImplicitLocOpBuilder &b, const Chip &chip, ValueRange arrays);

/// Allocates `count` buffers of a kernel's shared memory.
Value allocateBuffers(ImplicitLocOpBuilder &b, int64_t count,
                      const SharedTile &tile, Type element);

/// Allocates `count` mbarriers, whose phases each take so many `arrivals`.
Value allocateBarriers(ImplicitLocOpBuilder &b, int64_t count,
                       int64_t arrivals);

/// Has the block's first `warps` zero the rows of `buffer` from `first` on.
void clearRows(ImplicitLocOpBuilder &b, Value buffer, int64_t first,
               int64_t warps);

/// Emits a barrier of the block's first `warps`.
void syncFirstWarps(ImplicitLocOpBuilder &b, int64_t warps);

/// Emits a kernel's load of one element. The indices are i64s, and in bounds.
Value loadElement(ImplicitLocOpBuilder &b, Value memref, ValueRange indices);

/// The same for an integer, at indices of any width.
Int loadInt(ImplicitLocOpBuilder &b, Value memref, ArrayRef<Int> indices);

/// Emits a kernel's store of a run of `elements`, which is in bounds.
void storeElements(ImplicitLocOpBuilder &b, ValueRange elements, Value memref,
                   ArrayRef<Int> indices);

/// Extends indices to the i64s that `tc_tile.get` and `tc_tile.put` take.
SmallVector<Value> widenIndices(ArrayRef<Int> indices);

/// Emits the host's allocation of a temporary of `sizes`.
Value allocateWorkspace(ImplicitLocOpBuilder &b, ArrayRef<Int> sizes,
                        Type element);

/// Adds a `tc_host.require` to an op's `body` for each of its assertions,
/// divisors and indices of loads. The arrays' sizes are read at `host`.
/// `accumulators` are the arguments that a reduction carries.
void addChecks(ImplicitLocOpBuilder &host, Block &body,
               ValueRange accumulators = {});

/// Replaces each `require` in `kernel` by code that reports its failure, and
/// declares the checks at `host`. A kernel with no checks is left unchanged.
void reportChecks(ImplicitLocOpBuilder &host, Operation *kernel);

} // namespace mlir::tensorcore

#endif // TENSORCORE_CODEGEN_KERNEL_H
