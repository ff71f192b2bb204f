//===- Passes.td - Passes inside kernels ----------------------------------===//

#ifndef TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerPipelinesPass : Pass<"tensorcore-lower-rings", "ModuleOp"> {
  let summary = "Turns rings into buffers and barriers";
  let description = [{
    Gives each slot a "full" barrier, which counts the producer's bytes, and an
    "empty" one, which counts the warps of the team that releases it, in every
    block of the cluster. Where threads read a slot that TMA fills, a
    `proxy_fence` comes between their reads and the next load.

    A ring that threads fill needs no such barriers. Its wait becomes one for
    the thread's own copies and a `sync`, which also frees the slot before.
  }];
  let dependentDialects = ["arith::ArithDialect"];
}

def AllocateSharedMemoryPass
    : Pass<"tensorcore-allocate-shared-memory", "ModuleOp"> {
  let summary = "Places buffers and barriers in shared memory";
  let description = [{
    Gives each allocation an offset that suits its swizzle, and records the
    total on the kernel.
  }];
}

#endif // TENSORCORE_DIALECT_TILE_TRANSFORMS_PASSES_TD
