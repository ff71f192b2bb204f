//===- Passes.td - Passes on host functions -------------------------------===//

#ifndef TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_TD
#define TENSORCORE_DIALECT_HOST_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def ShareLaunchesPass : Pass<"tensorcore-share-launches", "ModuleOp"> {
  let summary = "Runs once what several ops derive from the same arrays";
  let description = [{
    The layers of a model have one mask and one set of lengths, and so would
    classify and plan alike. This pass erases a `reusable` launch if an earlier
    one runs the same kernel on equal operands, which nothing has written since.
    The earlier launch's temporaries take the place of its own.

    The two launches may lie in different `scf.if` ops whose conditions are equal,
    as those that choose among variants are.
  }];
  let dependentDialects = ["arith::ArithDialect"];
}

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
