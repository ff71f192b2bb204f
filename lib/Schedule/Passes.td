//===- Passes.td - Passes that choose schedules ---------------------------===//

#ifndef TENSORCORE_SCHEDULE_PASSES_TD
#define TENSORCORE_SCHEDULE_PASSES_TD

include "mlir/Pass/PassBase.td"

def ExpandOpsPass : Pass<"tensorcore-expand-ops", "ModuleOp"> {
  let summary = "Turns ops and clauses that have no kernel into linalg";
  let description = [{
    These are `prune`, `compress`, `pack`, `unpack`, `amax`, and a prologue
    that cannot run in registers. A `paired_b` that one kernel cannot take gets
    a product of its own.
  }];
  let dependentDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                           "memref::MemRefDialect", "tensor::TensorDialect",
                           "host::HostDialect"];
}

defvar kPolicyOptions = [
  Option<"workspaceLimit", "workspace-limit", "int64_t", "INT64_MAX",
         "The most bytes of workspace that a schedule may need">,
  Option<"batchInvariant", "batch-invariant", "bool", "false",
         "Keep each row's bits independent of M">,
  Option<"calibration", "calibration", "std::string", "",
         "A file of the cost model's constants">
];

def SelectVariantsPass : Pass<"tensorcore-select-variants", "ModuleOp"> {
  let summary = "Divides an op into variants that the host chooses among";
  let description = [{
    An op on memrefs with dynamic sizes becomes up to eight copies under
    `scf.if`, each with `bounds` of its own, where the cost model finds that one
    kernel would not serve all sizes well. Past 256 rows, a prologue gets a
    kernel of its own.

    Where `workspace-limit` leaves no room to repack misaligned operands, one
    variant gathers them, and a `paired_b` gets a product of its own.
  }];
  let options = kPolicyOptions;
  let dependentDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                           "memref::MemRefDialect", "scf::SCFDialect"];
}

def SelectInstructionPass : Pass<"tensorcore-select-instruction", "ModuleOp"> {
  let summary = "Chooses the multiply instruction";
  let description = [{
    Fills in the schedule's `instruction` with the fastest one that the chip
    has for the op's resolved precision. Where that is `fma`, which uses no
    tensor cores, a remark says why. So does one where a type is widened, or an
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
    Looks each op up in a tuning database. With no result for energy, it takes
    the one for time. A result that cannot be read, or that does not fit, is a
    warning, and the op is left to the cost model.
  }];
  let options = [
    Option<"database", "tuning-db", "std::string", "", "The database's folder">,
    Option<"gpu", "gpu", "std::string", "", "The GPU's model">,
    Option<"objective", "objective", "Objective", "Objective::Time",
           "What the results were tuned for",
           [{llvm::cl::values(
               clEnumValN(Objective::Time, "time", "The fastest"),
               clEnumValN(Objective::Energy, "energy", "The most frugal"))}]>,
    kPolicyOptions[0], kPolicyOptions[1]
  ];
}

def SelectTilesPass : Pass<"tensorcore-select-tiles", "ModuleOp"> {
  let summary = "Chooses tiles by the cost model";
  let description = [{
    Fills in `tile`, `warps`, `roles`, `stages`, `cluster`, `raster`, `swap`,
    `split_k` and `stream_k`. It enumerates the schedules that agree with the
    pinned fields, drops those that do not fit the chip or the options, and takes
    the one with the lowest predicted time. An `attention` gets its whole schedule
    here.
  }];
  let options = kPolicyOptions;
}

def SelectLayoutsPass : Pass<"tensorcore-select-layouts", "ModuleOp"> {
  let summary = "Chooses copies and shared-memory layouts";
  let description = [{
    Fills in `load`, `repack`, `store` and `swizzles`. TMA moves every matrix
    that it can, then `cp.async`, then plain accesses. Each tile gets the widest
    swizzle that divides its rows.
  }];
}

#endif // TENSORCORE_SCHEDULE_PASSES_TD
