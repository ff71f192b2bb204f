// RUN: tc-opt %s --split-input-file --verify-diagnostics

// Constraint 41.
func.func @outside() {
  // expected-error @+1 {{expects parent op 'tensorcore.gemm'}}
  %n = tensorcore.index 0
  return
}

// -----

// Constraint 42.
!t = memref<16x16xf32>
func.func @no_such_dim(%a: !t, %c: !t) {
  tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t) epilogue {
  ^bb0(%sum: f32, %old: f32):
    // expected-error @+1 {{needs a dimension below 2}}
    %n = tensorcore.index 2
    tensorcore.yield %sum : f32
  }
  return
}

// -----

// Constraint 43.
!t = memref<16x16xf32>
func.func @too_few_indices(%a: !t, %c: !t, %cache: !t) {
  // expected-error @+1 {{needs an epilogue that yields 'f32', 'f32', 'index', 'index'}}
  tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t) also(%cache : !t) epilogue {
  ^bb0(%sum: f32, %old: f32):
    %n = tensorcore.index 1
    tensorcore.yield %sum, %sum, %n : f32, f32, index
  }
  return
}

// -----

!t = memref<16x16xf32>
func.func @index_from_accumulator(%a: !t, %c: !t, %cache: memref<9xf32>) {
  // expected-error @+1 {{yields indices that depend on more than its extras}}
  tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t) also(%cache : memref<9xf32>) epilogue {
  ^bb0(%sum: f32, %old: f32):
    %whole = arith.fptosi %sum : f32 to i32
    %at = arith.index_cast %whole : i32 to index
    tensorcore.yield %sum, %sum, %at : f32, f32, index
  }
  return
}

// -----

// Constraint 44.
!t = memref<24x24xf32>
func.func @odd_distance(%a: !t, %c: !t) {
  tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t) epilogue {
  ^bb0(%sum: f32, %old: f32):
    // expected-error @+1 {{needs a distance of 1, 2, 4, or a multiple of 8 up to 128}}
    %other = tensorcore.neighbor %sum by 12
    tensorcore.yield %other : f32
  }
  return
}

// -----

!t = memref<24x24xf32>
func.func @partial_run(%a: !t, %c: !t) {
  tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t) epilogue {
  ^bb0(%sum: f32, %old: f32):
    // expected-error @+1 {{needs an N that is a static multiple of 16}}
    %other = tensorcore.neighbor %sum by 8
    tensorcore.yield %other : f32
  }
  return
}

// -----

// Constraint 45.
!t = memref<16x16xf32>
func.func @with_amax(%a: !t, %c: !t, %amax: memref<f32>) {
  // expected-error @+1 {{takes a neighbor or a reduce with neither amax nor scale_c}}
  tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t) amax(%amax : memref<f32>) epilogue {
  ^bb0(%sum: f32, %old: f32):
    %other = tensorcore.neighbor %sum by 8
    tensorcore.yield %other : f32
  }
  return
}

// -----

// Constraint 46.
!t = memref<16x16xf32>
func.func @odd_block(%a: !t, %c: !t) {
  tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t) epilogue {
  ^bb0(%sum: f32, %old: f32):
    // expected-error @+1 {{needs blocks of 1 or 16 rows}}
    %total = tensorcore.reduce sum %sum over [4, 8]
    tensorcore.yield %total : f32
  }
  return
}

// -----

// Constraint 47.
!t = memref<20x20xf32>
func.func @too_few_blocks(%a: !t, %c: !t, %sums: memref<1x20xf32>) {
  // expected-error @+1 {{one element for each block of 16x1}}
  tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t) also(%sums : memref<1x20xf32>) epilogue {
  ^bb0(%sum: f32, %old: f32):
    %total = tensorcore.reduce sum %sum over [16, 1]
    tensorcore.yield %sum, %total : f32, f32
  }
  return
}

// -----

// Constraint 7.
!t = memref<16x16xf32>
func.func @short_table(%a: !t, %c: !t, %table: memref<4xf32>) {
  // expected-error @+1 {{needs a map that picks a dimension of outs}}
  tensorcore.gemm ins(%a, %a : !t, !t) outs(%c : !t)
    extras(%table : memref<4xf32>) maps [affine_map<(m, n) -> (n mod 8)>] epilogue {
  ^bb0(%sum: f32, %entry: f32, %old: f32):
    tensorcore.yield %entry : f32
  }
  return
}

// -----

// Constraint 46.
!x = memref<2x9x8xf32>
!w = memref<8x1x8xf32>
func.func @channels_of_a_pixel(%x: !x, %w: !w, %y: !x) {
  tensorcore.conv ins(%x, %w : !x, !w) outs(%y : !x) epilogue {
  ^bb0(%sum: f32, %old: f32):
    // expected-error @+1 {{needs blocks of 16x1 and static sizes in a convolution}}
    %total = tensorcore.reduce sum %sum over [1, 8]
    tensorcore.yield %total : f32
  }
  return
}

// -----

// Constraint 46.
!x = memref<?x9x8xf32>
!w = memref<8x1x8xf32>
func.func @dynamic_pixels(%y: !x, %w: !w, %x: !x) {
  tensorcore.conv_data_grad ins(%y, %w : !x, !w) outs(%x : !x) epilogue {
  ^bb0(%sum: f32, %old: f32):
    // expected-error @+1 {{needs blocks of 16x1 and static sizes in a convolution}}
    %total = tensorcore.reduce sum %sum over [16, 1]
    tensorcore.yield %total : f32
  }
  return
}

// -----

// Constraint 47.
!x = memref<2x9x8xf32>
!w = memref<8x1x8xf32>
!sums = memref<2x1x8xf32>
func.func @blocks_of_each_image(%x: !x, %w: !w, %y: !x, %sums: !sums) {
  // expected-error @+1 {{needs one element for each block of 16 pixels}}
  tensorcore.conv ins(%x, %w : !x, !w) outs(%y : !x) also(%sums : !sums) epilogue {
  ^bb0(%sum: f32, %old: f32):
    %total = tensorcore.reduce sum %sum over [16, 1]
    tensorcore.yield %sum, %total : f32, f32
  }
  return
}

// -----

// Constraint 46.
!x = memref<2x9x8xf32>
!w = memref<8x1x8xf32>
func.func @reduced_filter(%y: !x, %x: !x, %w: !w) {
  tensorcore.conv_filter_grad ins(%y, %x : !x, !x) outs(%w : !w) epilogue {
  ^bb0(%sum: f32, %old: f32):
    // expected-error @+1 {{expects parent op to be one of}}
    %total = tensorcore.reduce sum %sum over [16, 1]
    tensorcore.yield %total : f32
  }
  return
}
