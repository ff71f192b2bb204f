// RUN: tc-opt %s --tensorcore-pipeline --split-input-file --verify-diagnostics

!t = tensor<64x64xf16>
func.func @returns_an_argument(%a: !t, %b: !t) -> (!t, !t) {
  %empty = tensor.empty() : !t
  %y = tensorcore.gemm ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  // expected-error @below {{this needs a copy}}
  return %y, %a : !t, !t
}

// -----

!t = tensor<64x64xf16>
func.func @returns_a_value_twice(%a: !t, %b: !t) -> (!t, !t) {
  %empty = tensor.empty() : !t
  %y = tensorcore.gemm ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  // expected-error @below {{each result must come from an op of its own}}
  return %y, %y : !t, !t
}

// -----

!t = tensor<64x64xf16>
func.func @temporary(%a: !t, %b: !t) -> !t {
  // expected-error @below {{this value needs a temporary buffer}}
  %empty = tensor.empty() : !t
  %x = tensorcore.gemm ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  %y = tensorcore.gemm ins(%x, %b : !t, !t) outs(%empty : !t) -> !t
  return %y : !t
}

// -----

!t = tensor<64x64xf16>
func.func @constant(%a: !t) -> !t {
  // expected-error @below {{pass this as an argument}}
  %w = arith.constant dense<1.0> : !t
  %y = tensorcore.gemm ins(%a, %w : !t, !t) outs(%a : !t) -> !t
  return %y : !t
}

// -----

!t = tensor<64x64xf16>
func.func @elementwise(%a: !t, %b: !t) -> !t {
  %empty = tensor.empty() : !t
  %y = tensorcore.gemm ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  // expected-error @below {{'arith.addf' cannot be compiled for the GPU}}
  %z = arith.addf %y, %a : !t
  return %z : !t
}

// -----

!t = tensor<64x64xf16>
func.func @linalg() -> !t {
  %empty = tensor.empty() : !t
  %zero = arith.constant 0.0 : f16
  // expected-error @below {{'linalg.fill' cannot be compiled for the GPU}}
  %y = linalg.fill ins(%zero : f16) outs(%empty : !t) -> !t
  return %y : !t
}

// -----

!t = tensor<64x64xf16>
// expected-error @below {{calls to 'recursive' must be inlined first}}
func.func @recursive(%a: !t) -> !t {
  %y = call @recursive(%a) : (!t) -> !t
  return %y : !t
}

// -----

!t = tensor<64x64xf16>
// expected-error @below {{'external' has no body to compile}}
func.func private @external(!t) -> !t
func.func @caller(%a: !t) -> !t {
  %y = call @external(%a) : (!t) -> !t
  return %y : !t
}

// -----

func.func @encoded(%a: tensor<64x64xf16, "blocked">, %b: tensor<64x64xf16>, %c: tensor<64x64xf16>) -> tensor<64x64xf16> {
  // expected-error @below {{has an encoding, but tensors are dense and row-major}}
  %y = tensorcore.gemm
    ins(%a, %b : tensor<64x64xf16, "blocked">, tensor<64x64xf16>) outs(%c : tensor<64x64xf16>) -> tensor<64x64xf16>
  return %y : tensor<64x64xf16>
}

// -----

module {}
module {
  func.func @nested(%a: memref<64x64xf16>, %b: memref<64x64xf16>, %c: memref<64x64xf16>) {
    // expected-error @below {{must be in a func.func of the outermost module}}
    tensorcore.gemm
      ins(%a, %b : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf16>)
    return
  }
}
