// RUN: tc-opt %s --split-input-file --verify-diagnostics

// Constraint 1.
func.func @rank(%a: memref<2x64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{no more batch dimensions than outs, but got 'memref<2x64x64xf16>'}}
  tensorcore.gemm
    ins(%a, %b : memref<2x64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @vector(%a: memref<8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{takes matrices with no more batch dimensions than outs, but got 'memref<8xf16>'}}
  tensorcore.gemm
    ins(%a, %b : memref<8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
  return
}

// -----

func.func @rank_6(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<2x2x2x2x8x8xf16>) {
  // expected-error @below {{gives a matrix with up to three batch dimensions}}
  tensorcore.gemm
    ins(%a, %b : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<2x2x2x2x8x8xf16>)
  return
}

// -----

// Constraint 2.
func.func @mixed(%a: tensor<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{takes either all tensors or all memrefs}}
  tensorcore.gemm
    ins(%a, %b : tensor<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @result(%a: tensor<64x64xf16>) {
  // expected-error @below {{to match type of corresponding result}}
  %y = tensorcore.gemm ins(%a, %a : tensor<64x64xf16>, tensor<64x64xf16>)
    outs(%a : tensor<64x64xf16>) -> tensor<64x64xf32>
  return
}

// -----

// Constraint 3.
func.func @two_types(%a: memref<64x64xf16>, %b: memref<64x64xbf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{one element type, or two 8-bit floats or integers, but got 'f16' and 'bf16'}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xbf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @integers(%a: memref<64x64xi16>, %b: memref<64x64xi16>, %c: memref<64x64xf16>) {
  // expected-error @below {{but got 'i16'}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xi16>, memref<64x64xi16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

// Constraint 4.
func.func @result_type(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xi16>) {
  // expected-error @below {{but got 'i16'}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xi16>)
  return
}

// -----

// Constraint 5.
func.func @k(%a: memref<64x64xf16>, %b: memref<64x32xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{has K = 64 in a, but K = 32 in b, which is read as N x K}}
  tensorcore.gemm {transpose_b}
    ins(%a, %b : memref<64x64xf16>, memref<64x32xf16>) outs(%c : memref<64x64xf16>)
  return
}

// -----

func.func @shape(%a: memref<?x64xf16>, %b: memref<64x64xf16>, %c: memref<64x32xf16>) {
  // expected-error @below {{gives a 64x64 result, but outs is 'memref<64x32xf16>'}}
  tensorcore.gemm
    ins(%a, %b : memref<?x64xf16>, memref<64x64xf16>) outs(%c : memref<64x32xf16>)
  return
}

// -----

func.func @batches(%a: memref<2x8x8xf16>, %b: memref<3x8x8xf16>, %c: memref<2x8x8xf16>) {
  // expected-error @below {{gives a 2x8x8 result, but an input is 'memref<3x8x8xf16>'}}
  tensorcore.gemm
    ins(%a, %b : memref<2x8x8xf16>, memref<3x8x8xf16>) outs(%c : memref<2x8x8xf16>)
  return
}

// -----

// Only `a` and `b` are broadcast.
func.func @broadcast_outs(%a: memref<2x8x8xf16>, %b: memref<8x8xf16>, %c: memref<1x8x8xf16>) {
  // expected-error @below {{gives a 2x8x8 result, but outs is 'memref<1x8x8xf16>'}}
  tensorcore.gemm
    ins(%a, %b : memref<2x8x8xf16>, memref<8x8xf16>) outs(%c : memref<1x8x8xf16>)
  return
}

// -----

// Constraint 6.
func.func @in_place(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{cannot overwrite a buffer that it reads}}
  tensorcore.gemm
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%a : memref<64x64xf16>)
  return
}

// -----

func.func @misspelled(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{has no attribute "transposeB"}}
  tensorcore.gemm {transposeB}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}
