//===- Passes.td - Passes that lower --------------------------------------===//

#ifndef TENSORCORE_CONVERSION_PASSES_TD
#define TENSORCORE_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerTosaPass : Pass<"tensorcore-lower-tosa", "ModuleOp"> {
  let summary = "Lowers any TOSA ops, with MLIR's own passes";
  let description = [{
    The pass first records each op's name in its location, so that later errors
    name the op that the source has.
  }];
  let dependentDialects = ["affine::AffineDialect", "arith::ArithDialect",
                           "index::IndexDialect", "linalg::LinalgDialect",
                           "math::MathDialect", "ml_program::MLProgramDialect",
                           "scf::SCFDialect", "tensor::TensorDialect"];
}

def ImportPass : Pass<"tensorcore-import", "ModuleOp"> {
  let summary = "Translates the ops of `tm_tensor` and `iree_linalg_ext`";
  let description = [{
    An attention becomes `tensorcore.attention`, and a gather a `linalg.generic`.
    Scans, scatters, sorts and top-k become ops of the internal `tc_simt`
    dialect. The pass knows these ops by their names, so it also takes those of
    the real dialects, in a context that has them.
  }];
  let dependentDialects = ["arith::ArithDialect", "cf::ControlFlowDialect",
                           "linalg::LinalgDialect", "math::MathDialect",
                           "tensor::TensorDialect", "host::HostDialect",
                           "simt::SimtDialect", "TensorCoreDialect"];
}

def LinalgToTensorCorePass : Pass<"tensorcore-raise", "ModuleOp"> {
  let summary = "Raises linalg's contractions and convolutions";
  let description = [{
    Turns named and generic `linalg` ops, on tensors or memrefs, into
    `tensorcore` ops. Ops are recognized by their indexing maps and their
    bodies. On tensors, the pass looks through the transposes, broadcasts,
    widenings and zero pads that produce the operands. The initial value of
    `outs` is added to the result, unless it is known to be zero. An op that
    does not match is left as it is, with a remark that says why. Zero points
    move out of a quantized op's products, into sums of its operands.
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
    A `gemm` becomes a zero fill and a contraction in the accumulator type. Any
    scaling, epilogue or rounding follows as one elementwise op. A
    `grouped_gemm` also gets an `scf.for` over its groups, around the
    contraction.

    The pass works on tensors and memrefs of any shape, and ignores the
    schedule. Its output runs wherever linalg does, and is the reference that
    `tc-run --check` compares with.
  }];
  let dependentDialects = ["arith::ArithDialect", "cf::ControlFlowDialect",
                           "linalg::LinalgDialect", "math::MathDialect",
                           "memref::MemRefDialect", "scf::SCFDialect", "tensor::TensorDialect"];
}

def TensorCoreToTilePass : Pass<"tensorcore-to-tile", "ModuleOp"> {
  let summary = "Generates a kernel and its launch for each op";
  let description = [{
    The ops must be on memrefs, and have complete schedules. The kernels go into
    a new `gpu.module`, in the internal `tc_tile` dialect. The host code around
    each launch has the checks of dynamic sizes, a `linalg.copy` for each
    operand that may need repacking, and a `linalg.generic` for the case that K
    is zero.
  }];
  let dependentDialects = ["arith::ArithDialect", "gpu::GPUDialect",
                           "linalg::LinalgDialect", "memref::MemRefDialect",
                           "NVVM::NVVMDialect", "scf::SCFDialect",
                           "host::HostDialect", "tile::TileDialect"];
}

def TileToNVVMPass : Pass<"tensorcore-tile-to-nvvm", "ModuleOp"> {
  let summary = "Lowers kernels from block-level tile ops to per-thread NVVM";
  let description = [{
    Turns each `tc_tile` kernel into an `llvm.func` of NVVM ops. The kernel's
    pipelines must already be lowered, and its shared memory allocated. Other
    `gpu.module`s are left alone.
  }];
  let dependentDialects = ["arith::ArithDialect", "cf::ControlFlowDialect",
                           "LLVM::LLVMDialect", "NVVM::NVVMDialect",
                           "scf::SCFDialect"];
}

def HostToLLVMPass : Pass<"tensorcore-host-to-llvm", "ModuleOp"> {
  let summary = "Turns functions into host code that calls the runtime";
  let description = [{
    Each function becomes an `llvm.func` whose argument is the runtime's record
    of one call. That function checks the call's arguments against the
    signature, builds the tensor maps and launches the kernels. Temporaries are
    placed in the workspace. Constants are embedded in the host code, which
    uploads them once. An op that would access GPU memory from the host is an
    error.
  }];
  let dependentDialects = ["arith::ArithDialect", "cf::ControlFlowDialect",
                           "LLVM::LLVMDialect", "memref::MemRefDialect"];
}

def DescribeLaunchesPass : Pass<"tensorcore-describe-launches", "ModuleOp"> {
  let summary = "Turns functions into a description of their launches";
  let description = [{
    This pass replaces `tensorcore-host-to-llvm` in a compiler that has a
    runtime of its own. It erases the functions, and attaches their [launch
    description](launches.md) to the module as the attribute
    `tensorcore.launches`.
  }];
  let dependentDialects = ["arith::ArithDialect", "memref::MemRefDialect",
                           "TensorCoreDialect"];
}

def ExpandPTXPass : Pass<"tensorcore-expand-ptx", "ModuleOp"> {
  let summary = "Writes the instructions that LLVM lacks as inline PTX";
  let description = [{
    Replaces the ops that have no LLVM intrinsic by inline PTX, and selects the
    GPU's own instructions for approximate divisions and powers. Afterward a
    kernel holds only ops that translate to LLVM IR.
  }];
  let dependentDialects = ["LLVM::LLVMDialect", "NVVM::NVVMDialect"];
}

def NVVMToPTXPass : Pass<"tensorcore-emit-ptx", "ModuleOp"> {
  let summary = "Turns our kernels into a gpu.binary of PTX";
  let description = [{
    Compiles each `gpu.module` of `tensorcore` kernels to PTX. Use this pass in
    place of `gpu-module-to-binary`, which lets LLVM move inline PTX into
    divergent branches, where it hangs. Other `gpu.module`s are left alone.
  }];
  let dependentDialects = ["gpu::GPUDialect"];
}

#endif // TENSORCORE_CONVERSION_PASSES_TD
