//===- Passes.td - Passes inside kernels ----------------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerPipelinesPass : Pass<"tensorcore-lower-rings", "ModuleOp"> {
  let summary = "Lowers pipelines to shared memory buffers and barriers";
  let description = [{
    A pipeline that TMA fills gets two mbarriers for each stage. The "full"
    barrier counts the bytes that the producer loads. The "empty" barrier counts
    the consumer warps that release the stage, in every block of the cluster. If
    threads read such a stage, a `proxy_fence` separates their reads from the
    next load.

    A pipeline that threads fill needs no mbarriers. Its `wait` becomes a wait
    for the thread's own copies and then a `sync`, which also frees the previous
    stage.
  }];
  let dependentDialects = ["arith::ArithDialect"];
}

def AllocateSharedMemoryPass
    : Pass<"tensorcore-allocate-shared-memory", "ModuleOp"> {
  let summary = "Places buffers and barriers in shared memory";
  let description = [{
    Gives each allocation an offset that is aligned for its swizzle, and records
    the total as `shared_bytes` in the kernel's attribute.

    The pass refuses a kernel if its attribute already plans a nonzero
    `shared_bytes` and the allocations add up to a different total, or if they
    need more shared memory than the chip gives a block.
  }];
}

#endif // TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_TD
