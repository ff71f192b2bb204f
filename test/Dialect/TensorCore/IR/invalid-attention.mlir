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

func.func @c23_mixed_bytes(%q: memref<1x2x4x16xf16>, %k: memref<1x2x6x16xf8E4M3FN>, %v: memref<1x2x6x16xf8E5M2>, %o: memref<1x2x4x16xf16>) {
  // expected-error @below {{needs a value of rank 4 that holds 'f8E4M3FN'}}
  tensorcore.attention ins(%q, %k, %v : memref<1x2x4x16xf16>, memref<1x2x6x16xf8E4M3FN>, memref<1x2x6x16xf8E5M2>) outs(%o : memref<1x2x4x16xf16>)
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
  // expected-error @below {{static multiples of 8, up to 576, but got 12}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x12xf16>, memref<1x2x4x12xf16>, memref<1x2x4x12xf16>) outs(%o : memref<1x2x4x12xf16>)
  return
}

// -----

func.func @c24_wide_head(%q: memref<1x2x4x584xf16>, %k: memref<1x2x6x584xf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{static multiples of 8, up to 576, but got 584}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x584xf16>, memref<1x2x6x584xf16>, memref<1x2x6x584xf16>) outs(%o : memref<1x2x4x8xf16>)
  return
}

// -----

func.func @c24_wide_output(%q: memref<1x2x4x576xf16>, %k: memref<1x2x6x576xf16>, %o: memref<1x2x4x576xf16>) {
  // expected-error @below {{the channels of outs to be a multiple of 8, up to 512, but got 576}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x576xf16>, memref<1x2x6x576xf16>, memref<1x2x6x576xf16>) outs(%o : memref<1x2x4x576xf16>)
  return
}

// -----

func.func @c24_narrow_value(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x16xf16>) {
  // expected-error @below {{needs dimension 3 of outs to be 8, but it is 16}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x16xf16>)
  return
}

// -----

func.func @c24_byte_head_size(%q: memref<1x2x4x24xf16>, %k: memref<1x2x6x24xf8E5M2>, %o: memref<1x2x4x24xf16>) {
  // expected-error @below {{static multiples of 16, up to 576, but got 24}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x24xf16>, memref<1x2x6x24xf8E5M2>, memref<1x2x6x24xf8E5M2>) outs(%o : memref<1x2x4x24xf16>)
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

func.func @c25_scales_type(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %key_scales: memref<1x2xf16>) {
  // expected-error @below {{needs key_scales of rank 2 that holds 'f32'}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    key_scales(%key_scales : memref<1x2xf16>)
  return
}

// -----

func.func @c25_scales_size(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %value_scales: memref<1x3xf32>) {
  // expected-error @below {{needs dimension 1 of value_scales to be 2, but it is 3}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    value_scales(%value_scales : memref<1x3xf32>)
  return
}

// -----

func.func @c25_sinks(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %sinks: memref<1xf32>) {
  // expected-error @below {{needs dimension 0 of sinks to be 2, but it is 1}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    sinks(%sinks : memref<1xf32>)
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
  // expected-error @below {{takes plain_softmax with neither causal nor lengths or offsets}}
  tensorcore.attention causal upper_left {plain_softmax} ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
  return
}

// -----

func.func @c26_plain_offsets(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %key_offsets: memref<2xi32>) {
  // expected-error @below {{takes plain_softmax with neither}}
  tensorcore.attention {plain_softmax} ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    key_offsets(%key_offsets : memref<2xi32>)
  return
}

// -----

func.func @c27_in_place(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{cannot overwrite a buffer that it reads}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%q : memref<1x2x4x8xf16>)
  return
}

// -----

func.func @c29_type(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %query_offsets: memref<2xi64>) {
  // expected-error @below {{needs query_offsets of rank 1 that holds 'i32'}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    query_offsets(%query_offsets : memref<2xi64>)
  return
}

// -----

func.func @c29_hint(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %max_queries: index) {
  // expected-error @below {{takes max_queries only with query_offsets}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    max_queries(%max_queries)
  return
}

// -----

