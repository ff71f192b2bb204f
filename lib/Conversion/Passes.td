//===- Passes.td - Passes that lower --------------------------------------===//

#ifndef TENSORCORE_CONVERSION_PASSES_TD
#define TENSORCORE_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def LinalgToTensorCorePass : Pass<"tensorcore-raise", "ModuleOp"> {
  let summary = "Raises linalg's contractions and convolutions";
  let description = [{
    Takes named and generic ops, on tensors or memrefs, by their maps and their
    bodies. On tensors it looks through the transposes, broadcasts, widenings
    and zero pads that give their operands. `outs` is added unless it is known
    to be zero. An op that does not match stays, with a remark that says why.
  }];
  let options = [
    Option<"selectedOnly", "selected-only", "bool", "false",
           "Take only the ops that have tensorcore.select">
  ];
  let dependentDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                           "memref::MemRefDialect", "tensor::TensorDialect",
                           "TensorCoreDialect"];
}

def TensorCoreToLinalgPass : Pass<"tensorcore-to-linalg", "ModuleOp"> {
  let summary = "Lowers to linalg, which defines each op";
  let description = [{
    A `gemm` becomes a zero fill, a contraction in the accumulate type and, if
    there is a scaling, an epilogue or a rounding, one elementwise op for them.
    A `grouped_gemm` has an `scf.for` over its groups around the contraction.
    The pass works on tensors and memrefs of any shape, and ignores the
    schedule. `tc-run --check` compares with it, and it runs wherever linalg
    does.
  }];
  let dependentDialects = ["arith::ArithDialect", "cf::ControlFlowDialect",
                           "linalg::LinalgDialect", "math::MathDialect",
                           "memref::MemRefDialect", "scf::SCFDialect", "tensor::TensorDialect"];
}

def TensorCoreToTilePass : Pass<"tensorcore-to-tile", "ModuleOp"> {
  let summary = "Generates a kernel and its launch for each op";
  let description = [{
    Takes ops on memrefs with complete schedules. The kernels go into a new
    `gpu.module`, in the internal `tc_tile` dialect. Around the launch go the
    checks of dynamic sizes, a `linalg.copy` for each operand that may need
    repacking, and a `linalg.generic` for a K of zero.
  }];
  let dependentDialects = ["arith::ArithDialect", "gpu::GPUDialect",
                           "linalg::LinalgDialect", "memref::MemRefDialect",
                           "NVVM::NVVMDialect", "scf::SCFDialect",
                           "host::HostDialect", "tile::TileDialect"];
}

def TileToNVVMPass : Pass<"tensorcore-tile-to-nvvm", "ModuleOp"> {
  let summary = "Lowers kernels from what a block does to what a thread does";
  let description = [{
    Takes kernels whose rings are lowered and whose shared memory is allocated,
    and gives `llvm.func`s of NVVM ops. Other `gpu.module`s are left alone.
  }];
  let dependentDialects = ["arith::ArithDialect", "cf::ControlFlowDialect",
                           "LLVM::LLVMDialect", "NVVM::NVVMDialect",
                           "scf::SCFDialect"];
}

def HostToLLVMPass : Pass<"tensorcore-host-to-llvm", "ModuleOp"> {
  let summary = "Turns functions into host code that calls the runtime";
  let description = [{
    Each function becomes an `llvm.func` that takes the runtime's record of one
    call. It checks the arguments against the signature, builds tensor maps and
    launches the kernels. Temporaries go into the workspace, and constants into
    the host code, which uploads them once. An op that would touch GPU memory
    from the host is an error.
  }];
  let dependentDialects = ["arith::ArithDialect", "cf::ControlFlowDialect",
                           "LLVM::LLVMDialect", "memref::MemRefDialect"];
}

def DescribeLaunchesPass : Pass<"tensorcore-describe-launches", "ModuleOp"> {
  let summary = "Turns functions into a description of their launches";
  let description = [{
    It stands in the place of `tensorcore-host-to-llvm`, for a compiler that has
    a runtime of its own. The functions go, and the module gets their
    [description](launches.md) as the attribute `tensorcore.launches`.
  }];
  let dependentDialects = ["arith::ArithDialect", "memref::MemRefDialect",
                           "TensorCoreDialect"];
}

def ExpandPTXPass : Pass<"tensorcore-expand-ptx", "ModuleOp"> {
  let summary = "Writes the instructions that LLVM lacks as inline PTX";
  let description = [{
    It also picks the GPU's own instructions for approximate divisions and
    powers. Afterwards a kernel holds only ops that translate to LLVM IR.
  }];
  let dependentDialects = ["LLVM::LLVMDialect", "NVVM::NVVMDialect"];
}

def NVVMToPTXPass : Pass<"tensorcore-emit-ptx", "ModuleOp"> {
  let summary = "Turns our kernels into a gpu.binary of PTX";
  let description = [{
    Use it, and not `gpu-module-to-binary`, which lets LLVM move inline PTX
    into branches where it hangs. Other `gpu.module`s are left alone.
  }];
  let dependentDialects = ["gpu::GPUDialect"];
}

#endif // TENSORCORE_CONVERSION_PASSES_TD
