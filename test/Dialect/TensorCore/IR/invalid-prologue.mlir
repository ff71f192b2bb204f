// RUN: tc-opt %s --split-input-file --verify-diagnostics

func.func @no_prologue(%a: memref<8x64xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{needs a prologue to make an MMA operand of its b}}
  tensorcore.gemm {transpose_b, packed_b}
    ins(%a, %a : memref<8x64xf16>, memref<8x64xf16>) outs(%c : memref<8x8xf16>)
  return
}

// -----

func.func @dynamic(%a: memref<8x64xf16>, %b: memref<64x?xi8>, %c: memref<8x?xf16>) {
  // expected-error @below {{takes a prologue only on a static b}}
  tensorcore.gemm ins(%a, %b : memref<8x64xf16>, memref<64x?xi8>) outs(%c : memref<8x?xf16>) prologue {
  ^bb0(%code: i8):
    %0 = arith.sitofp %code : i8 to f16
    tensorcore.yield %0 : f16
  }
  return
}

// -----

func.func @other_k(%a: memref<8x64xf16>, %b: memref<8x4xi32>, %c: memref<8x8xf16>) {
  // expected-error @below {{needs transpose_b, and an a with K = 32, for its packed b}}
  tensorcore.gemm {transpose_b, packed_b}
    ins(%a, %b : memref<8x64xf16>, memref<8x4xi32>) outs(%c : memref<8x8xf16>) prologue {
  ^bb0(%code: i8):
    %0 = arith.uitofp %code : i8 to f16
    tensorcore.yield %0 : f16
  }
  return
}

// -----

func.func @too_few_scales(%a: memref<8x64xf16>, %b: memref<64x8xi8>, %s: memref<3xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{needs a map that takes the indices of a 64x8 b, or their quotients, onto 'memref<3xf16>'}}
  tensorcore.gemm ins(%a, %b : memref<8x64xf16>, memref<64x8xi8>) outs(%c : memref<8x8xf16>)
    b_extras(%s : memref<3xf16>) maps [affine_map<(k, n) -> (k floordiv 16)>] prologue {
  ^bb0(%code: i8, %scale: f16):
    tensorcore.yield %scale : f16
  }
  return
}

// -----

func.func @other_operand_type(%a: memref<8x64xf16>, %b: memref<64x8xi8>, %c: memref<8x8xf16>) {
  // expected-error @below {{needs a prologue that yields 'f16'}}
  tensorcore.gemm ins(%a, %b : memref<8x64xf16>, memref<64x8xi8>) outs(%c : memref<8x8xf16>) prologue {
  ^bb0(%code: i8):
    tensorcore.yield %code : i8
  }
  return
}

// -----

func.func @short_rows(%codes: memref<8x16xi8>, %words: memref<8x2xi32>) {
  // expected-error @below {{needs packed weights of i32, in static rows of a multiple of 4}}
  tensorcore.pack ins(%codes : memref<8x16xi8>) outs(%words : memref<8x2xi32>)
  return
}

// -----

func.func @other_codes(%codes: memref<8x64xi8>, %words: memref<8x4xi32>) {
  // expected-error @below {{needs 8x32 codes of i8}}
  tensorcore.unpack ins(%words : memref<8x4xi32>) outs(%codes : memref<8x64xi8>)
  return
}

// -----

func.func @packed_oihw(%x: memref<1x4x4x32xf16>, %w: memref<8x4x1x4xi32>, %y: memref<1x4x1x8xf16>) {
  // expected-error @below {{needs an ohwi filter for its packed b}}
  tensorcore.conv {packed_b, geometry = #tensorcore.geometry<filter = oihw>}
    ins(%x, %w : memref<1x4x4x32xf16>, memref<8x4x1x4xi32>) outs(%y : memref<1x4x1x8xf16>) prologue {
  ^bb0(%code: i8):
    %0 = arith.uitofp %code : i8 to f16
    tensorcore.yield %0 : f16
  }
  return
}

// -----

func.func @packed_channels(%x: memref<1x4x4x64xf16>, %w: memref<8x1x1x4xi32>, %y: memref<1x4x4x8xf16>) {
  // expected-error @below {{has 64 channels in a group of the channels_last image, but 32 in the ohwi filter}}
  tensorcore.conv {packed_b}
    ins(%x, %w : memref<1x4x4x64xf16>, memref<8x1x1x4xi32>) outs(%y : memref<1x4x4x8xf16>) prologue {
  ^bb0(%code: i8):
    %0 = arith.uitofp %code : i8 to f16
    tensorcore.yield %0 : f16
  }
  return
}
