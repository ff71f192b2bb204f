//===- Passes.td - Passes that decide -------------------------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_TD
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SetTargetPass : Pass<"tensorcore-set-target", "ModuleOp"> {
  let summary = "Records the GPU to compile for";
  let description = [{
    Writes `tensorcore.target` on the module, where every later pass finds it.
    What the module already says is kept. A `chip` that contradicts it is an
    error.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "", "The chip, such as sm_90a">,
    Option<"smCount", "sm-count", "int64_t", "0", "The number of SMs">,
    Option<"l2KiB", "l2-kib", "int64_t", "0", "The size of L2">,
    Option<"clockMHz", "clock-mhz", "int64_t", "0", "The SMs' highest clock">,
    Option<"memoryGBps", "memory-gbps", "int64_t", "0",
           "The memory's nominal rate, in GB/s">,
    Option<"flopsPerCycle", "flops-per-cycle", "int64_t", "0",
           "One SM's 16-bit operations in a cycle, summed in f32">
  ];
  let dependentDialects = ["TensorCoreDialect"];
}

def NormalizePass : Pass<"tensorcore-normalize", "ModuleOp"> {
  let summary = "Puts the source in the form that the other passes assume";
  let description = [{
    It runs before anything is folded. What an op on tensors assumes of dynamic
    sizes becomes a check that refuses the call. Afterwards no slice drops a
    dimension, no pad is negative, each `linalg` op writes the whole of its
    `outs`, and elementwise ops on tensors are `linalg.generic`. It ends with
    `tensorcore-simplify`. An array of more than 48 dimensions is an error.
  }];
  let dependentDialects = ["affine::AffineDialect", "arith::ArithDialect",
                           "linalg::LinalgDialect", "memref::MemRefDialect",
                           "tensor::TensorDialect", "host::HostDialect"];
}

def SimplifyPass : Pass<"tensorcore-simplify", "ModuleOp"> {
  let summary = "Folds casts, sizes, reshapes and empty tensors";
  let description = [{
    It stands in for `canonicalize`, some of whose patterns change results. It
    needs the normal form and keeps it, runs a fixed list of patterns, and makes
    a number of rewrites that is at most proportional to the function's length.
  }];
  let dependentDialects = ["affine::AffineDialect", "arith::ArithDialect",
                           "linalg::LinalgDialect", "memref::MemRefDialect",
                           "tensor::TensorDialect"];
}

def DecomposePass : Pass<"tensorcore-decompose", "ModuleOp"> {
  let summary = "Rewrites composite ops on tensors as `linalg.generic`";
  let description = [{
    Takes elementwise `arith` and `math` ops on tensors, `linalg.softmax` and
    `tensor.gather`. An argmax becomes reductions that threads can share.
  }];
  let dependentDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                           "math::MathDialect", "memref::MemRefDialect",
                           "tensor::TensorDialect"];
}

def FusePass : Pass<"tensorcore-fuse", "ModuleOp"> {
  let summary = "Fuses elementwise ops on tensors";
  let description = [{
    First, two products with a softmax between them become an attention, and each
    half of a gate gets a product of its own. The elementwise ops after a
    contraction become its epilogue, also through a reshape. Then the other
    elementwise ops fuse into each other and into reductions. Last, one that
    widens the `b` of a `gemm` or a `conv` becomes its prologue. Every rounding
    stays, except in an attention.
  }];
  let options = [
    Option<"contractionsOnly", "contractions-only", "bool", "false",
           "Leave the ops that join no contraction as they are">,
    Option<"selectedOnly", "selected-only", "bool", "false",
           "Of those that could join one, take only those with tensorcore.select">,
    Option<"attention", "attention", "bool", "true",
           "Join two products and the softmax between them into an attention">
  ];
  let dependentDialects = ["affine::AffineDialect", "arith::ArithDialect",
                           "linalg::LinalgDialect", "tensor::TensorDialect"];
}

def RelaxMathPass : Pass<"tensorcore-relax-math", "ModuleOp"> {
  let summary = "Allows approximate instructions where a rounding hides them";
  let description = [{
    Gives the `afn` flag to each `exp`, `exp2`, `erf`, `tanh`, `rsqrt` and
    division whose result is rounded to 16 bits or fewer before anything can
    magnify its error. A sum can, unless its terms are known to have one sign. An
    `attention` becomes `approximate`.
  }];
}

def FoldViewsPass : Pass<"tensorcore-fold-views", "ModuleOp"> {
  let summary = "Turns copies beside a contraction into strided views";
  let description = [{
    On memrefs, a contraction or an attention reads the source of a transposed
    temporary, and writes a result that would be transposed straight to its place.
  }];
  let dependentDialects = ["memref::MemRefDialect"];
}

