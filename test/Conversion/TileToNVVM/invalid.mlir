// RUN: tc-opt %s --split-input-file --verify-diagnostics --tensorcore-tile-to-nvvm

!acc = !tc_tile.fragment<64x64xf32, warps [4, 1] by 4>
gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  gpu.func @select(%which: i1) kernel
      attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
    %zeros = tc_tile.zeros : !acc
    // expected-error @below {{cannot carry a tile}}
    %chosen = arith.select %which, %zeros, %zeros : !acc
    gpu.return
  }
}
