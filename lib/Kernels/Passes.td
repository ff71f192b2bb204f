//===- Passes.td - Passes of single kernel families -----------------------===//

#ifndef TENSORCORE_KERNELS_PASSES_TD
#define TENSORCORE_KERNELS_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar kPriceOptions = [
  Option<"workspaceLimit", "workspace-limit", "int64_t", "INT64_MAX",
         "The max bytes of workspace that a merged launch may need">,
  Option<"batchInvariant", "batch-invariant", "bool", "false",
         "Price only schedules that keep each row's bits independent of M">,
  Option<"calibration", "calibration", "std::string", "",
         "A file of the cost model's constants">
];

def PairGemmsPass : Pass<"tensorcore-pair-products", "ModuleOp"> {
  let summary = "Merges the two GEMMs of a gated layer into one `gemm`";
  let description = [{
    This pass works on memrefs. If the result of one GEMM is read only by the
    epilogue of another, its weight becomes the `paired_b` of that other GEMM.
    The two must share `a`, one kernel must be able to compute both, and the
    cost model must predict no clear loss against the two.
  }];
  let options = kPriceOptions;
  let dependentDialects = ["arith::ArithDialect"];
}

def MergeSiblingsPass : Pass<"tensorcore-merge-siblings", "ModuleOp"> {
  let summary = "Gives GEMMs that share `a` one launch";
  let description = [{
    This pass works on memrefs. It moves up to four GEMMs that read the same
    `a`, such as those for q, k and v, into one `tc_host.merged`, if the cost
    model predicts that to be faster. Each keeps its own weights, width,
    epilogue and destination. The first holds the schedule for all of them.
  }];
  let options = kPriceOptions;
  let dependentDialects = ["host::HostDialect"];
}

def RecomputeRowsPass : Pass<"tensorcore-recompute-rows", "ModuleOp"> {
  let summary = "Moves the norm of a few rows into the GEMM that reads it";
  let description = [{
    This pass works on memrefs. If a `tc_host.fused` reduces the rows that a
    GEMM then takes as its `a`, the pass moves both into a `tc_host.recomputed`,
    provided that the cost model predicts one launch to be faster than two.
    Every block of the GEMM then computes the rows for itself, with the same
    scalar ops. With `batch-invariant` the pass does nothing, as the order of a
    row's sum would depend on the number of rows.
  }];
  let options = kPriceOptions;
  let dependentDialects = ["host::HostDialect"];
}

def PadRowsPass : Pass<"tensorcore-pad-rows", "ModuleOp"> {
  let summary = "Pads the rows of the temporaries around GEMMs to 16 bytes";
  let description = [{
    This pass works on memrefs. If a GEMM reads or writes a temporary whose rows
    have a static length of 64 or more, each row starts at a multiple of 16
    bytes. The gradient of logits for 50257 classes is then written where TMA
    can load it, and is not repacked.
  }];
  let dependentDialects = ["memref::MemRefDialect"];
}

def LayOutConvolutionsPass
    : Pass<"tensorcore-lay-out-convolutions", "ModuleOp"> {
  let summary = "Gives the arrays around convolutions the layouts that suit them";
  let description = [{
    The pass rewrites convolutions with few channels in three ways. It merges
    narrow groups, treats neighboring pixels as one pixel with more channels,
    and unrolls the filter's last spatial axis into the channels. A constant
    filter is rearranged to match at compile time, and any other filter by extra
    kernels. The attributes `tensorcore.filter_support` and
    `tensorcore.skips_padding` mark the zeros that merging adds, so that kernels
    keep an Inf or a NaN from spreading through them.

    A temporary that a convolution reads gets a channels-last layout, and so do
    the temporaries that elementwise ops connect to it. A chain of ops then
    converts layouts only at its ends.
  }];
  let options = [
    Option<"workspaceLimit", "workspace-limit", "int64_t", "INT64_MAX",
           "The max bytes that one op's rearranged arrays may take">,
    Option<"batchInvariant", "batch-invariant", "bool", "false",
           "Keep each image's bits independent of the batch">
  ];
  let dependentDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                           "memref::MemRefDialect", "host::HostDialect"];
}

def LinalgToTilePass : Pass<"tensorcore-linalg-to-tile", "ModuleOp"> {
  let summary = "Generates a SIMT kernel and its launch for each linalg op";
  let description = [{
    Lowers `memref.copy`, and structured linalg ops on memrefs whose bodies hold
    only `arith` and `math` ops, `linalg.index`, `memref.load` and `cf.assert`.
    Any other body is an error. A reduction with few results may take two
    kernels and a `memref.alloc`. The ops of a `tc_host.fused` share one kernel,
    and those of a `tc_host.merged` share one launch. Scans, scatters and sorts of
    `tc_simt` have kernels of their own.

    The kernel reports a failed assertion, and an out-of-bounds load whose value
    the body uses. Such a load stays inside its array.
  }];
  let options = [
    Option<"workspaceLimit", "workspace-limit", "int64_t", "INT64_MAX",
           "The max bytes of temporaries that one op may need">,
    Option<"batchInvariant", "batch-invariant", "bool", "false",
           "Keep the order of a reduction independent of its parallel sizes">
  ];
  let dependentDialects = ["arith::ArithDialect", "gpu::GPUDialect",
                           "linalg::LinalgDialect", "math::MathDialect",
                           "memref::MemRefDialect", "NVVM::NVVMDialect",
                           "scf::SCFDialect", "host::HostDialect",
                           "simt::SimtDialect", "tile::TileDialect"];
}

#endif // TENSORCORE_KERNELS_PASSES_TD