def FuseRowsPass : Pass<"tensorcore-fuse-rows", "ModuleOp"> {
  let summary = "Groups the ops that work on the same rows";
  let description = [{
    On memrefs, reductions along a static last dimension of up to 16384, and the
    elementwise ops around them, go into one `tc_host.fused`. Its kernel keeps
    each row in registers. Softmax and layer norm are such groups.
  }];
  let dependentDialects = ["host::HostDialect"];
}

def OutlinePass : Pass<"tensorcore-outline", "ModuleOp"> {
  let summary = "Moves each op of the dialect into a function of its own";
  let description = [{
    The functions go into a new nested module, and each op becomes a call to a
    declaration of the same name and type. Other ops stay as they are, unless
    they have `tensorcore.select`.
  }];
  let dependentDialects = ["func::FuncDialect"];
}

def BufferizePass : Pass<"tensorcore-bufferize", "ModuleOp"> {
  let summary = "Turns functions on tensors into functions on buffers";
  let description = [{
    Runs `one-shot-bufferize` under the calling convention of a compiled
    function: tensor arguments become row-major buffers that are never written,
    and tensor results become trailing buffers that the caller allocates. An op
    computes straight into a result where it can, and else a copy follows.

    Elementwise ops on tensors become `linalg.generic`. Each `cf.assert`, and
    what a cast, a slice or a reshape assumes of dynamic sizes, becomes a check
    that refuses the call.
  }];
  let dependentDialects = ["affine::AffineDialect", "arith::ArithDialect",
                           "bufferization::BufferizationDialect",
                           "linalg::LinalgDialect", "memref::MemRefDialect",
                           "tensor::TensorDialect", "host::HostDialect"];
}

defvar kPreferredType = Option<"preferredType", "preferred-type",
    "PreferredType", "PreferredType::Auto",
    "The 16-bit type for f32 data; by default bf16, if the chip has it",
    [{llvm::cl::values(clEnumValN(PreferredType::Auto, "auto", "By the chip"),
                       clEnumValN(PreferredType::BF16, "bf16", "More range"),
                       clEnumValN(PreferredType::F16, "f16", "More digits"))}]>;

defvar kExpansionDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                             "memref::MemRefDialect", "tensor::TensorDialect"];

def MixPrecisionPass : Pass<"tensorcore-mix-precision", "ModuleOp"> {
  let summary = "Moves f32 contractions, and what lies between them, to 16 bits";
  let description = [{
    Each f32 contraction that names no precision gets 16-bit factors, and its
    constant ones are rounded now. A tensor is stored in 16 bits if it serves only
    as such factors, or if elementwise ops and reshapes alone lead to it from a
    contraction and from it to such factors. Arithmetic inside those ops stays in
    f32. What a reduction reads or gives, and the signature, keep their types.
  }];
  let options = [kPreferredType];
  let dependentDialects = kExpansionDialects;
}

def CompressConstantsPass
    : Pass<"tensorcore-compress-constants", "ModuleOp"> {
  let summary = "Uses sparse instructions on constant matrices that are 2:4";
  let description = [{
    Compresses a constant operand of a `gemm` on memrefs, if it is already 2:4
    along K, the chip has the instruction, and no schedule is pinned. It prunes
    nothing.
  }];
  let dependentDialects = ["memref::MemRefDialect"];
}

def QuantizeFP8Pass : Pass<"tensorcore-quantize-fp8", "ModuleOp"> {
  let summary = "Runs 16-bit contractions in 8-bit floats";
  let description = [{
    Scales each factor so that its largest magnitude fills the range, and rounds
    it to e4m3, or a convolution's gradient to e5m2. Ops that name a precision,
    scale a factor or are sparse stay as they are.

    With a `history`, each function gets a new first argument, which holds that
    many past magnitudes for each factor. The largest of them sets the scale.
  }];
  let options = [
    Option<"history", "history", "int64_t", "0",
           "The calls to remember; 0 uses the current magnitudes">,
    Option<"batchInvariant", "batch-invariant", "bool", "false",
           "Refuse, since a scale depends on every row">
  ];
  let dependentDialects = kExpansionDialects;
}

def ResolvePrecisionPass : Pass<"tensorcore-resolve-precision", "ModuleOp"> {
  let summary = "Turns precision modes into exact types";
  let description = [{
    Gives each op a `precision` that names the types to multiply and to
    accumulate in. A mode on the op beats the pass's option.
  }];
  let options = [
    Option<"precision", "precision", "PrecisionMode", "PrecisionMode::High",
           "The mode of ops that name none",
           [{llvm::cl::values(
               clEnumValN(PrecisionMode::High, "high", "Lose no precision"),
               clEnumValN(PrecisionMode::Medium, "medium", "Trade some"),
               clEnumValN(PrecisionMode::Fast, "fast", "Trade the most"))}]>,
    kPreferredType
  ];
}

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_TD
