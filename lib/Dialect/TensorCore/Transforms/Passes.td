//===- Passes.td - Passes on the tensorcore dialect -----------------------===//

#ifndef TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_TD
#define TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SetTargetPass : Pass<"tensorcore-set-target", "ModuleOp"> {
  let summary = "Records the GPU to compile for";
  let description = [{
    Writes the attribute `tensorcore.target` on the module, where every later
    pass reads it. Fields that the module already has are kept. A `chip` option
    that contradicts the module's is an error.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "", "The chip, such as sm_90a">,
    Option<"smCount", "sm-count", "int64_t", "0", "The number of SMs">,
    Option<"l2KiB", "l2-kib", "int64_t", "0", "The size of L2, in KiB">,
    Option<"clockMHz", "clock-mhz", "int64_t", "0", "The max SM clock">,
    Option<"memoryGBps", "memory-gbps", "int64_t", "0",
           "The nominal memory bandwidth, in GB/s">,
    Option<"flopsPerCycle", "flops-per-cycle", "int64_t", "0",
           "One SM's 16-bit FLOPs per cycle, with f32 accumulators">
  ];
  let dependentDialects = ["TensorCoreDialect"];
}

def NormalizePass : Pass<"tensorcore-normalize", "ModuleOp"> {
  let summary = "Puts the source in the form that the other passes assume";
  let description = [{
    This pass runs before anything is folded. Whatever an op on tensors assumes
    about dynamic sizes becomes a check that refuses the call.

    Afterward, no slice drops a dimension, no pad is negative, each `linalg` op
    writes the whole of its `outs`, and elementwise ops on tensors are
    `linalg.generic` ops, whose bodies do not branch. Arrays hold only types
    that kernels load. A scalar that comes from an array is a tensor of rank 0,
    and the host fetches it only if it decides a branch, a loop or a size.

    The pass ends by running `tensorcore-simplify`. An array of more than 48
    dimensions is an error.
  }];
  let dependentDialects = ["affine::AffineDialect", "arith::ArithDialect",
                           "bufferization::BufferizationDialect",
                           "cf::ControlFlowDialect", "linalg::LinalgDialect",
                           "math::MathDialect", "memref::MemRefDialect",
                           "tensor::TensorDialect", "host::HostDialect",
                           "simt::SimtDialect", "TensorCoreDialect"];
}

def SplitComplexPass : Pass<"tensorcore-split-complex", "ModuleOp"> {
  let summary = "Splits each complex value into two real ones";
  let description = [{
    `tensorcore-normalize` includes this step. A complex argument or result
    becomes a real tensor with a last dimension of 2, and its callers still see
    complex numbers. A contraction becomes four real ones.
  }];
  let dependentDialects = ["arith::ArithDialect", "complex::ComplexDialect",
                           "linalg::LinalgDialect", "math::MathDialect",
                           "tensor::TensorDialect", "TensorCoreDialect"];
}

def SimplifyPass : Pass<"tensorcore-simplify", "ModuleOp"> {
  let summary = "Folds casts, sizes, reshapes and empty tensors";
  let description = [{
    This pass replaces `canonicalize`, some of whose patterns change a program's
    results. It requires the normal form and preserves it. It runs a fixed list
    of patterns, and the number of rewrites is at most proportional to the
    function's length.
  }];
  let dependentDialects = ["affine::AffineDialect", "arith::ArithDialect",
                           "linalg::LinalgDialect", "memref::MemRefDialect",
                           "tensor::TensorDialect"];
}

def DecomposePass : Pass<"tensorcore-decompose", "ModuleOp"> {
  let summary = "Rewrites composite ops on tensors as `linalg.generic`";
  let description = [{
    Rewrites elementwise `arith` and `math` ops on tensors, `linalg.softmax` and
    `tensor.gather`. An argmax becomes associative reductions, which can run in
    parallel.
  }];
  let dependentDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                           "math::MathDialect", "memref::MemRefDialect",
                           "tensor::TensorDialect"];
}

