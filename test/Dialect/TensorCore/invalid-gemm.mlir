// RUN: tc-opt %s --split-input-file --verify-diagnostics

// Constraint 1.
func.func @rank(%a: memref<2x64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{takes matrices, but got 'memref<2x64x64xf16>'}}
  tensorcore.gemm
    ins(%a, %b : memref<2x64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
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
  // expected-error @below {{one element type, but got 'f16' and 'bf16'}}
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
  // expected-error @below {{gives a ?x64 result, but outs is 'memref<64x32xf16>'}}
  tensorcore.gemm
    ins(%a, %b : memref<?x64xf16>, memref<64x64xf16>) outs(%c : memref<64x32xf16>)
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

func.func @misspelt(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
  // expected-error @below {{has no attribute "transposeB"}}
  tensorcore.gemm {transposeB}
    ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
  return
}
