// RUN: tc-opt %s --split-input-file --verify-diagnostics

// Constraint 2.
func.func @tensor_extra(%a: memref<8x8xf16>, %c: memref<8x8xf16>, %x: tensor<8xf16>) {
  // expected-error @below {{takes either all tensors or all memrefs}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    extras(%x : tensor<8xf16>) maps [affine_map<(m, n) -> (n)>]
    epilogue {
    ^bb0(%acc: f32, %e: f16, %old: f16):
      tensorcore.yield %old : f16
    }
  return
}

// -----

// Constraint 6.
func.func @outs_as_extra(%a: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{cannot overwrite a buffer that it reads}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    extras(%c : memref<8x8xf16>) maps [affine_map<(m, n) -> (n, m)>]
    epilogue {
    ^bb0(%acc: f32, %e: f16, %old: f16):
      tensorcore.yield %old : f16
    }
  return
}

// -----

// Constraint 7.
func.func @no_map(%a: memref<8x8xf16>, %c: memref<8x8xf16>, %x: memref<8xf16>) {
  // expected-error @below {{needs one map for each extra}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    extras(%x : memref<8xf16>) maps []
    epilogue {
    ^bb0(%acc: f32, %e: f16, %old: f16):
      tensorcore.yield %old : f16
    }
  return
}

// -----

func.func @sum_of_indices(%a: memref<8x8xf16>, %c: memref<8x8xf16>, %x: memref<16xf16>) {
  // expected-error @below {{needs a map that picks a dimension of outs}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    extras(%x : memref<16xf16>) maps [affine_map<(m, n) -> (m + n)>]
    epilogue {
    ^bb0(%acc: f32, %e: f16, %old: f16):
      tensorcore.yield %old : f16
    }
  return
}

// -----

func.func @too_many_dimensions(%a: memref<8x8xf16>, %c: memref<8x8xf16>, %x: memref<8xf16>) {
  // expected-error @below {{needs a map that picks a dimension of outs}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    extras(%x : memref<8xf16>) maps [affine_map<(m, n, k) -> (k)>]
    epilogue {
    ^bb0(%acc: f32, %e: f16, %old: f16):
      tensorcore.yield %old : f16
    }
  return
}

// -----

func.func @too_few_results(%a: memref<8x8xf16>, %c: memref<8x8xf16>, %x: memref<8x8xf16>) {
  // expected-error @below {{needs a map that picks a dimension of outs}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    extras(%x : memref<8x8xf16>) maps [affine_map<(m, n) -> (n)>]
    epilogue {
    ^bb0(%acc: f32, %e: f16, %old: f16):
      tensorcore.yield %old : f16
    }
  return
}

// -----

func.func @extra_size(%a: memref<8x8xf16>, %c: memref<8x8xf16>, %x: memref<9xf16>) {
  // expected-error @below {{gives a 8x8 result, but an input is 'memref<9xf16>'}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    extras(%x : memref<9xf16>) maps [affine_map<(m, n) -> (n)>]
    epilogue {
    ^bb0(%acc: f32, %e: f16, %old: f16):
      tensorcore.yield %old : f16
    }
  return
}

// -----

func.func @no_epilogue(%a: memref<8x8xf16>, %c: memref<8x8xf16>, %x: memref<8xf16>) {
  // expected-error @below {{has extras, but no epilogue to read them}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    extras(%x : memref<8xf16>) maps [affine_map<(m, n) -> (n)>]
  return
}

// -----

// Constraint 8.
func.func @arguments(%a: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{needs an epilogue with arguments of types 'f32', 'f16'}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    epilogue {
    ^bb0(%acc: f32, %more: f32, %old: f16):
      tensorcore.yield %old : f16
    }
  return
}

// -----

func.func @yields_f32(%a: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{needs an epilogue that yields 'f16'}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    epilogue {
    ^bb0(%acc: f32, %old: f16):
      tensorcore.yield %acc : f32
    }
  return
}

// -----

func.func @loads(%a: memref<8x8xf16>, %c: memref<8x8xf16>, %i: index) {
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    epilogue {
    ^bb0(%acc: f32, %old: f16):
      // expected-error @below {{holds only arith and math ops on scalars}}
      %x = memref.load %a[%i, %i] : memref<8x8xf16>
      tensorcore.yield %x : f16
    }
  return
}

// -----

func.func @vectors(%a: memref<8x8xf16>, %c: memref<8x8xf16>) {
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    epilogue {
    ^bb0(%acc: f32, %old: f16):
      // expected-error @below {{holds only arith and math ops on scalars}}
      %x = arith.constant dense<1.0> : vector<2xf16>
      tensorcore.yield %old : f16
    }
  return
}

// -----

func.func @empty_block(%a: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{block}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    epilogue {
    ^bb0(%acc: f32, %old: f16):
    }
  return
}

// -----

func.func @also_alone(%a: memref<8x8xf16>, %c: memref<8x8xf16>, %d: memref<8x8xf16>) {
  // expected-error @below {{takes also only with an epilogue}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    also(%d : memref<8x8xf16>)
  return
}

// -----

func.func @also_wider(%a: memref<8x8xf16>, %c: memref<8x8xf16>, %d: memref<8x8xf32>) {
  // expected-error @below {{needs also to be like outs, with elements no wider}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf16>)
    also(%d : memref<8x8xf32>) epilogue {
  ^bb0(%acc: f32, %old: f16):
    tensorcore.yield %old, %acc : f16, f32
  }
  return
}

// -----

// Constraint 28.
func.func @paired_b_of_another_type(%a: memref<8x8xf16>, %b: memref<8x8xbf16>, %c: memref<8x8xf32>) {
  // expected-error @below {{needs paired_b to be like b}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf32>)
    paired_b(%b : memref<8x8xbf16>) epilogue {
  ^bb0(%first: f32, %second: f32, %old: f32):
    tensorcore.yield %second : f32
  }
  return
}

// -----

func.func @paired_b_alone(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf32>) {
  // expected-error @below {{takes paired_b only with an epilogue}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf32>)
    paired_b(%b : memref<8x8xf16>)
  return
}

// -----

func.func @paired_b_with_alpha(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf32>, %alpha: f32) {
  // expected-error @below {{and with no alpha}}
  tensorcore.gemm ins(%a, %a : memref<8x8xf16>, memref<8x8xf16>) outs(%c : memref<8x8xf32>)
    paired_b(%b : memref<8x8xf16>) alpha(%alpha) epilogue {
  ^bb0(%first: f32, %second: f32, %old: f32):
    tensorcore.yield %second : f32
  }
  return
}

// -----

func.func @c8_exact_accumulator_with_alpha(%a: memref<8x32xi8>, %c: memref<8x8xi32>, %alpha: i32) {
  // expected-error @below {{needs an epilogue with arguments of types 'i32', 'i32'}}
  tensorcore.gemm {transpose_b} ins(%a, %a : memref<8x32xi8>, memref<8x32xi8>) outs(%c : memref<8x8xi32>)
    alpha(%alpha) epilogue {
    ^bb0(%acc: i64, %old: i32):
      tensorcore.yield %old : i32
    }
  return
}