def FusePass : Pass<"tensorcore-fuse", "ModuleOp"> {
  let summary = "Fuses elementwise ops on tensors";
  let description = [{
    The pass fuses in this order:

    1. Each linalg op reads the sources of its inputs' reshapes, slices,
       transposes and broadcasts, in the memory order of the largest.
    2. Two GEMMs with a softmax between them become an `attention`. Each
       attention reads repeated K/V heads once, and takes what it can of its mask
       as `causal`, `window` and `key_lengths`.
    3. The elementwise ops after a contraction become its epilogue. A gated GEMM
       whose two weights are stacked in one matrix is split into one GEMM for
       each weight.
    4. The other elementwise ops and concats fuse into each other and into
       reductions, where the cost model gains.
    5. An op of whose result only a slice is used computes only that slice.
    6. An elementwise op that widens the `b` of a `gemm` or a `conv` becomes its
       prologue.
    7. Ops that depend only on constants are evaluated.

    Every rounding in the source is kept, except inside an attention.
  }];
  let options = [
    Option<"contractionsOnly", "contractions-only", "bool", "false",
           "Leave ops that do not fuse into a contraction as they are">,
    Option<"selectedOnly", "selected-only", "bool", "false",
           "Fuse only ops with tensorcore.select, and only into contractions">,
    Option<"attention", "attention", "bool", "true",
           "Fuse two GEMMs and the softmax between them into an attention">,
    Option<"batchInvariant", "batch-invariant", "bool", "false",
           "Decide nothing by the size of the batch">
  ];
  let dependentDialects = ["affine::AffineDialect", "arith::ArithDialect",
                           "linalg::LinalgDialect", "tensor::TensorDialect"];
}

def RelaxMathPass : Pass<"tensorcore-relax-math", "ModuleOp"> {
  let summary = "Allows approximate instructions where a rounding hides them";
  let description = [{
    Sets the `afn` flag on each `exp`, `exp2`, `erf`, `tanh`, `rsqrt` and
    division whose result is rounded to 16 bits or fewer before anything can
    magnify its error. A sum can magnify an error by cancellation, unless its
    terms are known to have the same sign. Every `attention` becomes
    `approximate`.

    An `exp` or a `tanh` that cannot have `afn` gets `arcp`, and so does such a
    division in an attention's scores, or in the epilogue of a result in f16 or
    bf16. They then use the hardware's approximate instructions, and correct
    their errors. A `tanh` that is only read beside a 1 also gets `reassoc`, and
    then needs no care near zero.
  }];
}

def AbsorbViewsPass : Pass<"tensorcore-fold-views", "ModuleOp"> {
  let summary = "Absorbs transposes, concats and pads into strided views";
  let description = [{
    This pass works on memrefs. Ops that read a transposed temporary read the
    source of the transpose instead, through a strided view. An op whose result
    would be transposed, concatenated or padded writes directly to the
    destination of that copy.
  }];
  let dependentDialects = ["memref::MemRefDialect"];
}

def FuseRowsPass : Pass<"tensorcore-fuse-rows", "ModuleOp"> {
  let summary = "Groups the ops that work on the same rows or elements";
  let description = [{
    This pass works on memrefs. It moves reductions, elementwise ops, copies and
    scatters into one `tc_host.fused` if their strides show that they access
    their common arrays in the same order. Softmax and every norm are such
    groups. The ops need not be adjacent, and may see an array in different
    shapes.

    An op that needs the total of its row joins the group only if the cost model
    finds enough rows to keep the GPU busy.
  }];
  let options = [
    Option<"batchInvariant", "batch-invariant", "bool", "false",
           "Keep the groups independent of the number of rows">
  ];
  let dependentDialects = ["host::HostDialect"];
}

def MergeLaunchesPass : Pass<"tensorcore-merge-launches", "ModuleOp"> {
  let summary = "Gives independent small SIMT ops one launch";
  let description = [{
    This pass works on memrefs. An op is small if it moves its bytes in less time
    than a launch takes. It moves into one `tc_host.merged` with the nearest
    small ops that it does not depend on.
  }];
  let dependentDialects = ["host::HostDialect"];
}

