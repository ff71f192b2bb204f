// RUN: tc-opt %s --tensorcore-linalg-to-tile --split-input-file --verify-diagnostics | FileCheck %s

// Contiguous loops merge, and a thread takes 16 bytes of each operand.
// CHECK-LABEL: gpu.func @elementwise_f32
// CHECK: tc_tile.await_prior_kernel
// CHECK-COUNT-2: tc_tile.get {{.*}} : memref<210xf32, {{.*}}> -> f32, f32, f32, f32{{$}}
// CHECK-COUNT-4: arith.addf
// CHECK: tc_tile.put
func.func @add(%a: memref<5x6x7xf32>, %b: memref<5x6x7xf32>, %c: memref<5x6x7xf32>) {
  linalg.add ins(%a, %b : memref<5x6x7xf32>, memref<5x6x7xf32>) outs(%c : memref<5x6x7xf32>)
  return
}

// -----

// CHECK-LABEL: gpu.func @transpose_f32
// CHECK-COUNT-4: tc_tile.get
// CHECK-COUNT-4: tc_tile.put
func.func @transpose(%a: memref<64x32xf32>, %c: memref<32x64xf32>) {
  linalg.transpose ins(%a : memref<64x32xf32>) outs(%c : memref<32x64xf32>) permutation = [1, 0]
  return
}

// -----

// One CTA would leave the GPU idle, so a second kernel adds the partials of many.
// CHECK-LABEL: gpu.func @reduce
// CHECK: tc_tile.shuffle_xor {{.*}} distance 128
// CHECK-LABEL: func.func @sum
// CHECK: memref.alloc
// CHECK-COUNT-2: tc_host.launch
func.func @sum(%a: memref<1000000xf32>, %c: memref<f32>) {
  linalg.reduce {arith.addf} ins(%a : memref<1000000xf32>) outs(%c : memref<f32>) dimensions = [0]
  return
}

// -----

// CHECK-LABEL: gpu.func @reduce
// CHECK-NOT: tc_tile.shuffle_xor
// CHECK-LABEL: func.func @not_associative
func.func @not_associative(%a: memref<8x999xf32>, %c: memref<8xf32>) {
  // expected-remark @below {{'linalg.reduce' reduces 999 terms in one thread}}
  linalg.reduce ins(%a : memref<8x999xf32>) outs(%c : memref<8xf32>) dimensions = [1]
    (%x: f32, %old: f32) {
      %next = arith.divf %x, %old : f32
      linalg.yield %next : f32
    }
  return
}
