// RUN: tc-opt %s --tensorcore-emit-ptx --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: .target sm_80
gpu.module @kernels [#nvvm.target<chip = "sm_80", features = "+ptx80">] {
  llvm.func @f() attributes {nvvm.kernel, tc_tile.kernel = #tc_tile.kernel<warps = 1, cluster = 1, dependent_launch = false>} {
    llvm.return
  }
}

// -----

// expected-error @below {{the kernels have no #nvvm.target}}
gpu.module @kernels {
  llvm.func @f() attributes {nvvm.kernel, tc_tile.kernel = #tc_tile.kernel<warps = 1, cluster = 1, dependent_launch = false>} {
    llvm.return
  }
}
