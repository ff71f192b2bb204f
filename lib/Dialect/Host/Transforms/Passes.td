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

    A temporary that leaves a branch, such as an `scf.if`, is freed outside that
    branch. It is an error for a temporary to leave the loop body that allocates
    it.
  }];
  let dependentDialects = ["arith::ArithDialect", "memref::MemRefDialect"];
}

#endif // TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_TD