func.func @c29_query_batch(%q: memref<2x2x4x8xf16>, %k: memref<2x2x6x8xf16>, %o: memref<2x2x4x8xf16>,
    %query_offsets: memref<3xi32>) {
  // expected-error @below {{has query_offsets, and so needs a batch of 1 in query}}
  tensorcore.attention ins(%q, %k, %k : memref<2x2x4x8xf16>, memref<2x2x6x8xf16>, memref<2x2x6x8xf16>) outs(%o : memref<2x2x4x8xf16>)
    query_offsets(%query_offsets : memref<3xi32>)
  return
}

// -----

func.func @c29_key_batch(%q: memref<1x2x4x8xf16>, %k: memref<?x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %key_offsets: memref<2xi32>) {
  // expected-error @below {{has key_offsets, and so needs a batch of 1 in key}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<?x2x6x8xf16>, memref<?x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    key_offsets(%key_offsets : memref<2xi32>)
  return
}

// -----

func.func @c29_bias_of_queries(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %bias: memref<1x1x4x1xf32>, %query_offsets: memref<2xi32>) {
  // expected-error @below {{has query_offsets, and so cannot index bias by the query}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    bias(%bias : memref<1x1x4x1xf32>) query_offsets(%query_offsets : memref<2xi32>)
  return
}

// -----

func.func @c29_bias_of_keys(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %bias: memref<1x1x1x6xf32>, %key_offsets: memref<2xi32>) {
  // expected-error @below {{has key_offsets, and so cannot index bias by the key}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    bias(%bias : memref<1x1x1x6xf32>) key_offsets(%key_offsets : memref<2xi32>)
  return
}

// -----

func.func @c29_count(%q: memref<1x2x4x8xf16>, %k: memref<3x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %query_offsets: memref<3xi32>) {
  // expected-error @below {{needs one more of query_offsets than it has sequences, but got 3 for 3}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<3x2x6x8xf16>, memref<3x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    query_offsets(%query_offsets : memref<3xi32>)
  return
}

// -----

func.func @c29_no_offsets(%q: memref<1x2x4x8xf16>, %k: memref<?x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %query_offsets: memref<0xi32>) {
  // expected-error @below {{needs one more of query_offsets than it has sequences, but got 0 for ?}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<?x2x6x8xf16>, memref<?x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    query_offsets(%query_offsets : memref<0xi32>)
  return
}

// -----

func.func @c29_unequal_counts(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %query_offsets: memref<3xi32>, %key_offsets: memref<4xi32>) {
  // expected-error @below {{needs dimension 0 of key_offsets to be 3, but it is 4}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    query_offsets(%query_offsets : memref<3xi32>) key_offsets(%key_offsets : memref<4xi32>)
  return
}

// -----

func.func @c30_type(%q: memref<1x2x4x8xf16>, %k: memref<5x2x16x8xf16>, %o: memref<1x2x4x8xf16>,
    %key_lengths: memref<1xi32>, %page_table: memref<3xi32>) {
  // expected-error @below {{needs a page_table of rank 2 that holds 'i32'}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<5x2x16x8xf16>, memref<5x2x16x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    key_lengths(%key_lengths : memref<1xi32>) page_table(%page_table : memref<3xi32>)
  return
}

// -----

func.func @c30_batch(%q: memref<1x2x4x8xf16>, %k: memref<5x2x16x8xf16>, %o: memref<1x2x4x8xf16>,
    %key_lengths: memref<1xi32>, %page_table: memref<2x3xi32>) {
  // expected-error @below {{needs dimension 0 of page_table to be 1, but it is 2}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<5x2x16x8xf16>, memref<5x2x16x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    key_lengths(%key_lengths : memref<1xi32>) page_table(%page_table : memref<2x3xi32>)
  return
}

// -----

func.func @c30_no_lengths(%q: memref<1x2x4x8xf16>, %k: memref<5x2x16x8xf16>, %o: memref<1x2x4x8xf16>,
    %page_table: memref<1x3xi32>) {
  // expected-error @below {{takes a page_table with key_lengths, and without key_offsets}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<5x2x16x8xf16>, memref<5x2x16x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    page_table(%page_table : memref<1x3xi32>)
  return
}

// -----

func.func @c30_offsets(%q: memref<1x2x4x8xf16>, %k: memref<1x2x6x8xf16>, %o: memref<1x2x4x8xf16>,
    %key_lengths: memref<1xi32>, %key_offsets: memref<2xi32>, %page_table: memref<1x3xi32>) {
  // expected-error @below {{takes a page_table with key_lengths, and without key_offsets}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<1x2x6x8xf16>, memref<1x2x6x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    key_lengths(%key_lengths : memref<1xi32>) key_offsets(%key_offsets : memref<2xi32>) page_table(%page_table : memref<1x3xi32>)
  return
}

