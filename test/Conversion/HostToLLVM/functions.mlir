// RUN: tc-opt %s --tensorcore-host-to-llvm --split-input-file --verify-diagnostics | FileCheck %s

!map = !tc_tile.tensor_map<!tc_tile.buffer<8x16xf16, swizzle 32>>
!view = memref<8x8xf32, strided<[24, 1], offset: 52>>

llvm.func @kernel(%a: !llvm.ptr, %c: !llvm.ptr<1>) attributes {tc_tile.kernel = #tc_tile.kernel<warps = 4, cluster = 1, dependent_launch = false>} {
  llvm.return
}

// CHECK-LABEL: llvm.func @tensorcore_launch(%arg0: !llvm.ptr)
// CHECK: llvm.call @tcrtExpectArguments
// CHECK: %[[A:.*]] = llvm.call @tcrtBindArgument
// CHECK: %[[C:.*]] = llvm.call @tcrtBindArgument
func.func @launch(%a: memref<40x48xf16>, %c: memref<16x24xf32>) {
  // CHECK: llvm.call @tcrtEncodeTensorMap(%arg0, %{{[0-9]+}}, %[[A]],
  %map = tc_tile.tensor_map %a : memref<40x48xf16> -> !map
  // CHECK: %[[OFFSET:.*]] = llvm.mlir.constant(52 : i64)
  // CHECK: llvm.getelementptr %[[C]][%[[OFFSET]]] {{.*}}, f32
  %view = memref.subview %c[2, 4] [8, 8] [1, 1] : memref<16x24xf32> to !view
  // CHECK: %[[BLOCKS:.*]] = llvm.mlir.constant(7 : i64)
  %blocks = arith.constant 7 : i64
  // CHECK: llvm.call @tcrtLaunch(%arg0, %{{.*}}, %[[BLOCKS]],
  tc_tile.launch @kernel blocks %blocks ins(%map : !map) outs(%view : !view)
  return
}

// Type, bits, whether it is written, rank, sizes and strides.
// CHECK: dense<[2, 16, 0, 2, 40, 48, 48, 1]>
// CHECK: dense<[2, 32, 1, 2, 16, 24, 24, 1]>
// CHECK: "kernel\00"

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

// expected-error @below {{an argument of type 'index' is not an array}}
func.func @scalar(%n: index) {
  return
}

// -----

// expected-error @below {{must have static, positive sizes and strides}}
func.func @dynamic(%a: memref<?xf16>) {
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
