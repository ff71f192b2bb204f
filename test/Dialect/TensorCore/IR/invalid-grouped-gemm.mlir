// RUN: tc-opt %s --split-input-file --verify-diagnostics

// Constraint 5.
func.func @k(%a: memref<8x8xf16>, %b: memref<2x4x8xf16>, %g: memref<2xi32>, %c: memref<8x8xf16>) {
  // expected-error @below {{has K = 8 in a, but K = 4 in b}}
  tensorcore.grouped_gemm
    ins(%a, %b, %g : memref<8x8xf16>, memref<2x4x8xf16>, memref<2xi32>) outs(%c : memref<8x8xf16>)
  return
}

// -----

// Constraint 9.
func.func @batched_a(%a: memref<2x8x8xf16>, %b: memref<2x8x8xf16>, %g: memref<2xi32>, %c: memref<8x8xf16>) {
  // expected-error @below {{takes matrices a and c whose rows are grouped}}
  tensorcore.grouped_gemm
    ins(%a, %b, %g : memref<2x8x8xf16>, memref<2x8x8xf16>, memref<2xi32>) outs(%c : memref<8x8xf16>)
  return
}

// -----

func.func @batched_c(%a: memref<8x8xf16>, %b: memref<2x8x8xf16>, %g: memref<2xi32>, %c: memref<2x8x8xf16>) {
  // expected-error @below {{takes matrices a and c whose rows are grouped}}
  tensorcore.grouped_gemm
    ins(%a, %b, %g : memref<8x8xf16>, memref<2x8x8xf16>, memref<2xi32>) outs(%c : memref<2x8x8xf16>)
  return
}

// -----

func.func @transposed(%a: memref<8x8xf16>, %b: memref<2x8x8xf16>, %g: memref<2xi32>, %c: memref<8x8xf16>) {
  // expected-error @below {{takes matrices a and c whose rows are grouped}}
  tensorcore.grouped_gemm {transpose_a}
    ins(%a, %b, %g : memref<8x8xf16>, memref<2x8x8xf16>, memref<2xi32>) outs(%c : memref<8x8xf16>)
  return
}

// -----

// Constraint 10.
func.func @one_matrix(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %g: memref<2xi32>, %c: memref<8x8xf16>) {
  // expected-error @below {{takes a stack of matrices and an i32 for each}}
  tensorcore.grouped_gemm
    ins(%a, %b, %g : memref<8x8xf16>, memref<8x8xf16>, memref<2xi32>) outs(%c : memref<8x8xf16>)
  return
}

// -----

func.func @wide_sizes(%a: memref<8x8xf16>, %b: memref<2x8x8xf16>, %g: memref<2xi64>, %c: memref<8x8xf16>) {
  // expected-error @below {{takes a stack of matrices and an i32 for each}}
  tensorcore.grouped_gemm
    ins(%a, %b, %g : memref<8x8xf16>, memref<2x8x8xf16>, memref<2xi64>) outs(%c : memref<8x8xf16>)
  return
}

// -----

func.func @too_many_sizes(%a: memref<8x8xf16>, %b: memref<2x8x8xf16>, %g: memref<3xi32>, %c: memref<8x8xf16>) {
  // expected-error @below {{takes a stack of matrices and an i32 for each}}
  tensorcore.grouped_gemm
    ins(%a, %b, %g : memref<8x8xf16>, memref<2x8x8xf16>, memref<3xi32>) outs(%c : memref<8x8xf16>)
  return
}

// -----

func.func @one_size(%a: memref<8x8xf16>, %b: memref<2x8x8xf16>, %g: memref<i32>, %c: memref<8x8xf16>) {
  // expected-error @below {{takes a stack of matrices and an i32 for each}}
  tensorcore.grouped_gemm
    ins(%a, %b, %g : memref<8x8xf16>, memref<2x8x8xf16>, memref<i32>) outs(%c : memref<8x8xf16>)
  return
}