// -----

func.func @c30_dynamic_page(%q: memref<1x2x4x8xf16>, %k: memref<5x2x?x8xf16>, %o: memref<1x2x4x8xf16>,
    %key_lengths: memref<1xi32>, %page_table: memref<1x3xi32>) {
  // expected-error @below {{needs a static page size from 1 to 2^30, but got ?}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<5x2x?x8xf16>, memref<5x2x?x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    key_lengths(%key_lengths : memref<1xi32>) page_table(%page_table : memref<1x3xi32>)
  return
}

// -----

func.func @c30_empty_page(%q: memref<1x2x4x8xf16>, %k: memref<5x2x0x8xf16>, %o: memref<1x2x4x8xf16>,
    %key_lengths: memref<1xi32>, %page_table: memref<1x3xi32>) {
  // expected-error @below {{needs a static page size from 1 to 2^30, but got 0}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<5x2x0x8xf16>, memref<5x2x0x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    key_lengths(%key_lengths : memref<1xi32>) page_table(%page_table : memref<1x3xi32>)
  return
}

// -----

func.func @c30_bias(%q: memref<1x2x4x8xf16>, %k: memref<5x2x16x8xf16>, %o: memref<1x2x4x8xf16>,
    %bias: memref<1x1x1x40xf32>, %key_lengths: memref<1xi32>, %page_table: memref<1x3xi32>) {
  // expected-error @below {{has a bias or an extra of 40 keys, but 3 pages of 16}}
  tensorcore.attention ins(%q, %k, %k : memref<1x2x4x8xf16>, memref<5x2x16x8xf16>, memref<5x2x16x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    bias(%bias : memref<1x1x1x40xf32>) key_lengths(%key_lengths : memref<1xi32>) page_table(%page_table : memref<1x3xi32>)
  return
}

// -----

func.func @c31_type(%q: memref<1x2x4x8xf16>, %o: memref<1x2x4x8xf16>, %rate: f32, %seed: memref<i32>) {
  // expected-error @below {{needs a seed of rank 0 that holds 'i64'}}
  tensorcore.attention ins(%q, %q, %q : memref<1x2x4x8xf16>, memref<1x2x4x8xf16>, memref<1x2x4x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    dropout(%rate, %seed : memref<i32>)
  return
}

// -----

func.func @c31_rank(%q: memref<1x2x4x8xf16>, %o: memref<1x2x4x8xf16>, %rate: f32, %seed: memref<1xi64>) {
  // expected-error @below {{needs a seed of rank 0 that holds 'i64'}}
  tensorcore.attention ins(%q, %q, %q : memref<1x2x4x8xf16>, memref<1x2x4x8xf16>, memref<1x2x4x8xf16>) outs(%o : memref<1x2x4x8xf16>)
    dropout(%rate, %seed : memref<1xi64>)
  return
}

// -----

!x = memref<1x2x4x8xf16>
func.func @rate_alone(%q: !x, %o: !x, %lone: f32) {
  // expected-error @below {{takes a rate of dropout together with a seed}}
  "tensorcore.attention"(%q, %q, %q, %o, %lone)
    <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0>}> ({})
    : (!x, !x, !x, !x, f32) -> ()
  return
}

// -----

!x = memref<1x2x4x8xf16>
func.func @seed_alone(%q: !x, %o: !x, %lone: memref<i64>) {
  // expected-error @below {{takes a rate of dropout together with a seed}}
  "tensorcore.attention"(%q, %q, %q, %o, %lone)
    <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1>}> ({})
    : (!x, !x, !x, !x, memref<i64>) -> ()
  return
}

// -----

func.func @misspelled(%q: memref<1x2x4x8xf16>, %o: memref<1x2x4x8xf16>) {
  // expected-error @below {{has no attribute "is_causal"}}
  tensorcore.attention {is_causal} ins(%q, %q, %q : memref<1x2x4x8xf16>, memref<1x2x4x8xf16>, memref<1x2x4x8xf16>) outs(%o : memref<1x2x4x8xf16>)
  return
}
