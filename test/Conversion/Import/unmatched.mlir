// RUN: tc-opt %s --tensorcore-raise --verify-diagnostics | FileCheck %s --implicit-check-not=tensorcore.
// RUN: tc-run %s --device sim --check --entry distances
// RUN: tc-run %s --device sim --check --entry wide_integers
// RUN: tc-run %s --device sim --check --entry wide_accumulator
// RUN: tc-run %s --device sim --check --entry part_of_an_image

// CHECK-LABEL: @distances
func.func @distances(%a: memref<8x8xf32>, %b: memref<8x8xf32>, %c: memref<8x8xf32>) {
  // expected-remark @below {{'linalg.generic' stays a SIMT reduction, which is many times slower than tensor cores, as its body is not a sum of products}}
  linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : memref<8x8xf32>, memref<8x8xf32>) outs(%c : memref<8x8xf32>) {
  ^bb0(%x: f32, %y: f32, %min: f32):
    %0 = arith.addf %x, %y : f32
    %1 = arith.minimumf %0, %min : f32
    linalg.yield %1 : f32
  }
  return
}

func.func @wide_integers(%a: memref<8x8xi32>, %b: memref<8x8xi32>, %c: memref<8x8xi32>) {
  // expected-remark @below {{as no tensor core multiplies i32}}
  linalg.matmul ins(%a, %b : memref<8x8xi32>, memref<8x8xi32>) outs(%c : memref<8x8xi32>)
  return
}

func.func @wide_accumulator(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf64>) {
  // expected-remark @below {{as its products would be summed in f32, not f64}}
  linalg.matmul ins(%a, %b : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf64>)
  return
}

func.func @in_place(%a: memref<8x8xf32>, %c: memref<8x8xf32>) {
  // expected-remark @below {{as its result is one of its inputs}}
  linalg.matmul ins(%a, %c : memref<8x8xf32>, memref<8x8xf32>) outs(%c : memref<8x8xf32>)
  return
}

func.func @part_of_an_image(%x: memref<1x9x8xf32>, %w: memref<3x8x8xf32>, %y: memref<1x4x8xf32>) {
  // expected-remark @below {{as its output has fewer pixels than there are windows in its image}}
  linalg.conv_1d_nwc_wcf ins(%x, %w : memref<1x9x8xf32>, memref<3x8x8xf32>) outs(%y : memref<1x4x8xf32>)
  return
}

// Ops on vectors are memory-bound, so a SIMT kernel loses nothing and needs no remark.
func.func @vectors(%a: memref<8x8xf32>, %x: memref<8xf32>, %y: memref<8xf32>, %z: memref<f32>) {
  linalg.matvec ins(%a, %x : memref<8x8xf32>, memref<8xf32>) outs(%y : memref<8xf32>)
  linalg.dot ins(%x, %y : memref<8xf32>, memref<8xf32>) outs(%z : memref<f32>)
  return
}
