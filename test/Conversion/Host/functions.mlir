// RUN: tc-opt %s --tensorcore-host-to-llvm --split-input-file --verify-diagnostics | FileCheck %s

!map = !tc_tile.tensor_map<!tc_tile.buffer<8x16xf16, swizzle 32>>
!view = memref<8x8xf32, strided<[24, 1], offset: 52>>

llvm.func @kernel(%a: !llvm.ptr, %c: !llvm.ptr<1>) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
  llvm.return
}

// CHECK-LABEL: llvm.func @tensorcore_launch(%arg0: !llvm.ptr)
// CHECK: llvm.call @tcrtExpectArguments
// CHECK-COUNT-2: llvm.call @tcrtBindArray
// CHECK: llvm.call @tcrtEncodeTensorMap
// CHECK: llvm.call @tcrtLaunchKernel
// CHECK: "kernel\00"
func.func @launch(%a: memref<40x48xf16>, %c: memref<16x24xf32>) {
  %map = tc_tile.tensor_map %a : memref<40x48xf16> -> !map
  %view = memref.subview %c[2, 4] [8, 8] [1, 1] : memref<16x24xf32> to !view
  %blocks = arith.constant 7 : i64
  tc_host.launch @kernel blocks %blocks ins(%map : !map) outs(%view : !view)
  return
}

// -----

// CHECK-LABEL: llvm.func @tensorcore_a$2Eb$20c(
func.func @"a.b c"() {
  return
}

// -----

// CHECK-LABEL: llvm.func @tensorcore_global(
func.func @global(%a: memref<8xf16, 1>, %b: memref<8xf16, #gpu.address_space<global>>) {
  return
}

// -----

// expected-error @below {{is not in global memory}}
func.func @shared(%a: memref<8xf16, 3>) {
  return
}

// -----

// expected-error @below {{an argument of type 'f16' is neither a ranked array nor an f32, f64, i32, i64 or index}}
func.func @scalar(%n: f16) {
  return
}

// -----

// CHECK-LABEL: llvm.func @tensorcore_dynamic(
// CHECK: llvm.call @tcrtBindArray
// CHECK: llvm.call @tcrtBindScalar
// CHECK: llvm.call @tcrtAllocate
// CHECK: llvm.call @tcrtFree
func.func @dynamic(%a: memref<?xf16>, %n: index) {
  %temporary = memref.alloc(%n) : memref<?xf32>
  tc_host.observe 0(%temporary : memref<?xf32>)
  memref.dealloc %temporary : memref<?xf32>
  return
}

// -----

llvm.func @tensorcore_f()
// expected-error @below {{the host function's name, 'tensorcore_f', is taken}}
func.func @f() {
  return
}

// -----

func.func @too_early(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{the op has no kernel; run tensorcore-to-tile first}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}
