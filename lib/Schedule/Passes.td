//===- Passes.td - Passes that choose schedules ---------------------------===//

#ifndef TENSORCORE_SCHEDULE_PASSES_TD
#define TENSORCORE_SCHEDULE_PASSES_TD

include "mlir/Pass/PassBase.td"

def ExpandOpsPass : Pass<"tensorcore-expand-ops", "ModuleOp"> {
  let summary = "Turns ops and clauses that have no kernel into linalg";
  let description = [{
    Expands `prune`, `compress`, `pack`, `unpack`, the `amax` clause, any
    prologue that cannot run in registers, and any prologue or epilogue that may
    divide an integer by zero. If one kernel cannot compute both halves of a
    gated GEMM, its `paired_b` gets a GEMM of its own.
  }];
  let dependentDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                           "memref::MemRefDialect", "tensor::TensorDialect",
                           "host::HostDialect"];
}

defvar kPolicyOptions = [
  Option<"workspaceLimit", "workspace-limit", "int64_t", "INT64_MAX",
         "The max bytes of workspace that a schedule may need">,
  Option<"batchInvariant", "batch-invariant", "bool", "false",
         "Keep each row's bits independent of M">,
  Option<"calibration", "calibration", "std::string", "",
         "A file of the cost model's constants">
];

defvar kDatabaseOptions = [
  Option<"database", "tuning-db", "std::string", "", "The database's folder">,
  Option<"gpu", "gpu", "std::string", "", "The GPU's model">
];

def SelectVariantsPass : Pass<"tensorcore-select-variants", "ModuleOp"> {
  let summary = "Divides an op into variants that the host chooses among";
  let description = [{
    This pass works on memrefs. If the cost model finds that one kernel would
    not serve all the dynamic sizes of an op well, the op becomes up to eight
    copies under `scf.if`, each with its own `bounds`. Above 256 rows, a
    prologue runs as a separate kernel. A range for which the tuning database has
    a result stays the range of a variant.

    An `attention` with dynamic sizes is divided too, except under
    `batch-invariant`. Its `bounds` count the queries as M and the keys as N.

    If `workspace-limit` leaves no room to repack misaligned operands, one
    variant gathers them element by element, and a `paired_b` gets a GEMM of its
    own.
  }];
  let options = kPolicyOptions # kDatabaseOptions;
  let dependentDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                           "memref::MemRefDialect", "scf::SCFDialect"];
}

def SelectInstructionPass : Pass<"tensorcore-select-instruction", "ModuleOp"> {
  let summary = "Chooses the MMA instruction";
  let description = [{
    Sets the schedule's `instruction` to the fastest one that the chip has for
    the op's resolved precision. If that is `fma`, which uses no tensor cores, a
    remark says why. A remark also explains when a type is widened, or when an
    operand must be transposed.
  }];
  let options = [
    Option<"minMatrixSize", "min-matrix-size", "int64_t", "0",
           "Use fma where M, N and K are all below this">,
    Option<"requireTensorCores", "require-tensor-cores", "bool", "false",
           "Make a fallback to fma an error">,
    Option<"batchInvariant", "batch-invariant", "bool", "false",
           "Leave M out of min-matrix-size">
  ];
}

def ApplyTuningPass : Pass<"tensorcore-apply-tuning", "ModuleOp"> {
  let summary = "Pins the schedules that the tuner found";
  let description = [{
    Looks up each op in a tuning database. A variant that has no result of its
    own gets the result that is stored for the undivided op. If the objective is
    energy and there is no result for it, the result for time is used. A result
    that cannot be read, or that does not fit, causes a warning, and the cost
    model then chooses the op's schedule.
  }];
  let options = kDatabaseOptions # [
    Option<"objective", "objective", "Objective", "Objective::Time",
           "What the results were tuned for",
           [{llvm::cl::values(
               clEnumValN(Objective::Time, "time", "The shortest time"),
               clEnumValN(Objective::Energy, "energy", "The lowest energy"))}]>,
    kPolicyOptions[0], kPolicyOptions[1]
  ];
}

def SelectTilesPass : Pass<"tensorcore-select-tiles", "ModuleOp"> {
  let summary = "Chooses tiles by the cost model";
  let description = [{
    Fills in `tile`, `warps`, `roles`, `stages`, `cluster`, `raster`, `swap`,
    `split_k` and `stream_k`. The pass enumerates the schedules that agree with
    the pinned fields, drops those that do not fit the chip or the options, and
    takes the one with the lowest predicted time. An `attention` gets its whole
    schedule from this pass.
  }];
  let options = kPolicyOptions;
}

def SelectLayoutsPass : Pass<"tensorcore-select-layouts", "ModuleOp"> {
  let summary = "Chooses copies and shared-memory layouts";
  let description = [{
    Fills in `load`, `repack`, `store` and `swizzles`. Each matrix moves by TMA
    if it can, otherwise by `cp.async`, and otherwise by synchronous loads and
    stores. Each tile gets the widest swizzle that divides its rows.
  }];
}

#endif // TENSORCORE_SCHEDULE_PASSES_TD
