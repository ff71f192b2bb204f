//===- Passes.td - Passes on host functions -------------------------------===//

#ifndef TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_TD
#define TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def PlanTemporariesPass : Pass<"tensorcore-plan-temporaries", "ModuleOp"> {
  let summary = "Keeps each temporary only from its first use to its last";
  let description = [{
    Moves each `memref.alloc` down to its first use, and puts a `memref.dealloc`
    after the last use of any view of it. One that leaves an `scf.if` is freed
    outside. The runtime gives freed memory to the temporaries that follow.
  }];
  let dependentDialects = ["arith::ArithDialect", "memref::MemRefDialect"];
}

#endif // TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_TD
