// RUN: tc-opt %s --tensorcore-pipeline --split-input-file --verify-diagnostics --allow-unregistered-dialect

func.func @foreign(%a: memref<8xi1>, %b: memref<8xi1>) {
  linalg.map ins(%a : memref<8xi1>) outs(%b : memref<8xi1>) (%x: i1, %old: i1) {
    // expected-error @below {{'llvm.freeze' cannot be compiled in the body of 'linalg.map'}}
    %y = llvm.freeze %x : i1
    linalg.yield %y : i1
  }
  return
}

// -----

func.func @epilogue(%a: memref<64x64xf16>, %c: memref<64x64xf32>) {
  tensorcore.gemm ins(%a, %a : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>) epilogue {
  ^bb0(%acc: f32, %old: f32):
    // expected-error @below {{'arith.truncf' cannot be compiled for 'f8E4M3FNUZ'}}
    %narrow = arith.truncf %acc : f32 to f8E4M3FNUZ
    %wide = arith.extf %narrow : f8E4M3FNUZ to f32
    tensorcore.yield %wide : f32
  }
  return
}

// -----

func.func @load(%a: memref<8xf32>, %i: index, %b: memref<8xf32>) {
  // expected-error @below {{'memref.load' cannot be compiled for the GPU}}
  %x = memref.load %a[%i] : memref<8xf32>
  linalg.fill ins(%x : f32) outs(%b : memref<8xf32>)
  return
}

// -----

memref.global "private" @state : memref<8xf32>
func.func @variable(%b: memref<8xf32>) {
  // expected-error @below {{a global needs an initial value; pass this as an argument}}
  %state = memref.get_global @state : memref<8xf32>
  memref.copy %state, %b : memref<8xf32> to memref<8xf32>
  return
}

// -----

func.func @no_such_size(%a: memref<?xi64>) {
  linalg.map outs(%a : memref<?xi64>) (%old: i64) {
    %three = arith.constant 3 : index
    // expected-error @below {{'memref.dim' cannot be compiled}}
    %size = memref.dim %a, %three : memref<?xi64>
    %y = arith.index_cast %size : index to i64
    linalg.yield %y : i64
  }
  return
}

// -----

func.func @power_of_a_bit(%a: tensor<8xi1>) -> tensor<8xi1> {
  // expected-error @below {{'math.ipowi' cannot be compiled for 'i1'}}
  %y = math.ipowi %a, %a : tensor<8xi1>
  return %y : tensor<8xi1>
}

// -----

func.func @constant_memref(%c: memref<4xf32>) {
  // expected-error @below {{'arith.constant' cannot be compiled for the GPU}}
  %ones = arith.constant dense<1.0> : memref<4xf32>
  memref.copy %ones, %c : memref<4xf32> to memref<4xf32>
  return
}

// -----

func.func @wide_scalar(%x: i64, %c: memref<4xf32>) {
  // expected-error @below {{'arith.extsi' cannot be compiled for the GPU}}
  %wide = arith.extsi %x : i64 to i128
  %square = arith.muli %wide, %wide : i128
  %y = arith.sitofp %square : i128 to f32
  linalg.fill ins(%y : f32) outs(%c : memref<4xf32>)
  return
}

// -----

func.func @too_long(%a: memref<1x1073741825xf16>, %c: memref<1x1xf16>) {
  // expected-error @below {{M, N, K and the batch are at most 2^30, but one is 1073741825}}
  tensorcore.gemm {transpose_b}
    ins(%a, %a : memref<1x1073741825xf16>, memref<1x1073741825xf16>) outs(%c : memref<1x1xf16>)
  return
}

// -----

!huge = memref<524288x524288xf16>
func.func @huge(%a: !huge, %c: !huge) {
  // expected-error @below {{the GEMM takes 2^30 k-tiles or more}}
  tensorcore.gemm ins(%a, %a : !huge, !huge) outs(%c : !huge)
  return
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

// -----

func.func @index_extra(%a: memref<64x64xf16>, %e: memref<64xindex>, %c: memref<64x64xf32>) {
  // expected-error @below {{'tensorcore.gemm' cannot be compiled for 'memref<64xindex>'; convert it to 'i64'}}
  tensorcore.gemm ins(%a, %a : memref<64x64xf16>, memref<64x64xf16>) outs(%c : memref<64x64xf32>)
    extras(%e : memref<64xindex>) maps [affine_map<(m, n) -> (n)>] epilogue {
  ^bb0(%acc: f32, %extra: index, %old: f32):
    tensorcore.yield %acc : f32
  }
  return
}

// -----

func.func @shared_memory(%a: memref<8xf32, 3>, %b: memref<8xf32>) {
  // expected-error @below {{an operand of type 'memref<8xf32, 3>' is not in global memory}}
  linalg.copy ins(%a : memref<8xf32, 3>) outs(%b : memref<8xf32>)
  return
}

// -----

func.func @unknown_dialect() {
  // expected-error @below {{'other.region' cannot be compiled unless its dialect is registered}}
  "other.region"() ({
    "other.end"() : () -> ()
  }) : () -> ()
  return
}