def OutlinePass : Pass<"tensorcore-outline", "ModuleOp"> {
  let summary = "Moves each op of the dialect into a function of its own";
  let description = [{
    The new functions go into a new nested module, and each op becomes a call to
    a declaration with its function's name and type. Ops of other dialects stay
    as they are, unless they have the attribute `tensorcore.select`.
  }];
  let dependentDialects = ["func::FuncDialect"];
}

def BufferizePass : Pass<"tensorcore-bufferize", "ModuleOp"> {
  let summary = "Turns functions on tensors into functions on buffers";
  let description = [{
    Runs `one-shot-bufferize` with the calling convention of a compiled
    function. Tensor arguments become row-major buffers that are never written,
    and tensor results become trailing buffer arguments that the caller
    allocates. An op writes directly into a result buffer where it can, and
    otherwise a copy follows it.

    Elementwise ops on tensors become `linalg.generic` ops. Each `cf.assert`,
    and whatever a cast, a slice or a reshape assumes about dynamic sizes,
    becomes a check that refuses the call.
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
    Each f32 contraction without a `precision` gets 16-bit operands, and
    constant operands are rounded at compile time.

    A tensor is stored in 16 bits if it is used only as such an operand, or if
    it lies between a contraction and such operands with only elementwise ops
    and reshapes on either side. The arithmetic inside those ops stays in f32.
    The inputs and results of reductions, and the function's signature, keep
    their types.
  }];
  let options = [kPreferredType];
  let dependentDialects = kExpansionDialects;
}

def CompressConstantsPass
    : Pass<"tensorcore-compress-constants", "ModuleOp"> {
  let summary = "Uses sparse instructions on constant matrices that are 2:4";
  let description = [{
    Compresses a constant operand of a `gemm` on memrefs, if that operand is
    already 2:4 sparse along K, the chip has a sparse MMA for it, and the op has
    no pinned schedule. The pass never prunes a matrix.
  }];
  let dependentDialects = ["memref::MemRefDialect"];
}

def QuantizeFP8Pass : Pass<"tensorcore-quantize-fp8", "ModuleOp"> {
  let summary = "Runs 16-bit contractions in 8-bit floats";
  let description = [{
    Scales each operand so that its max magnitude (amax) fills the fp8 range,
    and rounds it to e4m3. The gradient operand of a convolution's gradient is
    rounded to e5m2 instead. Ops that have a `precision`, a scaled operand or a
    sparse operand stay as they are.

    `history` selects delayed scaling. Each function then gets a new first
    argument, which holds that many past amax values for each operand. The
    largest of them sets the scale.
  }];
  let options = [
    Option<"history", "history", "int64_t", "0",
           "The number of past calls whose amax is kept; 0 uses the current amax">,
    Option<"batchInvariant", "batch-invariant", "bool", "false",
           "Fail on any op to quantize, since a scale depends on every row">
  ];
  let dependentDialects = kExpansionDialects;
}

def ResolvePrecisionPass : Pass<"tensorcore-resolve-precision", "ModuleOp"> {
  let summary = "Turns precision modes into exact types";
  let description = [{
    Gives each contraction a `precision` that names the operand type of its MMAs
    and the type of its accumulator. A mode on the op overrides the pass's
    option.
  }];
  let options = [
    Option<"precision", "precision", "PrecisionMode", "PrecisionMode::High",
           "The mode of ops that have no precision",
           [{llvm::cl::values(
               clEnumValN(PrecisionMode::High, "high", "Lose no precision"),
               clEnumValN(PrecisionMode::Medium, "medium", "Trade some"),
               clEnumValN(PrecisionMode::Fast, "fast", "Trade the most"))}]>,
    kPreferredType
  ];
}

#endif // TENSORCORE_DIALECT_TENSORCORE_TRANSFORMS_PASSES_TD
