// Every chip's kernels assemble, and no schedule that the search picks spills registers.
// REQUIRES: ptxas
// RUN: tc-compile %s --chip sm_75 --emit cubin -o %t 2>&1 | FileCheck %s --allow-empty
// RUN: tc-compile %s --chip sm_80 --emit cubin -o %t 2>&1 | FileCheck %s --allow-empty
// RUN: tc-compile %s --chip sm_86 --emit cubin -o %t 2>&1 | FileCheck %s --allow-empty
// RUN: tc-compile %s --chip sm_87 --emit cubin -o %t 2>&1 | FileCheck %s --allow-empty
// RUN: tc-compile %s --chip sm_89 --emit cubin -o %t 2>&1 | FileCheck %s --allow-empty
// RUN: tc-compile %s --chip sm_90 --emit cubin -o %t 2>&1 | FileCheck %s --allow-empty
// RUN: tc-compile %s --chip sm_100 --emit cubin -o %t 2>&1 | FileCheck %s --allow-empty
// RUN: tc-compile %s --chip sm_120 --emit cubin -o %t 2>&1 | FileCheck %s --allow-empty

// CHECK-NOT: warning
func.func @f(%a: memref<4096x4096xf16>, %c: memref<4096x4096xf16>,
             %x: memref<1000x3000xbf16>, %w: memref<2001x1000xbf16>, %y: memref<3000x2001xf32>) {
  tensorcore.gemm ins(%a, %a : memref<4096x4096xf16>, memref<4096x4096xf16>) outs(%c : memref<4096x4096xf16>)
  tensorcore.gemm {transpose_a, transpose_b}
    ins(%x, %w : memref<1000x3000xbf16>, memref<2001x1000xbf16>) outs(%y : memref<3000x2001xf32>)
  return
}
