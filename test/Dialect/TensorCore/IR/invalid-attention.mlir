// RUN: tc-opt %s --split-input-file --verify-diagnostics

func.func @c23_f32(%q: memref<1x2x4x8xf32>, %k: memref<1x2x4x8xf32>, %o: memref<1x2x4x8xf32>) {
  // expected-error @below {{needs a query of rank 4 that holds 'f16' or 'bf16'}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf32>, memref<1x2x4x8xf32>, memref<1x2x4x8xf32>) outs(%o : memref<1x2x4x8xf32>)
  return
}

// -----

func.func @c23_mixed(%q: memref<1x2x4x8xf16>, %k: memref<1x2x4x8xbf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{needs a key of rank 4 that holds 'f16'}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x4x8xbf16>, memref<1x2x4x8xbf16>) outs(%o : memref<1x2x4x8xf16>)
  return
}

// -----

func.func @c23_rank(%q: memref<2x4x8xf16>, %k: memref<1x2x4x8xf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{needs a query of rank 4}}
  tensorcore.attention ins(%q, %k, %k : memref<2x4x8xf16>, memref<1x2x4x8xf16>, memref<1x2x4x8xf16>) outs(%o : memref<1x2x4x8xf16>)
  return
}

// -----

func.func @c24_groups(%q: memref<1x3x4x8xf16>, %k: memref<1x2x4x8xf16>, %o: memref<1x3x4x8xf16>) {
  // expected-error @below {{that the keys' divides, but got 3 and 2}}
  tensorcore.attention ins(%q, %k, %k : memref<1x3x4x8xf16>, memref<1x2x4x8xf16>, memref<1x2x4x8xf16>) outs(%o : memref<1x3x4x8xf16>)
  return
}

// -----

func.func @c24_dynamic_heads(%q: memref<1x?x4x8xf16>, %k: memref<1x2x4x8xf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{needs a static number of heads}}
  tensorcore.attention ins(%q, %k, %k : memref<1x?x4x8xf16>, memref<1x2x4x8xf16>, memref<1x2x4x8xf16>) outs(%o : memref<1x2x4x8xf16>)
  return
}

// -----

func.func @c24_head_size(%q: memref<1x2x4x12xf16>, %k: memref<1x2x4x12xf16>, %o: memref<1x2x4x12xf16>) {
  // expected-error @below {{static multiples of 8, up to 256, but got 12}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x12xf16>, memref<1x2x4x12xf16>, memref<1x2x4x12xf16>) outs(%o : memref<1x2x4x12xf16>)
  return
}

// -----

func.func @c24_output(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x6x8xf16>) {
  // expected-error @below {{needs dimension 2 of outs to be 4, but it is 6}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x6x8xf16>)
  return
}

// -----

func.func @c25_bias(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>, %b: memref<1x1x4x4xf32>) {
  // expected-error @below {{needs dimension 3 of bias to be 6, but it is 4}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    bias(%b : memref<1x1x4x4xf32>)
  return
}

// -----

func.func @c25_lengths(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>, %l: memref<1xi64>) {
  // expected-error @below {{needs key_lengths of rank 1 that holds 'i32'}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    key_lengths(%l : memref<1xi64>)
  return
}

// -----

func.func @c25_map(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>, %e: memref<6xf32>) {
  // expected-error @below {{needs a map from (batch, head, query, key)}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    extras(%e : memref<6xf32>) maps [affine_map<(b, h, q, k) -> (q + k)>] scores {
    ^bb0(%s: f32, %b: index, %h: index, %i: index, %j: index, %x: f32):
      tensorcore.yield %x : f32
    }
  return
}

// -----

func.func @c8_arguments(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{needs a scores region with arguments of types}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>) scores {
    ^bb0(%s: f32):
      tensorcore.yield %s : f32
    }
  return
}

// -----

func.func @c26_window(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{has a window, and so must be causal}}
  tensorcore.attention window 3 ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
  return
}

// -----

func.func @c26_plain_softmax(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{takes plain_softmax with neither causal nor lengths}}
  tensorcore.attention causal upper_left {plain_softmax} ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
  return
}

// -----

func.func @c27_in_place(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{cannot overwrite a buffer that it reads}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%q : memref<1x2x4x8xf16>)
  return
}

// -----

func.func @misspelled(%q: memref<1x2x4x8xf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{has no attribute "is_causal"}}
  tensorcore.attention {is_causal} ins(%q, %q, %q : memref<1x2x4x8xf16>, memref<1x2x4x8xf16>, memref<1x2x4x8xf16>) outs(%o : memref<1x2x4x8xf16>)
  return
}
