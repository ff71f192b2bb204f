//===- Passes.td - Passes on host functions -------------------------------===//

#ifndef TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_TD
#define TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def PlanTemporariesPass : Pass<"tensorcore-plan-temporaries", "ModuleOp"> {
  let summary = "Keeps each temporary only from its first use to its last";
  let description = [{
    Moves each `memref.alloc` down to its first use, and puts a `memref.dealloc`
    after the last use of any alias of it. Aliases include views, and the values
    that branches and loops forward. The runtime reuses freed memory for later
    temporaries.

    A temporary that leaves an `scf.if` is freed outside it. One that a loop
    passes on is freed in the next iteration, or after the loop. It is an error
    for that next iteration to pass it on again.
  }];
  let dependentDialects = ["arith::ArithDialect", "memref::MemRefDialect"];
}

#endif // TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_TD
