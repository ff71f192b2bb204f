//===- Passes.td - Passes inside kernels ----------------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def OverlapLaunchesPass : Pass<"tensorcore-overlap-launches", "ModuleOp"> {
  let summary = "Lets kernels read their weights while earlier ones still run";
  let description = [{
    A call's first kernel waits for the caller's work before it lets the next
    kernel start. From then on, only the function's own kernels can be in
    flight. So in every later launch, an array is *settled* if no earlier launch
    of the function may write it. The pass answers each `tc_tile.is_settled`
    with a parameter, which the host computes, as only the host knows which
    launches run.

    A launch whose successor reads settled arrays lets it start at once, and not
    after its own wait. If several launches stream such arrays, and those
    together exceed L2, their loads get `evict_first`.
  }];
  let dependentDialects = ["arith::ArithDialect", "scf::SCFDialect"];
}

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
