//===- Passes.td - Passes of single kernel families -----------------------===//

#ifndef TENSORCORE_KERNELS_PASSES_TD
#define TENSORCORE_KERNELS_PASSES_TD

include "mlir/Pass/PassBase.td"

def PairGemmsPass : Pass<"tensorcore-pair-products", "ModuleOp"> {
  let summary = "Makes one `gemm` of the two halves of a gate";
  let description = [{
    On memrefs, a product that only another's epilogue reads becomes that one's
    `paired_b`, if they share `a`, one kernel can take both, and it has enough
    tiles to fill the card.
  }];
  let options = [
    Option<"workspaceLimit", "workspace-limit", "int64_t", "INT64_MAX",
           "The most bytes that a pair's repacked operands may take">
  ];
  let dependentDialects = ["arith::ArithDialect"];
}

def LayOutConvolutionsPass
    : Pass<"tensorcore-lay-out-convolutions", "ModuleOp"> {
  let summary = "Gives the arrays around convolutions the layouts that suit them";
  let description = [{
    Merges narrow groups, takes neighbouring pixels of few channels as one, and
    folds the last axis of a window into few channels. A constant filter is
    packed now, and any other by kernels of its own. `tensorcore.filter_support`
    and `tensorcore.skips_padding` mark the zeros that merging adds, so that
    kernels keep an Inf or a NaN from spreading through them.

    A temporary that a convolution reads gets its channels last, as do those that
    elementwise ops join to it. A chain of ops then converts only at its ends.
  }];
  let options = [
    Option<"workspaceLimit", "workspace-limit", "int64_t", "INT64_MAX",
           "The most bytes that one op's packed arrays may take">,
    Option<"batchInvariant", "batch-invariant", "bool", "false",
           "Keep each image's bits independent of the batch">
  ];
  let dependentDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                           "memref::MemRefDialect", "host::HostDialect"];
}

def LinalgToTilePass : Pass<"tensorcore-linalg-to-tile", "ModuleOp"> {
  let summary = "Generates a plain kernel and its launch for each linalg op";
  let description = [{
    Takes structured linalg ops on memrefs, and `memref.copy`, whose bodies hold
    `arith` and `math` ops, `linalg.index`, `memref.load` and `cf.assert`. Any
    other body is an error. A reduction with few results may take two kernels
    and a `memref.alloc`. The ops of a `tc_host.fused` share one.

    The kernel reports an assertion that fails, and a load from outside its
    array whose value the body uses. Such a load gives 0.
  }];
  let options = [
    Option<"workspaceLimit", "workspace-limit", "int64_t", "INT64_MAX",
           "The most bytes of temporaries that one op may need">,
    Option<"batchInvariant", "batch-invariant", "bool", "false",
           "Keep the order of a reduction independent of its parallel sizes">
  ];
  let dependentDialects = ["arith::ArithDialect", "gpu::GPUDialect",
                           "math::MathDialect", "memref::MemRefDialect",
                           "NVVM::NVVMDialect", "scf::SCFDialect",
                           "host::HostDialect", "tile::TileDialect"];
}

#endif // TENSORCORE_KERNELS_PASSES_TD
