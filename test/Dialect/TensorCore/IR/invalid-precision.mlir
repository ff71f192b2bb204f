// RUN: tc-opt %s --split-input-file --verify-diagnostics

// Constraint 3.
func.func @two_kinds(%a: memref<64x64xi8>, %b: memref<64x64xf8E5M2>, %c: memref<64x64xf32>) {
  // expected-error @below {{but got 'i8' and 'f8E5M2'}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xi8>, memref<64x64xf8E5M2>) outs(%c : memref<64x64xf32>)
  return
}

// -----

func.func @narrowed_double(%a: memref<64x64xf64>, %b: memref<64x64xf64>, %c: memref<64x64xf32>) {
  // expected-error @below {{cannot multiply operands of 'f64' with}}
  tensorcore.gemm {precision = #tensorcore.precision<multiply = tf32, accumulate = f32>}
    ins(%a, %b : memref<64x64xf64>, memref<64x64xf64>) outs(%c : memref<64x64xf32>)
  return
}

// -----

func.func @unscaled_fp8(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf32>) {
  // expected-error @below {{cannot multiply operands of 'f16' with}}
  tensorcore.gemm {precision = #tensorcore.precision<multiply = f8E4M3FN, accumulate = f32>}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
  return
}

// -----

// Constraint 4.
func.func @narrow_integers(%a: memref<64x64xi8>, %b: memref<64x64xi8>, %c: memref<64x64xi8>) {
  // expected-error @below {{needs an epilogue to turn accumulators of 'i32' into 'i8'}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xi8>, memref<64x64xi8>) outs(%c : memref<64x64xi8>)
  return
}

// -----

func.func @integer_alpha(%a: memref<64x64xi8>, %b: memref<64x64xi8>, %c: memref<64x64xf32>, %x: i32) {
  // expected-error @below {{takes alpha and beta on integers only with an i32 result}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xi8>, memref<64x64xi8>) outs(%c : memref<64x64xf32>)
    alpha(%x)
  return
}

// -----

// Constraint 15.
func.func @scaled_double(%a: memref<64x64xf64>, %b: memref<64x64xf64>, %c: memref<64x64xf32>, %s: memref<f32>) {
  // expected-error @below {{takes no scale and no amax with f64}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf64>, memref<64x64xf64>) outs(%c : memref<64x64xf32>)
    scale_a(%s : memref<f32>)
  return
}

// -----

func.func @blocks_of_f16(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf32>, %s: memref<64x1xf32>) {
  // expected-error @below {{takes a scale_a of rank 1 at most}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
    scale_a(%s : memref<64x1xf32>)
  return
}

// -----

func.func @short_scale(%a: memref<64x64xf8E5M2>, %b: memref<64x64xf8E5M2>, %c: memref<64x64xf32>, %s: memref<63xf32>) {
  // expected-error @below {{gives a 64x64 result, but an input is 'memref<63xf32>'}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf8E5M2>, memref<64x64xf8E5M2>) outs(%c : memref<64x64xf32>)
    scale_b(%s : memref<63xf32>)
  return
}

// -----

func.func @few_blocks(%a: memref<64x300xf8E5M2>, %b: memref<300x64xf8E5M2>, %c: memref<64x64xf32>, %s: memref<1x2xf32>) {
  // expected-error @below {{needs 1x3 scales for blocks of 128x128}}
  tensorcore.gemm
    ins(%a, %b : memref<64x300xf8E5M2>, memref<300x64xf8E5M2>) outs(%c : memref<64x64xf32>)
    scale_b(%s : memref<1x2xf32>)
  return
}

// -----

func.func @odd_blocks(%a: memref<64x64xf8E5M2>, %b: memref<64x64xf8E5M2>, %c: memref<64x64xf32>) {
  // expected-error @below {{needs scale_blocks of 1 or 128}}
  tensorcore.gemm {scale_blocks = array<i64: 1, 0>}
    ins(%a, %b : memref<64x64xf8E5M2>, memref<64x64xf8E5M2>) outs(%c : memref<64x64xf32>)
  return
}

// -----

func.func @amax_and_beta(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf32>, %m: memref<f32>, %x: f32) {
  // expected-error @below {{cannot read outs and give an amax}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
    amax(%m : memref<f32>) beta(%x)
  return
}

// -----

// Constraint 16.
func.func @n_major(%a: memref<64x64xf16>, %b: memref<32x64xf16>, %c: memref<64x64xf32>, %metadata: memref<1x4x32xi32>) {
  // expected-error @below {{whose rows run along K}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<32x64xf16>) outs(%c : memref<64x64xf32>)
    sparse_b(%metadata : memref<1x4x32xi32>)
  return
}

// -----

func.func @whole_k(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf32>, %metadata: memref<2x4x32xi32>) {
  // expected-error @below {{has K = 128 in its sparse operand, but K = 64 in the other}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
    sparse_a(%metadata : memref<2x4x32xi32>)
  return
}

// -----

func.func @metadata(%a: memref<64x32xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf32>, %metadata: memref<64x8xi8>) {
  // expected-error @below {{needs positions of 1x4x32 'i32'}}
  tensorcore.gemm
    ins(%a, %b : memref<64x32xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
    sparse_a(%metadata : memref<64x8xi8>)
  return
}

// -----

// Constraint 17.
func.func @wide(%x0: memref<8x8xf32>, %x1: memref<8x8xf32>) {
  // expected-error @below {{16-bit and 8-bit types, not 'f32'}}
  tensorcore.prune ins(%x0 : memref<8x8xf32>) outs(%x1 : memref<8x8xf32>)
  return
}

// -----

func.func @ragged(%x0: memref<8x6xf16>, %x1: memref<8x6xf16>) {
  // expected-error @below {{a multiple of 4 long}}
  tensorcore.prune ins(%x0 : memref<8x6xf16>) outs(%x1 : memref<8x6xf16>)
  return
}

// -----

// Constraint 18.
func.func @other_shape(%x0: memref<8x8xf16>, %x1: memref<8x4xf16>) {
  // expected-error @below {{needs outs of 8x8 'f16'}}
  tensorcore.prune ins(%x0 : memref<8x8xf16>) outs(%x1 : memref<8x4xf16>)
  return
}

// -----

// Constraint 19.
func.func @values(%x0: memref<64x64xf16>, %x1: memref<64x64xf16>, %x2: memref<1x4x32xi32>) {
  // expected-error @below {{needs values of 64x32 'f16'}}
  tensorcore.compress ins(%x0 : memref<64x64xf16>) outs(%x1, %x2 : memref<64x64xf16>, memref<1x4x32xi32>)
  return
}
